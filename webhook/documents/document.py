"""A parsed document, which can tell the line and column of any of its fields."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from webhook.base.data import JSON, Path, dig, format_path
from webhook.base.errors import Problem
from webhook.documents.by_line import Numbered, read_numbered
from webhook.documents.source import SourceText, Span


class Location(Struct, frozen=True):
    """The line to edit in order to change a field."""

    file: str
    #: 0 when not known.
    line: int = 0
    #: If the field is, or would be, in plain YAML there: that document, and the field's path in it.
    document: Document | None = None
    path: Path = ()
    #: For a chart's template: where the value that it prints is set.
    values: Location | None = None


class Document:
    """One YAML or JSON document of a file. Positions are looked up only when a line or a problem is asked for.

    Without a `source`, its problems name the field instead of a line.
    """

    __slots__ = ("_by_line", "_numbered", "_source", "_span", "file", "value")

    def __init__(
        self, value: JSON, file: str, source: SourceText | None = None, span: Span | None = None, by_line: bool = False
    ) -> None:
        self.value, self.file = value, file
        self._source, self._span = source, span
        #: `read_by_line` read it, and so can find its lines faster than libyaml.
        self._by_line = by_line
        self._numbered: Numbered | None = None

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
        return self._source.line_at(self._span[1]) if self._source and self._span else 0

    @property
    def text(self) -> str:
        """The text around the value, comments included."""
        return self._source.text if self._source else ""

    def written_at(self) -> tuple[SourceText, int, Path] | None:
        """The text that it was read from, where in it the whole document starts, and the path from there to this."""
        return (self._source, self._span[1], ()) if self._source and self._span else None

    def line_of(self, path: Path) -> int:
        """The line of a field, or of its deepest ancestor that is written."""
        if self._source is None:
            return 0
        if not self._by_line:
            return self._source.line_at(self._find(self._source, path)[0][0])
        self._numbered = self._numbered or read_numbered(self._source.text)
        number = self._numbered.find(path)
        return self.line if number is None else self._source.first_line + number

    def locate(self, path: Path) -> Location:
        """Where a field is set. For an object that was rendered, that may be another file than `file`."""
        return Location(self.file, self.line_of(path), self if self._source else None, path)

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
        """The span of the value at `path` or else of its deepest ancestor, and whether it is the value's own."""
        span = self._span
        assert span is not None
        if span[3] is None and type(self.value) in (dict, list):
            from webhook.documents.from_yaml import parse_yaml  # As in reader.py.

            # The text was read without positions, so read it again with them.
            found = parse_yaml(source, strict=False, positions=True)
            self._span = span = next(again for _, again in found if again[1] == span[1])
        for step in path:
            members = span[3]() if callable(span[3]) else span[3]
            if members is None or step not in members:
                return span, False
            span = members[step]
        return span, True


class _Part(Document):
    __slots__ = ("_path", "_whole")

    def __init__(self, value: JSON, whole: Document, path: Path) -> None:
        super().__init__(value, whole.file, whole._source)
        self._whole, self._path = whole, path

    @property
    def line(self) -> int:
        return self.line_of(())

    def written_at(self) -> tuple[SourceText, int, Path] | None:
        whole = self._whole.written_at()
        return whole and (whole[0], whole[1], (*whole[2], *self._path))

    def line_of(self, path: Path) -> int:
        return self._whole.line_of((*self._path, *path))

    def locate(self, path: Path) -> Location:
        return self._whole.locate((*self._path, *path))

    def problem(self, path: Path, message: str, help: str = "", **caret: Any) -> Problem:
        return self._whole.problem((*self._path, *path), message, help, **caret)
