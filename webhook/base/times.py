"""Times as text."""

from datetime import UTC, datetime
from typing import Final

_LAST_SECOND: Final = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()


def rfc3339(seconds: float) -> str:
    """Seconds since 1970 as a time in UTC. One before 1970 or after 9999 becomes the nearest in between."""
    return f"{datetime.fromtimestamp(min(max(seconds, 0), _LAST_SECOND), UTC):%Y-%m-%dT%H:%M:%SZ}"
