"""The errors of a Kyverno policy: an unsupported feature at load, and faults while a rule runs."""

from typing import Final

from webhook.documents.place import Place
from webhook.engine.lookups import CallFailed
from webhook.expr.errors import DATA_ERRORS, EvaluationError


class Unsupported(Exception):
    """A feature that is valid for Kyverno, and that Admit does not run."""

    def __init__(self, place: Place, feature: str) -> None:
        super().__init__(feature)
        self.place, self.feature = place, feature


class MissingKey(EvaluationError):
    def __init__(self, key: str) -> None:
        super().__init__(f'Unknown key "{key}" in path')


class Unavailable(EvaluationError):
    """Data that a rule asked for could not be had. Unlike other faults, a `foreach` never passes it over."""


#: What evaluating a rule's expressions may raise, and gives the result `error`.
FAULTS: Final = (*DATA_ERRORS, CallFailed)
