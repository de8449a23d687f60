"""Cutting a dump into chunks of modest size, even when it is one List of any length.

A run of a List's items becomes a List of its own, on the same lines, which the ordinary reader then parses. What is
left of the List is read too, so a dump that was cut short is an error.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Final, TextIO

from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, decode, split
from webhook.manifests.forms.pasted import unwrap

#: A smaller file is read whole.
WHOLE_BYTES: Final = 2**20
#: The longest text of one object. etcd stores objects of up to 1.5 MB.
MAX_CHARACTERS: Final = 32 * 2**20
_BATCH: Final = 2**18
_JSON_ITEMS: Final = re.compile(r'\s*\{(?P<head>[^\[]{0,4096}?)"items"\s*:\s*\[').match
_GAP: Final = re.compile(r"[\s,]*").match
_SEPARATOR: Final = re.compile(r"---[ \t]*(?:\n|\Z)").match
_TYPES: Final = re.compile(r'"(?:apiVersion|kind)"\s*:\s*"[^"\\]*"').findall
_scan: Final = json.JSONDecoder().raw_decode


def chunks_of(raw: io.RawIOBase, file: str) -> Iterator[Chunk]:
    """The chunks of a dump. `raw` reads a regular file from its start."""
    stream = io.BufferedReader(raw, max(WHOLE_BYTES, 4096))
    start = stream.peek()
    if len(start) < WHOLE_BYTES:
        yield from split(unwrap(decode(stream.read())), file)
        return
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "replace") as text:
        is_json = decode(start[:4096]).lstrip().startswith("{")
        yield from _JsonCutter(text, file).chunks() if is_json else _yaml_chunks(text, file)


def _too_large(file: str, line: int) -> InputError:
    return InputError(Problem(f"an object of more than {MAX_CHARACTERS >> 20} MiB", file=file, line=line))


def _yaml_chunks(text: TextIO, file: str) -> Iterator[Chunk]:
    """Cuts YAML between documents, and between the items of a List that is in block style."""
    document: list[str] = []
    items: list[str] = []
    document_line = 1
    items_line = size = 0
    #: How an item starts, inside a List's `items`; empty before the first, and None outside.
    dash: str | None = None

    def batch() -> Chunk:
        types = {
            line.partition(":")[0]: line.rstrip() for line in document if line.startswith(("apiVersion:", "kind:"))
        }
        body = "".join(items).removesuffix("\n")
        items.clear()
        return Chunk("\n".join(["items:", body, *({"kind": "kind: List"} | types).values(), ""]), file, items_line - 1)

    for number, line in enumerate(iter(lambda: text.readline(MAX_CHARACTERS), ""), 1):
        if (size := size + len(line)) >= MAX_CHARACTERS:
            raise _too_large(file, number)
        if dash is not None:
            if not dash and line.lstrip(" ").startswith("- "):
                dash = line[: line.index("- ") + 2]
            starts = bool(dash) and line.startswith(dash)
            if starts or line[0] in "#\n" or (dash and line[0] == " "):
                if starts and size > _BATCH and items:
                    yield batch()
                    size = len(line)
                items_line = items_line if items else number
                items.append(line)
                continue
            dash = None
            if items:
                yield batch()
        if line.startswith("---") and document:
            yield from _placed(document, file, document_line)
            document, document_line, size = [], number, 0
        elif line.rstrip() == "items:":
            dash = ""
        document.append(line)
    if items:
        yield batch()
    yield from _placed(document, file, document_line)


def _placed(lines: list[str], file: str, first: int) -> Iterator[Chunk]:
    """The chunks of `lines`, which start at line `first` of the file."""
    return (Chunk(chunk.text, file, chunk.line + first - 1) for chunk in split("".join(lines), file))


class _JsonCutter:
    """Cuts a stream of JSON values, in any layout, into chunks. A List is cut between its items."""

    def __init__(self, text: TextIO, file: str) -> None:
        self._text, self._file = text, file
        self._buffer = ""
        self._line = 1

    def chunks(self) -> Iterator[Chunk]:
        while self._skip(0) < len(self._buffer):
            self._take(self._skip(0))
            if len(self._buffer) < 8192:
                self._read()
            if separator := _SEPARATOR(self._buffer):
                self._take(separator.end())
                continue
            line = self._line
            opening = _JSON_ITEMS(self._buffer)
            if opening and opening["head"].count("{") == opening["head"].count("}"):
                head = self._take(opening.end())
                yield from self._items(_TYPES(opening["head"]))
                self._buffer = head + self._buffer
                self._line -= head.count("\n")
            yield Chunk(self._take(self._end_of_value(0)), self._file, line)

    def _items(self, types: list[str]) -> Iterator[Chunk]:
        # If the List's own `kind` is among `types`, it comes later and so overrides this one.
        head = ",".join(['{"kind":"List"', *types, '"items":['])
        end = 0
        while True:
            start = self._skip(end)
            done = self._buffer[start : start + 1] in ("]", "")
            if end and (done or end > _BATCH):
                line = self._line
                yield Chunk(f"{head}{self._take(end).removeprefix(',')}]}}", self._file, line)
                self._take(start - end)
                start = 0
            if done:
                return
            end = self._end_of_item(start)

    def _end_of_item(self, start: int) -> int:
        """In indented JSON the first closing brace at the item's own margin ends it, which is quick to find."""
        margin = self._buffer[max(start - 16, 0) : start].rpartition("\n")
        if margin[1] and not margin[2].strip() and self._buffer.startswith(f"{{\n{margin[2]}  ", start):
            closing = f"\n{margin[2]}}}"
            if (found := self._buffer.find(closing, start)) > 0:
                return found + len(closing)
        return self._end_of_value(start)

    def _end_of_value(self, start: int) -> int:
        while True:
            try:
                return _scan(self._buffer, start)[1]
            except RecursionError:
                raise InputError(Problem("nested too deeply", file=self._file, line=self._line)) from None
            except ValueError as error:
                position = getattr(error, "pos", start)
                cut_short = "Unterminated" in str(error) or position > len(self._buffer) - 16
                if len(self._buffer) - start > MAX_CHARACTERS:
                    raise _too_large(self._file, self._line) from None
                if not (cut_short and self._read()):
                    reason = "the file ends too early" if cut_short else getattr(error, "msg", error)
                    line = self._line + self._buffer.count("\n", 0, position)
                    raise InputError(Problem(f"invalid JSON: {reason}", file=self._file, line=line)) from None

    def _skip(self, at: int) -> int:
        """The position of the next character from `at` on that is no space or comma."""
        while (at := _GAP(self._buffer, at).end()) == len(self._buffer) < MAX_CHARACTERS and self._read():  # type: ignore[union-attr]
            pass
        return at

    def _read(self) -> bool:
        """Doubles the buffer, so that a large value is scanned only a few times. False at the end of the file."""
        more = self._text.read(max(_BATCH, len(self._buffer)))
        self._buffer += more
        return bool(more)

    def _take(self, end: int) -> str:
        taken, self._buffer = self._buffer[:end], self._buffer[end:]
        self._line += taken.count("\n")
        return taken
