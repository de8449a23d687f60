"""The functions that policies have beyond standard JMESPath. docs/functions.md is their reference.

No error message here quotes an argument, which may be a secret.
"""

from typing import Final

from webhook.expr.functions import encodings, numbers, regex, sets, strings, units
from webhook.expr.functions.function import table

FUNCTIONS: Final = table(
    *units.FUNCTIONS, *regex.FUNCTIONS, *strings.FUNCTIONS, *sets.FUNCTIONS, *numbers.FUNCTIONS, *encodings.FUNCTIONS
)
