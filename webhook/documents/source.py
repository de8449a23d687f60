"""The text that a document came from, and positions in it."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import TypeAlias

from webhook.base.errors import InputError, Problem
from webhook.documents.limits import TOO_DEEP, LimitError

#: Where a member's key starts, where its value starts and ends, and its own members (or how to find them).
Span: TypeAlias = tuple[int, int, int, "Spans | Callable[[], Spans] | None"]
Spans: TypeAlias = dict[str | int, Span]

_SECRET = re.compile(r"""kind["']?\s*:\s*["']?Secret|\bstringData\b""").search
_LONGEST_SHOWN = 400


class SourceText:
    """The text of one chunk of a file. Its problems quote no line if it may hold a Secret."""

    __slots__ = ("_breaks", "_secret", "file", "first_line", "text")

    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        self.text = text
        self.file = file
        self.first_line = first_line
        self._breaks: list[int] | None = None
        self._secret: bool | None = None

    def drop(self, index: int) -> None:
        """Take one character, not a line break, out of the text."""
        self.text = self.text[:index] + self.text[index + 1 :]
        self._breaks = None

    def line_at(self, index: int) -> int:
        if index < 4096:
            return self.first_line + self.text.count("\n", 0, index)
        return self.first_line + bisect_left(self._line_ends(), index)

    def _line_ends(self) -> list[int]:
        if self._breaks is None:
            self._breaks = [*(match.start() for match in re.finditer("\n", self.text)), len(self.text)]
        return self._breaks

    def problem(self, index: int, message: str, help: str = "", width: int = 1) -> Problem:
        text = self.text
        index = max(0, min(index, len(text) - 1))
        ends = self._line_ends()
        row = bisect_left(ends, index)
        start, end = ends[row - 1] + 1 if row else 0, ends[row]
        if self._secret is None:
            self._secret = bool(_SECRET(text))
        shown = "" if self._secret or end - start > _LONGEST_SHOWN else text[start:end]
        return Problem(message, help, self.file, self.first_line + row, index - start + 1, width, shown)

    def error(self, index: int, message: str, help: str = "", width: int = 1) -> InputError:
        return InputError(self.problem(index, message, help, width))

    def too_deep(self, index: int, width: int = 1) -> LimitError:
        return LimitError(self.problem(index, TOO_DEEP, width=width))

    def duplicate(self, key: str, index: int, first: int) -> InputError:
        help = f"it is also on line {self.line_at(first)}; keep one of the two"
        return self.error(index, f'duplicate key "{key}"', help, len(key))

    def character(self, start: int, end: int, value: str, offset: int) -> int:
        """The index in the text of `value[offset]`, for a scalar of any style that spans `start` to `end`."""
        text = self.text
        at = re.compile(_PROPERTIES).match(text, start).end()  # type: ignore[union-attr]
        style = text[at : at + 1]
        if style in ("|", ">"):
            at = text.find("\n", at) + 1
        elif style in ("'", '"'):
            at += 1
        # Folding and indentation only ever change white space, so the other characters pair up in order.
        wanted = sum(not char.isspace() for char in value[:offset])
        on_character = offset < len(value) and not value[offset].isspace()
        unit = re.compile(_UNIT.get(style, "."), re.DOTALL).match
        while at < end:
            written = unit(text, at)[0]  # type: ignore[index]
            if not _is_space(written):
                if not wanted:
                    break
                wanted -= 1
            elif not wanted and not on_character:
                break
            at += len(written)
        return at


# These are compiled on first use, which only a mistake brings about.
_PROPERTIES = r"(?:[&!]\S*\s+)*"
_UNIT = {'"': r"(?is:\\ud[89ab]..\\u....)|\\(?:x..|u....|U........|.)|.", "'": r"''|."}


def _is_space(written: str) -> bool:
    """Whether a character, or the escape that stands for one, is white space."""
    if len(written) == 1:
        return written.isspace()
    if len(written) == 2:
        return written[1] in "ntrvfNLP_ \t\n"
    return len(written) <= 10 and chr(int(written[2:], 16)).isspace()
