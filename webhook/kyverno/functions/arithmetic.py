"""Kyverno's arithmetic, which also takes quantities and durations and gives them back as text."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any, Final

from webhook.base.data import JSON
from webhook.expr.functions.function import Function
from webhook.expr.functions.library import remainder
from webhook.expr.values import NUMBERS
from webhook.kube.duration import format_duration
from webhook.kube.quantity import NANO, Quantity, parse_quantity
from webhook.kyverno.variables.scalars import as_duration

# An operand is a float for a number, a Quantity, or an int for a duration in nanoseconds.
_Operand = float | Quantity | int
_MISMATCH: Final = "the operands are of sorts that do not go together"


def _operand(value: JSON) -> _Operand:
    if type(value) in NUMBERS:
        return float(value)
    if type(value) is str:
        try:
            return parse_quantity(value)
        except ValueError:
            if (nanos := as_duration(value)) is not None:
                return nanos
    raise ValueError("an operand must be a number, a quantity or a duration")


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError("the result is too large")
    return int(value) if value == int(value) and abs(value) < 2**53 else value


def _result(value: float | int) -> JSON:
    return _number(value) if isinstance(value, float) else format_duration(value)


def _alike(operation: Callable[[Any, Any], Any], first: JSON, second: JSON) -> JSON:
    """Apply an operation to two numbers, two quantities or two durations."""
    left, right = _operand(first), _operand(second)
    if type(left) is not type(right):
        raise ValueError(_MISMATCH)
    if isinstance(left, Quantity) and isinstance(right, Quantity):
        return str(Quantity(operation(left.nanos, right.nanos), (left if left.nanos else right).notation))
    return _result(operation(left, right))


def _remainder(left: Any, right: Any) -> float:
    if not right:
        raise ValueError("division by zero")
    return remainder(left, right)


def _modulo(first: JSON, second: JSON) -> JSON:
    for operand in map(_operand, (first, second)):
        if operand.nanos % NANO if isinstance(operand, Quantity) else operand % 1:
            raise ValueError("the operands must be whole")
    return _alike(_remainder, first, second)


def _multiply(first: JSON, second: JSON) -> JSON:
    left, right = _operand(first), _operand(second)
    if not isinstance(right, float):
        left, right = right, left
    if not isinstance(right, float):
        raise ValueError(_MISMATCH)
    if isinstance(left, Quantity):
        return str(Quantity(int(left.nanos * Fraction(parse_quantity(repr(right)).nanos, NANO)), left.notation))
    return _result(left * right if isinstance(left, float) else int(left / NANO * right * NANO))


def _decimal_places(text: str) -> int:
    """How many decimal places Kubernetes keeps for a quantity as written. A quotient is cut off there."""
    fraction = re.search(r"\.([0-9]+)", text)
    places = len(fraction[1]) if fraction else 0
    if text.endswith("i"):
        return 9 if places else 0
    unit = parse_quantity("1" + text.lstrip("+-.0123456789")).nanos
    return min(9, places + 10 - len(str(unit)))


def _divide(first: JSON, second: JSON) -> JSON:
    left, right = _operand(first), _operand(second)
    if type(left) is not type(right) and not isinstance(right, float):
        raise ValueError(_MISMATCH)
    divisor = right.nanos / NANO if isinstance(right, Quantity) else right
    if not divisor:
        raise ValueError("division by zero")
    if not isinstance(left, Quantity):
        return _number(left / divisor) if type(left) is type(right) else _result(int(left / NANO / divisor * NANO))
    if isinstance(right, Quantity):
        return _number(left.nanos / NANO / divisor)
    written = str(_number(divisor))
    step = 10 ** (9 - max(_decimal_places(first), _decimal_places(written)))
    steps = int(Fraction(left.nanos * NANO, parse_quantity(written).nanos * step))
    return str(Quantity(steps * step, left.notation))


def _sum(items: list[JSON]) -> JSON:
    if not items:
        raise ValueError("there must be at least one item")
    return reduce(partial(_alike, operator.add), items)


def _round(number: float, places: float) -> float:
    if places != int(places) or not 0 <= places <= 300:
        raise ValueError("the number of places must be whole, and from 0 to 300")
    shift = 10.0**places
    fraction, whole = math.modf(number * shift)
    carry = math.copysign(1, number) if abs(fraction) >= 0.5 else 0
    return _number((whole + carry) / shift)


FUNCTIONS: Final = (
    Function("add", ("any", "any"), "any", partial(_alike, operator.add)),
    Function("subtract", ("any", "any"), "any", partial(_alike, operator.sub)),
    Function("multiply", ("any", "any"), "any", _multiply),
    Function("divide", ("any", "any"), "any", _divide),
    Function("modulo", ("any", "any"), "any", _modulo),
    Function("sum", ("array",), "any", _sum),
    Function("round", ("number", "number"), "number", _round),
)
