"""The layout of a text that `read_by_line` can read. Only the parts that are asked for are worked out."""

from itertools import accumulate

from webhook.base.data import JSON, Object, children
from webhook.documents.by_line import LineNumbers
from webhook.documents.editing.layout.from_events import yaml_layout
from webhook.documents.editing.layout.nodes import Entry, Node


def line_layout(text: str, value: Object, numbers: LineNumbers) -> Node:
    return LineBlock(_Lines(text, numbers), value)


class _Lines:
    def __init__(self, text: str, numbers: LineNumbers) -> None:
        self.lines, self.numbers = text.split("\n"), numbers
        self._lengths = [0, *accumulate(map(len, self.lines))]

    def offset(self, number: int) -> int:
        return self._lengths[number] + number

    def is_block(self, value: JSON) -> bool:
        kind = type(value)
        return (kind is dict or kind is list) and (id(value), _last_key(value)) in self.numbers

    def start(self, holder: JSON, key: str | int) -> int:
        number = self.numbers[id(holder), key]
        line = self.lines[number]
        rest = line.lstrip(" ")
        if rest[0] == "-" and type(key) is str:
            rest = rest[1:].lstrip(" ")
        return self.offset(number) + len(line) - len(rest)

    def end(self, holder: JSON, key: str | int) -> int:
        """The end of a member's last line."""
        while self.is_block(holder[key]):
            holder = holder[key]
            key = _last_key(holder)
        number = self.numbers[id(holder), key]
        line = self.lines[number]
        return self.leaf(holder, key).end if "|" in line or ">" in line else self.offset(number + 1) - 1

    def leaf(self, holder: JSON, key: str | int) -> Node:
        """The node of a scalar, or of a value in brackets, from libyaml's reading of its lines alone."""
        first = self.numbers[id(holder), key]
        column = self.start(holder, key) - self.offset(first)
        end = first + 1
        while end < len(self.lines) - 1 and not self.lines[end][: column + 1].strip(" "):
            end += 1
        text = " " * column + "\n".join(self.lines[first:end])[column:] + "\n"
        return yaml_layout(text, self.offset(first))[0].entries()[0].node


def _last_key(holder: JSON) -> str | int:
    return next(reversed(holder), "") if type(holder) is dict else len(holder) - 1


class LineBlock(Node):
    """A map or list in block style. It has no merge or repeated key, and no anchor in it is used on another line."""

    def __init__(self, lines: _Lines, value: JSON) -> None:
        self.kind = "map" if type(value) is dict else "list"
        self._lines, self._value, self.members = lines, value, []

    def entry(self, key: str | int) -> Entry:
        return _LineEntry(self._lines, self._value, key)

    def entries(self) -> list[Entry]:
        if not self.members:
            self.members = [_LineEntry(self._lines, self._value, key) for key, _ in children(self._value)]
        return self.members

    @property
    def start(self) -> int:  # type: ignore[override]
        return self.entries()[0].start

    after_properties = body = start

    @property
    def end(self) -> int:  # type: ignore[override]
        return self.entries()[-1].end


class _LineEntry(Entry):
    _found: Node | None = None

    def __init__(self, lines: _Lines, holder: JSON, key: str | int) -> None:
        self._lines, self._holder, self.key = lines, holder, key

    @property
    def start(self) -> int:  # type: ignore[override]
        return self._lines.start(self._holder, self.key)

    @property
    def after(self) -> int:
        number = self._lines.numbers[id(self._holder), self.key]
        return self._lines.offset(number) + self._lines.lines[number].index("-" if type(self.key) is int else ":") + 1

    @property
    def node(self) -> Node:
        if self._found is None:
            lines, value = self._lines, self._holder[self.key]
            self._found = LineBlock(lines, value) if lines.is_block(value) else lines.leaf(self._holder, self.key)
        return self._found

    @property
    def end(self) -> int:
        return self._lines.end(self._holder, self.key)
