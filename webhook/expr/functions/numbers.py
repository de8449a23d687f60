"""Arithmetic, which JMESPath lacks.

It works on numbers as they are written in decimal, so that requests of 100m and 200m add up to exactly 300m.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, Final

from webhook.expr.functions.function import Function


def _arithmetic(name: str, operation: Callable[[Any, Any], Any]) -> Function:
    def run(left: float, right: float) -> float:
        if operation is operator.truediv and not right:
            raise ValueError("division by zero")
        if type(left) is int and type(right) is int and operation is not operator.truediv:
            result = operation(left, right)
        else:
            from fractions import Fraction  # Slow to import, and whole numbers do not need it.

            result = operation(Fraction(repr(left)), Fraction(repr(right)))
        if abs(result) > sys.float_info.max:
            raise ValueError("the result is too large")
        return int(result) if result.denominator == 1 else float(result)

    return Function(name, ("number", "number"), "number", run)


FUNCTIONS: Final = (
    _arithmetic("add", operator.add),
    _arithmetic("subtract", operator.sub),
    _arithmetic("multiply", operator.mul),
    _arithmetic("divide", operator.truediv),
)
