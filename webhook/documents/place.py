"""Where in its file a part of a policy stands."""

from __future__ import annotations

from msgspec import Struct

from webhook.base.data import Path
from webhook.base.errors import InputError, Problem
from webhook.documents import Document


class Place(Struct, frozen=True):
    document: Document
    path: Path = ()

    def at(self, *steps: str | int) -> Place:
        return Place(self.document, (*self.path, *steps))

    def problem(self, message: str, help: str = "", *, key: bool = False) -> Problem:
        return self.document.problem(self.path, message, help, key=key)

    def error(self, message: str, help: str = "", *, key: bool = False) -> InputError:
        return InputError(self.problem(message, help, key=key))
