"""What an unquoted scalar means to kubectl, whose rules are neither YAML 1.1's nor 1.2's."""

import binascii
import math
import re
import struct
from typing import Final

from webhook.base.data import JSON

_WORDS: Final[dict[str, JSON]] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_NUMBER_STARTS: Final = frozenset("+-.0123456789")
_NUMBER_CHARACTERS: Final = _NUMBER_STARTS.union("_abcdefABCDEFoOxX")
_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0[oO]?([0-7]+)|(0|[1-9][0-9]{0,19}))").fullmatch
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?").fullmatch
_LOOSE_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])").search
_INT64: Final = range(-(2**63), 2**63)
#: The least number that rounds to infinity as a 32-bit float.
_FLOAT32_END: Final = 2.0**128 - 2.0**103
_TAG: Final = "tag:yaml.org,2002:"
_TAG_TYPES: Final = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def resolve(text: str) -> JSON:
    """The YAML value of a plain scalar, before it is fitted into JSON."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS or (text[0] == "." and _LOOSE_UNDERSCORE(text)):
        return text
    if not _NUMBER_CHARACTERS.issuperset(text):  # Such as 500m, 1Gi or 10s.
        return text
    digits = text.replace("_", "")
    if match := _INTEGER(digits):
        group = match.lastindex or 0
        number = int(match[1] + match[group], (16, 2, 8, 10)[group - 2])
        if number in _INT64 or (not match[1] and number < 2**64):
            return number
    if _FLOAT(digits) and math.isfinite(real := float(digits)):
        return real
    return text


def resolve_tagged(tag: str, text: str) -> JSON:
    """The YAML value of a scalar with an explicit tag. A tag that kubectl does not know leaves it a string."""
    name = tag.removeprefix(_TAG) if tag.startswith(_TAG) else ""
    if name == "binary":
        try:
            return binascii.a2b_base64(text.replace("\n", ""), strict_mode=True).decode(errors="replace")
        except ValueError:
            raise ValueError("this !!binary value is not base64") from None
    if name not in _TAG_TYPES:
        return text
    value = resolve(text)
    if type(value) not in _TAG_TYPES[name]:
        raise ValueError(f"this value is not a valid !!{name}")
    return float(value) if name == "float" else value


def as_value(value: JSON) -> JSON:
    """A YAML value as it arrives after kubectl's trip through JSON: `1.0` is 1, and a huge integer is a float."""
    if type(value) is float:
        if not math.isfinite(value):
            raise ValueError("infinity and NaN cannot be sent to Kubernetes")
        if value.is_integer() and abs(value) < 2**63:
            # JSON carries the shortest digits that name the float, padded with zeros.
            digits, _, exponent = repr(value).partition("e+")
            whole, _, fraction = digits.partition(".")
            return int(whole + fraction.ljust(int(exponent), "0")) if exponent else int(value)
    elif type(value) is int and value not in _INT64:
        return float(value)
    return value


def as_key(value: JSON) -> str:
    """A YAML value as the key of a JSON object: `on` is "true" and `0x10` is "16"."""
    if type(value) is str:
        return value
    if type(value) in (bool, int):
        return str(value).lower()
    if type(value) is float:
        return _float_key(value)
    raise ValueError("a key must be a string, a number or a boolean")


def as_float32(number: float) -> float:
    """The number with the fewest digits that names the same 32-bit float."""
    packed = struct.pack("<f", number)
    rounded = (float(f"{struct.unpack('<f', packed)[0]:.{digits}e}") for digits in range(9))
    # Near the largest float, rounding to few digits goes beyond it.
    return next(each for each in rounded if abs(each) < _FLOAT32_END and struct.pack("<f", each) == packed)


def _float_key(value: float) -> str:
    """A float as kubectl writes it in a key: narrowed to 32 bits, and laid out as Go's %g does."""
    if math.isnan(value):
        return ".nan"
    if abs(value) >= _FLOAT32_END:
        return ".inf" if value > 0 else "-.inf"
    value = as_float32(value)
    text = next(text for digits in range(9) if float(text := f"{value:.{digits}e}") == value)
    return repr(value).removesuffix(".0") if -4 <= int(text.partition("e")[2]) < 6 else text
