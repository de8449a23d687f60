"""Maps cuts in a file's decoded text to its bytes, whose encoding, byte order marks and line ends all stay."""

import codecs
import re
from bisect import bisect_right
from itertools import accumulate

from msgspec import Struct

from webhook.documents.editing.cuts import Cut, joined
from webhook.documents.reader import Chunk

_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+").findall
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_BAD_BYTE = re.compile("[\udc80-\udcff]").search


class Replacement(Struct, frozen=True):
    """A part of a file, and the text that takes its place. The text has the file's line ends."""

    #: Counted from 1, in characters, without a byte order mark. The end is the first character that stays.
    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    #: The same part in bytes.
    offset: int
    length: int


class EncodedText:
    """A file's bytes, as text from which they can be made again."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._encoding = _WIDE.get(data[:2], "utf-8")
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        whole = len(data) - (self._encoding != "utf-8" and len(data) % 2)
        self._text = text = data[:whole].decode(self._encoding, self._errors)
        #: Text in which a position needs no translating, as most is.
        self._is_simple = text.isascii() and "\r" not in text
        self._has_bad_bytes = self._encoding == "utf-8" and not text.isascii() and bool(_BAD_BYTE(text))
        self._lines: list[str] = [] if self._is_simple else _LINES(text)
        self._starts = [0, *accumulate(map(len, self._lines))]

    def placed(self, chunk: Chunk, offset: int, cuts: list[Cut]) -> list[Cut]:
        """Cuts in a chunk, which are in order and apart, as cuts in the file. In decoded text it starts at `offset`."""
        if self._is_simple:
            placed = [(offset + start, offset + end, text) for start, end, text in cuts]
        else:
            placed, starts = [], [0, *accumulate(len(line) + 1 for line in chunk.text.split("\n"))]
            for start, end, text in cuts:
                first, last = bisect_right(starts, start) - 1, bisect_right(starts, end) - 1
                # New lines end as the line that they are put in does, or between lines as the one above.
                ending = self._ending(chunk.line - 1 + first - (end == starts[first]))
                at, to = self._index(chunk, first, start - starts[first]), self._index(chunk, last, end - starts[last])
                placed.append((at, to, text.replace("\n", ending)))
        if placed and placed[-1][1] > len(self._text):
            return joined([*placed[:-1], self._without_final_break(*placed[-1])])
        return placed

    def _index(self, chunk: Chunk, number: int, column: int) -> int:
        """The index in the file of a column in one of a chunk's lines."""
        row = chunk.line - 1 + number
        if row >= len(self._lines):
            return len(self._text) + (not self._text.endswith(("\n", "\r")))
        line = self._lines[row]
        if not number:
            column += line[:2].count("\ufeff") if line[0] == "\ufeff" else 0
        if self._has_bad_bytes and not line.isascii():
            # The reader has one character for all the bytes of a sequence that is cut short.
            def width(count: int) -> int:
                return len(self._encode(line[:count]).decode(errors="replace"))

            column = bisect_right(range(len(line) + 1), column, key=width) - 1
        return self._starts[row] + column

    def _ending(self, row: int) -> str:
        """The line end of a line, or for a last line without one, of the line above."""
        for line in reversed(self._lines[max(0, row - 1) : max(0, row) + 1]):
            if line[-1] in "\r\n":
                return "\r\n" if line.endswith("\r\n") else line[-1]
        return "\n"

    def _without_final_break(self, start: int, end: int, text: str) -> Cut:
        """A cut that takes in the line break which the reader adds to a file that has none at its end."""
        size = len(self._text)
        if start > size:
            text = self._ending(len(self._lines) - 1) + text
        elif not text:
            start = len(self._text[:start].removesuffix("\n").removesuffix("\r"))
        return min(start, size), size, text.removesuffix("\n").removesuffix("\r")

    def after(self, cuts: list[Cut]) -> bytes:
        pieces, at = [], 0
        for start, end, text in cuts:
            pieces += [self._text[at:start], text]
            at = end
        odd_byte = self._data[-1:] if self._encoding != "utf-8" and len(self._data) % 2 else b""
        return self._encode("".join(pieces) + self._text[at:]) + odd_byte

    def replacements(self, cuts: list[Cut]) -> list[Replacement]:
        starts = [int(self._text.startswith("\ufeff")), *(m.end() for m in re.finditer("\r\n?|\n", self._text))]

        def position(index: int) -> tuple[int, int]:
            line = bisect_right(starts, index)
            return line, index - starts[line - 1] + 1

        found, at, offset = [], 0, 0
        for start, end, text in cuts:
            offset += len(self._encode(self._text[at:start]))
            length = len(self._encode(self._text[start:end]))
            found.append(Replacement(*position(start), *position(end), text, offset, length))
            at = start
        return found

    def _encode(self, text: str) -> bytes:
        return text.encode(self._encoding, self._errors)
