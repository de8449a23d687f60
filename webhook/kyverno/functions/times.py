"""Kyverno's time functions. Times are RFC 3339 text, and keep the zone they were written in.

Other text is read by a Go layout, which spells the format as one fixed moment: `Mon Jan 2 15:04:05 MST 2006`.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Final

from webhook.base.memo import memoize
from webhook.expr.budget import Context
from webhook.expr.functions.function import Function
from webhook.expr.functions.local_time import WEEKDAYS
from webhook.kube.duration import SECOND, format_duration, parse_duration

_RFC3339: Final = "2006-01-02T15:04:05Z07:00"

_MONTHS: Final = "January February March April May June July August September October November December".split()  # noqa: SIM905
_SHORT_MONTHS: Final = [month[:3].lower() for month in _MONTHS]
# Go counts from here when it truncates a time.
_ORIGIN: Final = datetime(1, 1, 1, tzinfo=UTC)
_UNIX: Final = 62_135_596_800 * SECOND
_FRACTION: Final = r"[.,]\d++"
_ZONES: Final = ("07:00:00", "070000", "07:00", "0700", "07")
# For each word of a layout, the field that it sets and the text that it matches. A word comes before its prefixes.
_WORDS: Final = {
    "January": ("name", f"(?i:{'|'.join(_MONTHS)})"),
    "Jan": ("name", f"(?i:{'|'.join(_SHORT_MONTHS)})"),
    "Monday": ("", f"(?i:{'|'.join(WEEKDAYS)})"),
    "Mon": ("", f"(?i:{'|'.join(day[:3] for day in WEEKDAYS)})"),
    "MST": ("", r"(?:GMT[+-]\d\d?|[A-Z]{3}|[A-Z]{3,4}T|ChST|WITA|[+-]\d\d?)"),
    "2006": ("year", r"\d{4}"),
    "002": ("yday", r"\d{3}"),
    "__2": ("yday", r" {0,2}\d{1,3}+"),
    "_2": ("day", r" ?\d\d?+"),
    "15": ("hour", r"\d\d?+"),
    "06": ("yy", r"\d\d"),
    **{
        zero + str(digit): (field, r"\d\d" if zero else r"\d\d?+")
        for digit, field in enumerate(("month", "day", "hour", "minute", "second"), 1)
        for zero in ("0", "")
    },
    "PM": ("half", "[AP]M"),
    "pm": ("half", "[ap]m"),
    **{"-" + zone: ("zone", "[+-]" + re.sub(r"\d", r"\\d", zone)) for zone in _ZONES},
    **{"Z" + zone: ("zone", "Z|[+-]" + re.sub(r"\d", r"\\d", zone)) for zone in _ZONES},
}
_PLACES: Final = r"[.,](?:0++|9++)(?!\d)"
_WORD: Final = re.compile(rf"({_PLACES}|(?!_2006|Jan(?!uary)[a-z]|Mon(?!day)[a-z])(?:{'|'.join(_WORDS)}))")


@memoize
def _reader(layout: str) -> tuple[re.Pattern[str], list[str]]:
    """A regular expression for a layout, and the field that each of its groups sets."""
    if len(layout) > 200:
        raise ValueError("a time layout may have at most 200 characters")
    pieces = _WORD.split(layout)
    regex, fields = "", []
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            regex += re.sub(r"(?:\\ )+", " ++", re.escape(piece))
            continue
        places = rf"[.,]\d{{{len(piece) - 1}}}" if piece.endswith("0") else f"(?:{_FRACTION})?"
        field, text = _WORDS.get(piece, ("fraction", places))
        regex += f"({text})"
        fields.append(field)
        if field == "second" and not re.match(_PLACES, "".join(pieces[position + 1 :])):
            regex += f"({_FRACTION})?"
            fields.append("fraction")
    return re.compile(regex, re.ASCII), fields


def _read_time(layout: str, text: str) -> tuple[datetime, int]:
    """A time to the second, and its nanoseconds. A layout with no year gives the year 4, a leap year."""
    regex, fields = _reader(layout)
    parts = regex.fullmatch(text)
    try:
        if parts:
            return _assemble({field: part for field, part in zip(fields, parts.groups(), strict=True) if part})
    except (ValueError, OverflowError):
        pass
    raise ValueError("the text is not a time in " + ("RFC 3339 form" if layout == _RFC3339 else "that layout"))


def _assemble(found: dict[str, str]) -> tuple[datetime, int]:
    year = int(found.get("year", 4))
    if "yy" in found:
        year = int(found["yy"]) + (1900 if int(found["yy"]) >= 69 else 2000)
    month = _SHORT_MONTHS.index(found["name"][:3].lower()) + 1 if "name" in found else int(found.get("month", 1))
    hour, minute, second = (int(found.get(field, 0)) for field in ("hour", "minute", "second"))
    if "half" in found and hour <= 12:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    zone = UTC
    if found.get("zone", "Z") != "Z":
        units = zip(re.findall(r"\d\d", found["zone"]), (3600, 60, 1), strict=False)
        zone = timezone(timedelta(seconds=sum(int(found["zone"][0] + part) * unit for part, unit in units)))
    moment = datetime(year, month, int(found.get("day", 1)), hour, minute, second, tzinfo=zone)
    if "yday" in found:
        moment = moment.replace(month=1, day=1) + timedelta(days=int(found["yday"]) - 1)
        if moment.year != year:
            raise ValueError
    return moment, int(found.get("fraction", "")[1:10].ljust(9, "0"))


def _read(text: str, layout: str = _RFC3339) -> tuple[int, tzinfo | None]:
    """A time as nanoseconds since the year 1, and its zone."""
    moment, nanos = _read_time(layout, text)
    return (moment - _ORIGIN) // timedelta(seconds=1) * SECOND + nanos, moment.tzinfo


def _instant(text: str, layout: str = _RFC3339) -> int:
    return _read(text, layout)[0]


def _write(instant: int, zone: tzinfo | None = UTC) -> str:
    try:
        return (_ORIGIN + timedelta(seconds=instant // SECOND)).astimezone(zone).isoformat().replace("+00:00", "Z")
    except OverflowError:
        raise ValueError("the time is out of range") from None


def _now(context: Context) -> int:
    return _UNIX + int(context.now() * SECOND)


def _between(start: int, end: int) -> str:
    return format_duration(max(-(2**63), min(end - start, 2**63 - 1)))


def _add(text: str, duration: str) -> str:
    instant, zone = _read(text)
    return _write(instant + parse_duration(duration), zone)


def _truncate(text: str, duration: str) -> str:
    instant, zone = _read(text)
    return _write(instant - instant % max(parse_duration(duration), 1), zone)


def _since(context: Context, layout: str, start: str, end: str) -> str:
    layout = layout or _RFC3339
    return _between(_instant(start, layout), _instant(end, layout) if end else _now(context))


def _parse(layout: str, text: str) -> str:
    if re.fullmatch(r"[+-]?[0-9]{1,18}", layout):
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", text):
            raise ValueError("the text is not a number of seconds")
        return _write(_UNIX + int(text) * SECOND)
    written = _write(*_read(text, layout))
    return written if "06" in layout else "0000" + written[4:]


def _to_cron(text: str) -> str:
    moment = _read_time(_RFC3339, text)[0]
    return f"{moment.minute} {moment.hour} {moment.day} {moment.month} {moment.isoweekday() % 7}"


def _is_between(text: str, start: str, end: str) -> bool:
    instant, first, last = map(_instant, (text, start, end))
    return first < instant < last


_ONE, _TWO, _THREE = ("string",), ("string",) * 2, ("string",) * 3
FUNCTIONS: Final = (
    Function("time_now", (), "string", lambda context: _write(_now(context)), takes_context=True),
    Function("time_now_utc", (), "string", lambda context: _write(_now(context)), takes_context=True),
    Function("time_utc", _ONE, "string", lambda text: _write(_instant(text))),
    Function("time_add", _TWO, "string", _add),
    Function("time_truncate", _TWO, "string", _truncate),
    Function("time_diff", _TWO, "string", lambda start, end: _between(_instant(start), _instant(end))),
    Function("time_since", _THREE, "string", _since, takes_context=True),
    Function("time_parse", _TWO, "string", _parse),
    Function("time_before", _TWO, "boolean", lambda text, other: _instant(text) < _instant(other)),
    Function("time_after", _TWO, "boolean", lambda text, other: _instant(text) > _instant(other)),
    Function("time_between", _THREE, "boolean", _is_between),
    Function("time_to_cron", _ONE, "string", _to_cron),
)
