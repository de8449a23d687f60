"""Durations such as `1h30m` and RFC 3339 times, as Kubernetes and other Go programs read and write them."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Final

SECOND: Final = 10**9
_UNITS: Final = {"ns": 1, "us": 1000, "\u00b5s": 1000, "\u03bcs": 1000, "ms": 10**6, "s": SECOND}
_UNITS.update(m=60 * SECOND, h=3600 * SECOND)
# Few policies read times, so these patterns are compiled on first use and not at start-up.
_TERM: Final = r"(?=\.?[0-9])0*+([0-9]{0,19}+)(?:\.([0-9]{0,18}+)[0-9]*+)?(ns|[u\u00b5\u03bcm]s|[smh])"
_TIME: Final = r"(?a)\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d(?:[.,]\d++)?(?:Z|[+-]\d\d:[0-5]\d)"


def parse_duration(text: str) -> int:
    """A duration in nanoseconds. Raises `ValueError`, which never quotes the text."""
    position = 1 if text.startswith(("+", "-")) else 0
    if text[position:] == "0":
        return 0
    total: int = 0
    next_term = re.compile(_TERM).match
    while term := next_term(text, position):
        whole, fraction, unit = term.groups("")
        total += int(whole + fraction or 0) * _UNITS[unit] // int(10 ** len(fraction))
        position = term.end()
        if position == len(text):
            total = -total if text[0] == "-" else total
            if -(2**63) <= total < 2**63:
                return total
    raise ValueError("not a duration such as 90s or 1h30m, of at most 292 years")


def format_duration(nanos: int) -> str:
    """A duration as Go writes it: `1h30m0s`, `1.5s`, `500ms`."""
    sign, nanos = "-" if nanos < 0 else "", abs(nanos)
    if 0 < nanos < SECOND:
        unit = "ns" if nanos < 1000 else "\u00b5s" if nanos < 10**6 else "ms"
        return sign + _decimal(nanos, _UNITS[unit]) + unit
    minutes, nanos = divmod(nanos, 60 * SECOND)
    hours, minutes = divmod(minutes, 60)
    return sign + (f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "") + _decimal(nanos, SECOND) + "s"


def _decimal(amount: int, unit: int) -> str:
    whole, rest = divmod(amount, unit)
    return f"{whole}.{str(unit + rest)[1:]}".rstrip("0") if rest else str(whole)


def parse_time(text: str) -> datetime:
    """A time, to the microsecond, in the zone as written. Raises `ValueError`, which never quotes the text."""
    with suppress(ValueError):
        if re.fullmatch(_TIME, text):
            return datetime.fromisoformat(text)
    raise ValueError("not an RFC 3339 time such as 2026-01-31T12:00:00Z")
