"""Values as Kyverno parses, prints and merges them. Verdicts depend on how Go does each."""

import json
import math
from decimal import Decimal
from typing import Any, Final

from webhook.base.data import JSON
from webhook.base.memo import memoize
from webhook.expr.values import NUMBERS
from webhook.kube.duration import parse_duration
from webhook.kube.quantity import OutOfRange, parse_quantity

_HTML: Final = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


class Integer(int):
    """A whole number written in a list or map of a condition. For Kyverno every other number is a float."""


@memoize
def as_duration(text: str) -> int | None:
    """Nanoseconds, or None if the text is no duration."""
    try:
        return parse_duration(text)
    except ValueError:
        return None


@memoize
def as_quantity(text: str) -> Any:
    """Billionths, or None if the text is no quantity."""
    try:
        return parse_quantity(text).nanos
    except OutOfRange:
        # Still a quantity, or `1e999` would escape every upper limit. Decimal orders it without writing it out.
        try:
            sign, digits, exponent = Decimal(text).as_tuple()
            return Decimal((sign, digits, int(exponent) + 9))
        except ArithmeticError:
            raise OutOfRange("a quantity is too long to compare") from None
    except ValueError:
        return None


def as_float(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if not text.isascii() or text != text.strip() or (math.isinf(number) and "inf" not in text.lower()):
        return None
    return number


def _shortest(number: float) -> Decimal:
    """The fewest digits that identify a float. Zero has no sign."""
    return Decimal(repr(float(number or 0))).normalize()


def scientific(number: float, exponent_format: str = "e{:+03d}") -> str:
    mantissa, _, power = f"{_shortest(number):e}".partition("e")
    return mantissa + exponent_format.format(int(power or 0))


def positional(number: float) -> str:
    return f"{_shortest(number):f}"


def printed(value: JSON) -> str:
    """Go's `fmt.Sprint`."""
    kind = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return "true" if value else "false"
    if kind is Integer or (kind is int and -(10**6) < value < 10**6):
        return str(value)
    if kind in NUMBERS:
        return positional(value) if not value or 1e-4 <= abs(value) < 1e6 else scientific(value)
    if kind is list:
        return f"[{' '.join(map(printed, value))}]"
    if kind is dict:
        return f"map[{' '.join(f'{key}:{printed(value[key])}' for key in sorted(value))}]"
    return "<nil>"


def to_json(value: JSON) -> str:
    """Go's `json.Marshal`: compact, with sorted keys and with `<`, `>` and `&` escaped."""
    kind = type(value)
    if kind is dict:
        return "{" + ",".join(f"{to_json(key)}:{to_json(value[key])}" for key in sorted(value)) + "}"
    if kind is list:
        return "[" + ",".join(map(to_json, value)) + "]"
    if kind is float or (kind is int and abs(value) >= 10**21):
        return positional(value) if not value or 1e-6 <= abs(value) < 1e21 else scientific(value, "e{:+d}")
    return json.dumps(value, ensure_ascii=False).translate(_HTML)


def merged(base: JSON, extra: JSON) -> JSON:
    """Combine two variables as Kyverno does: maps merge at every depth, and otherwise `extra` wins. Neither changes."""
    if type(base) is not dict or type(extra) is not dict:
        return extra
    return {**base, **{key: merged(base.get(key), value) for key, value in extra.items()}}


def to_text(value: JSON) -> str:
    """A value as it is put into a longer string."""
    return value if type(value) is str else to_json(value)
