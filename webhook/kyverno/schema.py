"""A part of a document as its typed model, with mistakes placed in the whole."""

from typing import Any, TypeVar

from webhook.base.data import JSON, Path
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.documents.convert import convert

_T = TypeVar("_T")


class _Part(Document):
    __slots__ = ("_at", "_whole")

    def __init__(self, value: JSON, whole: Document, at: Path) -> None:
        super().__init__(value, whole.file)
        self._whole, self._at = whole, at

    def problem(self, path: Path, message: str, help: str = "", **where: Any) -> Problem:
        return self._whole.problem((*self._at, *path), message, help, **where)


def convert_part(value: JSON, model: type[_T], document: Document, at: Path = ()) -> _T:
    """`value` stands at `at` in `document`. Raises `InputError`."""
    return convert(_Part(value, document, at), model)
