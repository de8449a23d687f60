"""Durations such as `1h30m` and RFC 3339 times, as Kubernetes and other Go programs read and write them."""

import re
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from datetime import datetime

SECOND: Final = 10**9
_UNITS: Final = {"ns": 1, "us": 1000, "\u00b5s": 1000, "\u03bcs": 1000, "ms": 10**6, "s": SECOND}
_UNITS.update(m=60 * SECOND, h=3600 * SECOND)
_TERM: Final = re.compile(r"(?=\.?[0-9])0*+([0-9]{0,19}+)(?:\.([0-9]{0,18}+)[0-9]*+)?(ns|[u\u00b5\u03bcm]s|[smh])")
_TIME: Final = re.compile(
    r"\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d(?:[.,]\d++)?(?:Z|[+-]\d\d:[0-5]\d)",
    re.ASCII,
)


def parse_duration(text: str) -> int:
    """Nanoseconds. Raises `ValueError`, which never quotes the text."""
    position = 1 if text.startswith(("+", "-")) else 0
    if text[position:] == "0":
        return 0
    total: int = 0
    while term := _TERM.match(text, position):
        whole, fraction, unit = term.groups("")
        total += int(whole + fraction or 0) * _UNITS[unit] // int(10 ** len(fraction))
        position = term.end()
        if position == len(text):
            total = -total if text[0] == "-" else total
            if -(2**63) <= total < 2**63:
                return total
    raise ValueError("not a duration such as 90s or 1h30m, of at most 292 years")


def format_duration(nanos: int) -> str:
    """`1h30m0s`, `1.5s`, `500ms`."""
    sign, nanos = "-" * (nanos < 0), abs(nanos)
    if 0 < nanos < SECOND:
        unit = "ns" if nanos < 1000 else "\u00b5s" if nanos < 10**6 else "ms"
        return sign + _decimal(nanos, _UNITS[unit]) + unit
    minutes, nanos = divmod(nanos, 60 * SECOND)
    hours, minutes = divmod(minutes, 60)
    return sign + (f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "") + _decimal(nanos, SECOND) + "s"


def _decimal(amount: int, unit: int) -> str:
    whole, rest = divmod(amount, unit)
    return f"{whole}.{str(unit + rest)[1:]}".rstrip("0") if rest else str(whole)


def parse_time(text: str) -> "datetime":
    """To the microsecond, in the zone as written. Raises `ValueError`, which never quotes the text."""
    from datetime import datetime

    try:
        if _TIME.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise ValueError("not an RFC 3339 time such as 2026-01-31T12:00:00Z")
