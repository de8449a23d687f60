"""A document whose fields are written elsewhere."""

from collections.abc import Callable
from typing import Any, TypeAlias

from webhook.base.data import JSON, Path, format_path
from webhook.base.errors import Problem
from webhook.documents import Document, Location
from webhook.documents.place import Place

Locate: TypeAlias = Callable[[Path], Location]


class Traced(Document):
    """A value with no text of its own. Its lines and problems are wherever `locate` says."""

    __slots__ = ("_locate",)

    def __init__(self, value: JSON, file: str, locate: Locate) -> None:
        super().__init__(value, file)
        self._locate = locate

    @property
    def line(self) -> int:
        return self.line_of(())

    def line_of(self, path: Path) -> int:
        return self._locate(path).line

    def locate(self, path: Path) -> Location:
        return self._locate(path)

    def problem(self, path: Path, message: str, help: str = "", **caret: Any) -> Problem:
        at = self._locate(path)
        if at.document is None:
            field = format_path(path)
            return Problem(message if message.startswith(field) else f"{field}: {message}", help, at.file, at.line)
        problem = at.document.problem(at.path, message, help, **caret)
        # A patch does not always say that it is for a Secret.
        is_secret = type(self.value) is dict and self.value.get("kind") == "Secret"
        return problem.unquoted() if is_secret else problem


def pinned(where: Place | Location) -> Place:
    """A place that, with everything below it, is one line: a setting that decides a field without being that field."""

    def locate(path: Path) -> Location:
        at = where.locate() if isinstance(where, Place) else where
        return Location(at.file, at.line, values=at.values)

    return Place(Traced(None, "", locate))
