"""Resource quantities such as `500m` and `1.5Gi`, read and written exactly as the API server does."""

import re
from typing import Final, Literal

from msgspec import Struct

NANO: Final = 10**9
#: Far beyond any real amount, and small enough that exact arithmetic on it is instant.
MAX_DIGITS: Final = 300

_INT64_MAX: Final = 2**63 - 1
_DECIMAL: Final = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX: Final = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY: Final = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
# The digits are optional, as they are for the API server: `Mi` is zero.
_PARTS: Final = re.compile(r"([+-]?)0*+([0-9]*+)(?:\.([0-9]*+))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]++)|([numkMGTPE]?))")


class OutOfRange(ValueError):
    """A quantity that is well formed, but has more digits or a larger exponent than `MAX_DIGITS`."""


class Quantity(Struct, frozen=True):
    #: Billionths, the finest step that Kubernetes keeps.
    nanos: int
    notation: Literal["decimal", "binary", "exponent"] = "decimal"

    @property
    def number(self) -> int | float:
        whole, rest = divmod(self.nanos, NANO)
        return self.nanos / NANO if rest else whole

    def __str__(self) -> str:
        if not self.nanos:
            return "0"
        amount, rest = divmod(self.nanos, NANO)
        if self.notation == "binary" and not rest and abs(amount) >= 1024:
            power = 0
            while amount % 1024 == 0 and power < len(_BINARY) - 1:
                amount, power = amount // 1024, power + 1
            return f"{amount}{_BINARY[power]}"
        amount, power = self.nanos, -9
        while amount % 1000 == 0:
            amount, power = amount // 1000, power + 3
        if power and (self.notation == "exponent" or power not in _DECIMAL_SUFFIX):
            return f"{amount}e{power}"
        return f"{amount}{_DECIMAL_SUFFIX[power]}"


def parse_quantity(text: str) -> Quantity:
    """Read a quantity. Raises `ValueError`, which never quotes the text."""
    parts = _PARTS.fullmatch(text) if text else None
    if parts is None:
        raise ValueError("not a quantity such as 500m or 1Gi")
    sign, whole, fraction, binary, exponent, decimal = parts.groups("")
    if len(whole) + len(fraction) + len(exponent) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_DIGITS:
        raise OutOfRange(f"a quantity may have at most {MAX_DIGITS} digits, and an exponent of at most that")
    power = int(exponent) if exponent else _DECIMAL[decimal]
    if not (whole or fraction or "0" in text[:2]) and (binary in ("Pi", "Ei") or power < -9):
        raise ValueError("not a quantity such as 500m or 1Gi")
    digits = int(whole + fraction or 0) << 10 * _BINARY.index(binary)
    shift = power + 9 - len(fraction)
    nanos = digits * 10**shift if shift >= 0 else -(-digits // 10**-shift)
    if binary:
        nanos = min(nanos, _INT64_MAX * NANO)
    notation: Literal["decimal", "binary", "exponent"]
    notation = "exponent" if exponent else "binary" if binary and not 0 < nanos < NANO else "decimal"
    return Quantity(-nanos if sign == "-" else nanos, notation)


def canonical_quantity(text: str) -> str:
    """What the API server stores for `text`: `0.5` becomes `500m`, and `1024Mi` becomes `1Gi`."""
    quantity = parse_quantity(text)
    _, whole, fraction, binary, exponent, decimal = _PARTS.fullmatch(text).groups("")  # type: ignore[union-attr]
    # The server keeps the text where a quick test finds it canonical, which `+1` and `1.500` also pass.
    if binary:
        kept = not fraction and len(whole) < 15 - 3 * _BINARY.index(binary) and int(whole or 0) % 8 != 0
    else:
        scale = (int(exponent) if exponent else _DECIMAL[decimal]) - len(fraction)
        digits = whole + fraction
        kept = bool(whole) and len(digits) <= 18 and scale >= -9 and scale % 3 == 0 and not digits.endswith("000")
    if kept:
        return text
    # The server has no suffix beyond `E`, and writes none: `1000E` is stored as `1`.
    return str(quantity) if exponent else str(quantity).partition("e")[0]
