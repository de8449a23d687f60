"""What a rule has to say about a request, other than that it passed."""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias

from msgspec import Struct, json, structs

from webhook.base.data import JSON, Path, Unknown, format_path
from webhook.base.text import shorten
from webhook.engine.fingerprint import Fingerprint
from webhook.engine.lookups import CallFailed, UnknownError
from webhook.expr.errors import EvaluationError

if TYPE_CHECKING:
    from webhook.engine.rule import Rule

Action: TypeAlias = Literal["Deny", "Warn", "Audit"]
Result: TypeAlias = Literal["pass", "fail", "skip", "error", "unknown"]

#: The value of a finding that may not be shown.
REDACTED: Final = "[redacted]"
#: What a finding costs of the budget, which so bounds how many there can be.
FINDING_STEPS: Final = 500
_VALUE_LIMIT: Final = 200
#: Finds environment variables in JSON text, such as the copy of an object that `kubectl apply` keeps in an annotation.
_HAS_ENV: Final = re.compile(r'"env\\*":').search


class Finding(Struct):
    """One failure, error, unknown or skip of a rule."""

    rule: Rule
    #: Never `pass`.
    result: Result
    action: Action
    #: Holds text from the object as it is: escape it where it is shown.
    message: str
    #: The offending field in `Request.subject`, and its value. Show the value only through `found`.
    path: Path = ()
    value: JSON = None
    fix: str = ""
    #: Set if the request is `compared`. Without one, the update rule never takes this for an old violation.
    fingerprint: Fingerprint | None = None
    #: The path of the one item that it is about, such as a container. Empty if it may stand for several.
    item: Path = ()
    #: What the rule needs to explain this finding.
    bindings: Any = None
    # The engine sets the rest.
    container: str = ""
    image: str = ""
    #: The old object of this update had the same violation, so it does not deny.
    existing: bool = False
    #: The names of the exceptions that made this a `skip`.
    exceptions: tuple[str, ...] = ()

    @property
    def denies(self) -> bool:
        return self.action == "Deny" and self.result != "skip"

    @property
    def exception(self) -> str:
        return ", ".join(self.exceptions)

    def doubted(self, doubt: UnknownError) -> Finding:
        """This finding as an `unknown`, for when the input cannot show whether its rule or an exception applies."""
        if self.result not in ("fail", "error"):
            return self
        message = f"{self.message}, but {doubt}"
        return structs.replace(self, result="unknown", message=message, fix=doubt.hint, fingerprint=None)

    @property
    def field(self) -> str:
        return format_path(self.path)

    @property
    def found(self) -> str:
        """The value of the field as short, JSON-like text. Empty where there is no field to speak of."""
        if not self.path or self.result not in ("fail", "error"):
            return ""
        value = self.value
        if value is None:
            return "not set"
        if value is REDACTED or (self.path[-1] == "value" and "env" in self.path):
            return REDACTED
        return show(value)


def unknown_finding(rule: Rule, unknown: Unknown, also: str = "") -> Finding:
    """The finding of a rule whose outcome depends on an unknown value. `also` opens the message."""
    message = f"{also}{format_path(unknown.path) or 'a value'} is not known"
    return Finding(rule, "unknown", rule.action, message, unknown.path, fix=unknown.hint)


def describe_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the data is nested too deeply"
    return str(error) if isinstance(error, EvaluationError | CallFailed | UnknownError | ValueError) else repr(error)


def show(value: JSON) -> str:
    """A value as short, JSON-like text, without what may be a password."""
    text = _show(value, 3)
    return text if len(text) <= _VALUE_LIMIT else shorten(text, _VALUE_LIMIT)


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
