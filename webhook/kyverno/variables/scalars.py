"""Values as Kyverno parses, prints and merges them. Verdicts depend on how Go does each."""

import json
import math
from typing import Any, Final

from webhook.base.data import JSON
from webhook.base.memo import memoize
from webhook.expr.values import NUMBERS
from webhook.kube.duration import parse_duration
from webhook.kube.quantity import OutOfRange, parse_quantity

_HTML: Final = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


class Integer(int):
    """A whole number written in a list or map of a condition. For Kyverno every other number is a float."""


def _duration(text: str) -> int | None:
    try:
        return parse_duration(text)
    except ValueError:
        return None


def _quantity(text: str) -> Any:
    try:
        return parse_quantity(text).nanos
    except OutOfRange:
        # Still a quantity, or `1e999` would escape every upper limit. Decimal orders it without writing it out.
        from decimal import Decimal

        try:
            sign, digits, exponent = Decimal(text).as_tuple()
            return Decimal((sign, digits, int(exponent) + 9))
        except ArithmeticError:
            raise OutOfRange("a quantity is too long to compare") from None
    except ValueError:
        return None


#: Nanoseconds, or None if the text is no duration.
as_duration: Final = memoize(_duration)
#: Billionths, or None if the text is no quantity.
as_quantity: Final = memoize(_quantity)


def as_float(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if not text.isascii() or text != text.strip() or (math.isinf(number) and "inf" not in text.lower()):
        return None
    return number


def _digits(number: float) -> tuple[str, str, int]:
    """The sign, the fewest digits that identify a float, and the power of ten of the first."""
    mantissa, _, exponent = repr(abs(float(number))).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    sign = "-" if number < 0 else ""
    return sign, digits.rstrip("0") or "0", len(digits or "00") - len(fraction) - 1 + int(exponent or 0)


def scientific(number: float, exponent_format: str = "e{:+03d}") -> str:
    sign, digits, power = _digits(number)
    return sign + f"{digits[0]}.{digits[1:]}".rstrip(".") + exponent_format.format(power)


def positional(number: float) -> str:
    sign, digits, power = _digits(number)
    if power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return sign + f"{digits[: power + 1].ljust(power + 1, '0')}.{digits[power + 1 :]}".rstrip(".")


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
