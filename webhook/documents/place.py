"""A path in a document: how every loader reports a problem with a line and a caret."""

from __future__ import annotations

from typing import TypeVar

from msgspec import Struct

from webhook.base.data import JSON, Path
from webhook.base.errors import InputError, Problem
from webhook.documents.convert import convert
from webhook.documents.document import Document, Location

_T = TypeVar("_T")


class Place(Struct, frozen=True):
    """Loaders pass one down beside each value. It costs nothing more until a problem is reported at it."""

    document: Document
    path: Path = ()

    def at(self, *steps: str | int) -> Place:
        return Place(self.document, (*self.path, *steps))

    def locate(self) -> Location:
        return self.document.locate(self.path)

    def problem(self, message: str, help: str = "", *, key: bool = False) -> Problem:
        """A problem with the caret on the value here, or with `key` on its key."""
        return self.document.problem(self.path, message, help, key=key)

    def error(self, message: str, help: str = "", *, key: bool = False) -> InputError:
        return InputError(self.problem(message, help, key=key))

    def convert(self, value: JSON, model: type[_T]) -> _T:
        """Convert the value that stands here, or a cleaned copy of it, to a model. Raises `InputError`."""
        return convert(self.document.part(self.path, value), model)
