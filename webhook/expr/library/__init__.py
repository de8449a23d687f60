"""The functions that policies have beyond standard JMESPath. docs/functions.md is their reference.

No error message here quotes an argument, which may be a secret.
"""

from typing import Final

from webhook.expr.function import table
from webhook.expr.library import encodings, numbers, regex, sets, strings, units

FUNCTIONS: Final = table(
    *units.FUNCTIONS, *regex.FUNCTIONS, *strings.FUNCTIONS, *sets.FUNCTIONS, *numbers.FUNCTIONS, *encodings.FUNCTIONS
)
