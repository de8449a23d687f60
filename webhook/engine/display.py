"""Values and errors as the text of a finding."""

import re
from itertools import islice
from typing import TYPE_CHECKING, Final

from msgspec import json

from webhook.base.data import JSON, Unknown, format_path
from webhook.base.text import shorten

if TYPE_CHECKING:  # Only what changes objects needs to import this.
    from webhook.base.changes import Change
from webhook.engine.lookups import CallFailed, UnknownError
from webhook.expr.errors import EvaluationError

#: The value of a finding that may not be shown.
REDACTED: Final = "[redacted]"
_VALUE_LIMIT: Final = 200
#: Finds environment variables in JSON text, such as the copy of an object that `kubectl apply` keeps in an annotation.
_HAS_ENV: Final = re.compile(r'"env\\*":').search


def describe_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the data is nested too deeply"
    return str(error) if isinstance(error, EvaluationError | CallFailed | UnknownError | ValueError) else repr(error)


def show(value: JSON) -> str:
    """A value as short, JSON-like text, without what may be a password."""
    return shorten(_show(value, 3), _VALUE_LIMIT)


def describe_change(change: "Change", values: bool) -> str:
    """A change in words. Even with `values`, it shows none of an environment variable or a header."""
    path = change.path
    if change.op == "remove":
        return f"removed {format_path(path)}"
    shown = show(change.value) if values and "value" not in path and "env" not in path else ""
    if change.op == "insert":
        return f"added {shown or 'an item'} to {format_path(path[:-1])}"
    return f"set {format_path(path)} to {shown}" if shown else f"set {format_path(path)}"


def _show(value: JSON, depth: int) -> str:
    kind = type(value)
    if kind is dict or kind is list:
        opening, closing = "{}" if kind is dict else "[]"
        if not depth and value:
            return f"{opening}...{closing}"
        if kind is list:
            parts = [_show(item, depth - 1) for item in value[:20]]
        else:
            # `value` is where environment variables and HTTP headers keep what may be a password.
            parts = [
                f"{key}: {REDACTED if key == 'value' else _show(item, depth - 1)}"
                for key, item in islice(value.items(), 20)
                if item is not None and type(item) is not Unknown
            ]
        if len(value) > 20:
            parts.append("...")
        return f"{opening}{', '.join(parts)}{closing}"
    if kind is Unknown:
        return "?"
    if kind is str and _HAS_ENV(value, 0, _VALUE_LIMIT):
        return REDACTED
    return json.encode(value[:_VALUE_LIMIT] if kind is str else value).decode()
