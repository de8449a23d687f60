"""Kyverno's time functions. Times are RFC 3339 text, and keep the zone they were written in."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Final

from webhook.expr.budget import Context
from webhook.expr.functions.function import Function
from webhook.kube.duration import SECOND, format_duration, parse_duration
from webhook.kyverno.functions.layouts import RFC3339, read_time

# Go counts from here when it truncates a time.
_ORIGIN: Final = datetime(1, 1, 1, tzinfo=UTC)
_UNIX: Final = 62_135_596_800 * SECOND


def _read(text: str, layout: str = RFC3339) -> tuple[int, tzinfo | None]:
    """A time as nanoseconds since the year 1, and its zone."""
    moment, nanos = read_time(layout, text)
    return (moment - _ORIGIN) // timedelta(seconds=1) * SECOND + nanos, moment.tzinfo


def _instant(text: str, layout: str = RFC3339) -> int:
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
    layout = layout or RFC3339
    return _between(_instant(start, layout), _instant(end, layout) if end else _now(context))


def _parse(layout: str, text: str) -> str:
    if re.fullmatch(r"[+-]?[0-9]{1,18}", layout):
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", text):
            raise ValueError("the text is not a number of seconds")
        return _write(_UNIX + int(text) * SECOND)
    written = _write(*_read(text, layout))
    return written if "06" in layout else "0000" + written[4:]


def _to_cron(text: str) -> str:
    moment = read_time(RFC3339, text)[0]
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
