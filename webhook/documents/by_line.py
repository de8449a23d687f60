"""A short cut for manifests in plain block style, several times as fast as going through libyaml's events.

Manifests repeat the same lines, so each distinct line is read once, and documents are put together from their
indentation. Whatever cannot be read a line at a time (anchors, tags, values that span lines, any mistake) gives None,
and the whole document then goes to libyaml, which stays the authority: tests compare the two.
"""

import re
from collections.abc import Callable
from typing import Any, Final, TypeAlias

import msgspec

from webhook.base.data import JSON, Object, Path
from webhook.base.errors import InputError
from webhook.base.memo import BoundedCache
from webhook.documents.from_yaml import parse_yaml
from webhook.documents.limits import MAX_DEPTH, depth_of
from webhook.documents.scalars import as_key, as_value, resolve
from webhook.documents.source import SourceText

#: A parsed line: the column of its "- " or -1, the column of what follows, its key if any, and its value. A list
#: or map, which each document needs its own copy of, is held as JSON in bytes.
_Line: TypeAlias = tuple[int, int, str | None, Any]
#: The number of the line of each member, by the id of its list or map and its key.
LineNumbers: TypeAlias = dict[tuple[int, str | int], int]

_NESTED: Final = object()
_BLOCK_TEXT: Final = object()
_BLANK: Final[_Line] = (-1, -1, None, None)
_PARTS = re.compile(r"( *)(- +)?(?:(\w[\w./-]{0,250}):(?: +|$))?(.*?) *", re.ASCII).fullmatch
_ONE_WORD = re.compile(r"(?:-?-?\w|/)[\w./:@=+,-]*(?<!:)", re.ASCII).fullmatch
_BREAKS = re.compile("[\x85\u2028\u2029]").search
_LONGEST: Final = 1000
_known: Final[BoundedCache[str, _Line]] = BoundedCache(50_000)


class _NotPlain(Exception):
    """The text cannot be read a line at a time."""


def read_by_line(text: str, numbers: LineNumbers | None = None) -> Object | None:
    try:
        return _assemble(text.split("\n"), numbers) or None
    except (_NotPlain, InputError, ValueError):
        return None


def number_lines(text: str) -> Callable[[Path], int | None]:
    """For a text that `read_by_line` can read, what finds the line (from 0) of a field or of its deepest ancestor."""
    numbers: LineNumbers = {}
    root = read_by_line(text, numbers)

    def find(path: Path) -> int | None:
        value: JSON = root
        number = None
        for step in path:
            if (id(value), step) not in numbers:
                break
            number, value = numbers[id(value), step], value[step]
        return number

    return find


def _assemble(lines: list[str], numbers: LineNumbers | None) -> Object:
    known = _known.get
    root: Object = {}
    # The list or map being filled, with the column of its members, and those around it.
    holder: Any = root
    column = 0
    outer: list[tuple[Any, int]] = []
    waiting = None
    resume = 0
    for number, line in enumerate(lines):
        if number < resume:
            continue
        dash, start, key, value = known(line) or _known.keep(line, _read_line(line))
        if start < 0:
            continue
        if waiting is not None:
            if dash >= column or (dash < 0 and start > column):
                outer.append((holder, column))
                if len(outer) > MAX_DEPTH // 4:
                    raise _NotPlain
                holder[waiting] = holder = [] if dash >= 0 else {}
                column = dash if dash >= 0 else start
            waiting = None
        if dash >= 0:
            while column > dash:
                holder, column = outer.pop()
            if column != dash or type(holder) is not list:
                raise _NotPlain
            if numbers is not None:
                numbers[id(holder), len(holder)] = number
            if key is not None:
                outer.append((holder, column))
                holder.append(holder := {})
                column = start
        elif start != column or type(holder) is list:
            # A list may stand in the same column as its key.
            while column > start or (column == start and type(holder) is list):
                holder, column = outer.pop()
            if column != start:
                raise _NotPlain
        if type(value) is not str:
            if value is _NESTED:
                waiting, value = key, None
            elif type(value) is bytes:
                value = msgspec.json.decode(value)
            elif value is _BLOCK_TEXT:
                value, resume = _block_text(lines, number, column, key)
        if key is None:
            holder.append(value)
        else:
            # A repeated key frees a value whose id could come again.
            if key in holder:
                raise _NotPlain
            holder[key] = value
            if numbers is not None:
                numbers[id(holder), key] = number
    return root


def _read_line(line: str) -> _Line:
    head, _, word = line.partition(": ")
    if len(line) <= _LONGEST and _ONE_WORD(word):
        # Most new lines are a known key with a new word after it.
        dash, start, key, value = _known.get(head + ":") or _known.keep(head + ":", _take_apart(head + ":"))
        if value is _NESTED and "#" not in head:
            return dash, start, key, as_value(resolve(word))
    return _take_apart(line)


def _take_apart(line: str) -> _Line:
    parts = _PARTS(line) if len(line) <= _LONGEST and line.isprintable() else None
    if parts is None:
        raise _NotPlain
    indent, dash, key, text = parts.groups()
    value: Any
    if not text or text[0] == "#":
        if dash and not key:
            raise _NotPlain
        value = _NESTED
    elif not (key or dash) or text[0] in "&!":
        raise _NotPlain
    elif _ONE_WORD(text):
        value = as_value(resolve(text))
    elif text[0] in "|>":
        value = _BLOCK_TEXT
    else:
        value = _by_libyaml(f"key: {text}\n")["key"]
        if type(value) in (dict, list):
            if depth_of(value) > MAX_DEPTH // 4:
                raise _NotPlain
            value = msgspec.json.encode(value)
    start = len(indent) + len(dash or "")
    return (len(indent) if dash else -1, start, key and as_key(resolve(key)), value) if key or dash else _BLANK


def _block_text(lines: list[str], first: int, column: int, key: str | None) -> tuple[JSON, int]:
    """The value of a `|` or `>` scalar, and the number of the line after it."""
    end = first + 1
    while end < len(lines) and not lines[end][: column + 1].strip(" "):
        end += 1
    text = "\n".join(lines[first:end]) + ("\n" if end < len(lines) else "")
    if _BREAKS(text):
        raise _NotPlain
    value = _by_libyaml(text)
    value = value[0] if type(value) is list and len(value) == 1 else value
    if key is None and type(value) is str:
        return value, end
    if type(value) is dict and list(value) == [key]:
        return value[key], end
    raise _NotPlain


def _by_libyaml(text: str) -> JSON:
    return parse_yaml(SourceText(text, ""), unique_keys=False, positions=False)[0][0]
