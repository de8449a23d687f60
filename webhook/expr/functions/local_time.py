"""The weekday and the hour in a named time zone.

Zones come from the `tzdata` package and never from the system, so a laptop and an image without any agree.
"""

from datetime import datetime, tzinfo
from functools import cache
from typing import Final

from webhook.expr.functions.function import Function

WEEKDAYS: Final = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@cache
def _zone_names() -> frozenset[str]:
    from importlib.resources import files  # Slow to import, and few policies need it.

    return frozenset(files("tzdata").joinpath("zones").read_text("utf-8").split())


@cache
def _zone(name: str) -> tzinfo:
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    if name not in _zone_names():
        raise ValueError("not the name of a time zone, such as Europe/Berlin or UTC")
    with files("tzdata").joinpath("zoneinfo", name).open("rb") as stream:
        return ZoneInfo.from_file(stream, name)


def _local(seconds: float, zone: tzinfo) -> datetime:
    try:
        return datetime.fromtimestamp(seconds, zone)
    except (OverflowError, OSError, ValueError):
        raise ValueError("the time is not between the years 1 and 9999") from None


def _weekday(seconds: float, zone: tzinfo) -> str:
    return WEEKDAYS[_local(seconds, zone).weekday()]


FUNCTIONS: Final = (
    Function("weekday", ("number", "string"), "string", _weekday, prepare={1: _zone}),
    Function("hour", ("number", "string"), "number", lambda *when: _local(*when).hour, prepare={1: _zone}),
)
