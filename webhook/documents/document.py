"""A value, and the way back from any field of it to the text."""

from __future__ import annotations

from typing import Any, Self

from webhook.base.data import JSON, Path, dig, format_path
from webhook.base.errors import Problem
from webhook.documents.by_line import LineFinder
from webhook.documents.from_yaml import parse_yaml
from webhook.documents.source import SourceText, Span


class Document:
    """One YAML or JSON document of a file. Positions are looked up only when a line or a problem is asked for."""

    __slots__ = ("_finder", "_place", "_source", "file", "value")

    def __init__(
        self, value: JSON, file: str, source: SourceText | None = None, place: Span | None = None, by_line: bool = False
    ) -> None:
        self._finder: LineFinder | bool = by_line
        self.value = value
        self.file = file
        self._source = source
        self._place = place

    @classmethod
    def of(cls, value: JSON, file: str) -> Self:
        """A value that came from no text. Its problems name the field instead of a line."""
        return cls(value, file)

    def items(self) -> list[Document]:
        """The items of a List, as `kubectl get -o yaml` prints one, or else the document alone."""
        items = dig(self.value, ("items",))
        if type(items) is not list:
            return [self]
        return [self.part(("items", index), item) for index, item in enumerate(items)]

    def part(self, path: Path, value: JSON) -> Document:
        """`value`, which stands at `path`, as a document whose lines and carets point into this one."""
        return _Part(value, self, path)

    @property
    def line(self) -> int:
        """The line on which the value starts; 0 without text."""
        return self._source.line_at(self._place[1]) if self._source and self._place else 0

    @property
    def text(self) -> str:
        """The text around the value, comments included."""
        return self._source.text if self._source else ""

    def line_of(self, path: Path) -> int:
        """The line of a field, or of its deepest ancestor that is written."""
        if self._source is None:
            return 0
        if self._finder is False:
            return self._source.line_at(self._find(self._source, path)[0][0])
        if self._finder is True:
            self._finder = LineFinder(self._source.text)
        number = self._finder.find(path)
        return self.line if number is None else self._source.first_line + number

    def problem(
        self, path: Path, message: str, help: str = "", *, key: bool = False, offset: int | None = None, width: int = 1
    ) -> Problem:
        """A problem with the caret on the value at `path`, on its key, or on a character of a string."""
        source = self._source
        if source is None:
            return Problem(f"{format_path(path)}: {message}" if path else message, help, self.file)
        (key_start, start, end, members), exact = self._find(source, path)
        if key or not exact or members is not None or start == end:
            # A map or list starts on the line below its key, where a caret would seem to blame its first member.
            named = exact and path and type(path[-1]) is str
            return source.problem(key_start, message, help, len(str(path[-1])) if named and width == 1 else width)
        value = dig(self.value, path)
        if offset is not None and type(value) is str and source.text[start] != "*":
            return source.problem(source.character(start, end, value, offset), message, help, width)
        return source.problem(start, message, help, end - start if width == 1 else width)

    def _find(self, source: SourceText, path: Path) -> tuple[Span, bool]:
        """The deepest place on the way to `path`, and whether it is the end of the way."""
        place = self._place
        assert place is not None
        if place[3] is None and type(self.value) in (dict, list):
            # Nobody had asked for positions when the text was read.
            self._place = place = next(again for _, again in parse_yaml(source, False, True) if again[1] == place[1])
        for step in path:
            members = place[3]() if callable(place[3]) else place[3]
            if members is None or step not in members:
                return place, False
            place = members[step]
        return place, True


class _Part(Document):
    __slots__ = ("_path", "_whole")

    def __init__(self, value: JSON, whole: Document, path: Path) -> None:
        super().__init__(value, whole.file, whole._source)
        self._whole, self._path = whole, path

    @property
    def line(self) -> int:
        return self.line_of(())

    def line_of(self, path: Path) -> int:
        return self._whole.line_of((*self._path, *path))

    def problem(self, path: Path, message: str, help: str = "", **caret: Any) -> Problem:
        return self._whole.problem((*self._path, *path), message, help, **caret)
