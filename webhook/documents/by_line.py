"""A short cut for manifests in plain block style, several times as fast as going through libyaml's events.

Manifests repeat the same lines, so each distinct line is read once, and documents are put together from their
indentation. Whatever cannot be read a line at a time (anchors, tags, repeated keys, most values that span lines, any
mistake) gives None, and the whole document then goes to libyaml, which stays the authority: tests compare the two.
"""

import re
from functools import partial
from operator import length_hint
from typing import Any, Final, Literal, TypeAlias
from weakref import WeakValueDictionary

import msgspec

from webhook.base.data import JSON, Object, Path
from webhook.base.errors import InputError
from webhook.base.memo import memoize
from webhook.documents.limits import MAX_DEPTH, depth_of
from webhook.documents.scalars import as_key, as_value, resolve
from webhook.documents.simple_values import BLOCK_HEADERS, NotSimple, is_plain, read_block, read_simple
from webhook.documents.source import SourceText

#: A value that is more than a scalar: one on the lines below, or a list or map, held as JSON for each document to copy.
_Sort: TypeAlias = Literal["nested", "block text", "json"] | None
#: A parsed line. Its *level* tells which list or map it belongs to: twice its column, plus one for a "- ", since a list
#: may stand in the same column as its key. Then come the level of the map that a "- " starts or else 0, its key if any,
#: its value, and what sort of value that is.
_Line: TypeAlias = tuple[int, int, str | None, Any, _Sort]
#: The number of the line of each member, by the id of its list or map and its key.
LineNumbers: TypeAlias = dict[tuple[int, str | int], int]

_BLANK: Final[_Line] = (-1, 0, None, None, None)
_HEAD = re.compile(r"( *)(- +)?(?:(\w[\w./-]{0,250}):(?: |$))?", re.ASCII).match


def read_by_line(text: str, numbers: LineNumbers | None = None) -> Object | None:
    try:
        return _assemble(text.split("\n"), numbers) or None
    except (NotSimple, InputError, ValueError):
        return None


class Numbered:
    """What `read_by_line` makes of a text, which must not be changed, and the lines of its members."""

    def __init__(self, text: str) -> None:
        self.numbers: LineNumbers = {}
        self.value = read_by_line(text, self.numbers)

    def find(self, path: Path) -> int | None:
        """The line (from 0) of a field, or of its deepest ancestor."""
        value: JSON = self.value
        number = None
        for step in path:
            if (id(value), step) not in self.numbers:
                break
            number, value = self.numbers[id(value), step], value[step]
        return number


_in_use: Final = WeakValueDictionary[str, Numbered]()


def read_numbered(text: str) -> Numbered:
    """The editor shares this with the document whose findings needed lines, for as long as that lives."""
    return _in_use.get(text) or _in_use.setdefault(text, Numbered(text))


def _assemble(lines: list[str], numbers: LineNumbers | None) -> Object:
    root: Object = {}
    # The list or map being filled, with the level of its members, and those around it.
    holder: Any = root
    current = 0
    outer: list[tuple[Any, int]] = []
    # The key of the line before, if its value may follow on this one.
    waiting = None
    key: Any
    rest = iter(lines)
    for level, inner, key, value, sort in map(_read_line, rest):
        if level != current:
            if level > current:
                if waiting is None:
                    raise NotSimple
                outer.append((holder, current))
                holder[waiting] = holder = [] if level & 1 else {}
                current = level
            elif level < 0:
                continue
            else:
                while current > level:
                    holder, current = outer.pop()
                if current != level:
                    raise NotSimple
        if numbers is not None:
            number = len(lines) - length_hint(rest) - 1
            numbers[id(holder), len(holder) if level & 1 else key] = number
        if inner:
            outer.append((holder, current))
            holder.append(holder := {})
            current = inner
            if numbers is not None:
                numbers[id(holder), key] = number
        waiting = None
        if sort is not None:
            if sort == "nested":
                waiting = key
            elif sort == "json":
                value = msgspec.json.decode(value)
            else:
                value, taken = read_block(value, lines, len(lines) - length_hint(rest), current // 2)
                for _ in range(taken):
                    next(rest)
        if key is None:
            holder.append(value)
        elif key in holder:  # A repeated key frees a value whose id could come again.
            raise NotSimple
        else:
            holder[key] = value
    return root


@partial(memoize, size=50_000)
def _read_line(line: str) -> _Line:
    if not line.isprintable():
        raise NotSimple
    head, colon, _ = line.partition(": ")
    level, inner, key, end = _read_head(head + colon)
    text = line[end:].strip(" ")
    if not text or text[0] == "#":
        if key is not None:
            return level, inner, key, None, "nested"
        if not level & 1:
            return _BLANK
    elif key is not None or level & 1:
        if is_plain(text):
            return level, inner, key, as_value(resolve(text)), None
        return level, inner, key, *_read_value(text)
    raise NotSimple


@partial(memoize, size=10_000)
def _read_head(head: str) -> tuple[int, int, str | None, int]:
    """The first three parts of a `_Line`, and where they end. Most new lines are a known key with a new value."""
    match = _HEAD(head)
    assert match
    indent, dash, key = match.groups("")
    level, start = 2 * len(indent) + bool(dash), len(indent + dash)
    if not key:
        return level, 0, None, start
    # Each list or map around a key takes a column, so this limits the depth.
    if start > MAX_DEPTH // 2:
        raise NotSimple
    return level, 2 * start if dash else 0, as_key(resolve(key)), match.end()


def _read_value(text: str) -> tuple[Any, _Sort]:
    """The last two parts of a `_Line` whose value is no plain scalar."""
    if text in BLOCK_HEADERS:
        return text, "block text"
    try:
        value = read_simple(text)
    except NotSimple:
        if text[0] in "&!|>":
            raise
        from webhook.documents.from_yaml import parse_yaml  # As in reader.py.

        value = parse_yaml(SourceText(f"key: {text}\n", ""), strict=True, positions=False)[0][0]["key"]
        if depth_of(value) > MAX_DEPTH // 4:
            raise NotSimple from None
    return (msgspec.json.encode(value), "json") if type(value) in (dict, list) else (value, None)
