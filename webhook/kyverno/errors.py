"""What goes wrong with a Kyverno policy: at load, with a path into its document, and on a request."""

from typing import Final

from webhook.base.data import Path
from webhook.engine.lookups import CallFailed
from webhook.expr.errors import EvaluationError


class Invalid(Exception):
    """A mistake in a policy."""

    def __init__(self, path: Path, message: str, help: str = "") -> None:
        super().__init__(message)
        self.path, self.message, self.help = path, message, help


class Unsupported(Invalid):
    """Valid for Kyverno, and outside what Admit runs. The message is the name of the feature."""


class MissingKey(EvaluationError):
    def __init__(self, key: str) -> None:
        super().__init__(f'Unknown key "{key}" in path')


class Unavailable(EvaluationError):
    """Data that a rule asked for could not be had. Unlike other faults, a `foreach` never passes it over."""


#: What evaluating a rule's expressions may raise, and gives the result `error`.
FAULTS: Final = (EvaluationError, ValueError, ArithmeticError, CallFailed)
