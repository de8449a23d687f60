"""How an object differs from the one that a test expects."""

from typing import Final

from webhook.base.changes import applied, difference
from webhook.base.data import JSON, Object, dig, format_path
from webhook.engine.display import REDACTED, show

_MOST_SHOWN: Final = 10


def differences(expected: Object, actual: Object) -> list[str]:
    """A line for each of the first fields that differ. None has a value of a Secret or of an environment variable."""
    lines = []
    for change in difference(expected, actual)[:_MOST_SHOWN]:
        wanted = None if change.op == "insert" else dig(expected, change.path)
        is_secret = dig(actual, ("kind",)) == "Secret" or ("env" in change.path and change.path[-1] == "value")
        path = format_path(change.path)
        lines.append(f"{path}: expected {_shown(wanted, is_secret)}, got {_shown(change.value, is_secret)}")
        # The next change's indexes count on this one.
        expected = applied(expected, [change])
    return lines


def _shown(value: JSON, is_secret: bool) -> str:
    return "nothing" if value is None else REDACTED if is_secret else show(value)
