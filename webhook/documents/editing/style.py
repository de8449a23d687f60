"""Words new values in the manner of the text around them."""

import json
import re
from functools import cached_property

from msgspec import Struct, structs

from webhook.base.data import JSON, children
from webhook.base.memo import memoize
from webhook.documents.scalars import resolve
from webhook.documents.to_yaml import dump_yaml

_WORD = re.compile(r"[A-Za-z/][\w./:@+-]*(?<!:)", re.ASCII).fullmatch
_FLOW_SIGN = re.compile(r"[,\[\]{}?:]").search
#: A key with its value below it: what stands before the key, the indentation of the value, and its dash if it has one.
_NESTING = re.compile(r"\n( *+(?:- +)*+)[^\s#][^:\n]*+:(?: +&\S+)?(?: +#.*| *)(?=(?:\n *(?:#.*)?)*\n( *+)(- +|(?!#)))")
_dumps_plain = memoize(lambda text: dump_yaml(text) == text + "\n", 5_000)


class Verbatim(str):
    """YAML that is written as it is: an alias, or the merge key."""

    __slots__ = ()


class Brackets(Struct, frozen=True):
    """How the members of a map or list in brackets are set out."""

    #: What stands before each, if each has its own line, and what a level of nesting adds to that.
    indent: str | None = None
    step: str = "  "
    comma: str = ", "
    colon: str = ": "
    #: What stands between a map's braces and its members, on one line.
    padding: str = ""
    #: Every key and string is in double quotes.
    quoted: bool = False
    #: As in KYAML: the strings but not the keys are in double quotes, and a comma follows the last member's line.
    quoted_values: bool = False
    final_comma: str = ""


class Style:
    """The habits of a chunk. Where it shows none, those of its file count, and else those of kubectl."""

    def __init__(self, text: str, file: "Style | None" = None) -> None:
        self._text, self._file = "\n" + text, file
        self._steps: dict[bool, tuple[int, int]] = {}

    @cached_property
    def _quote(self) -> str:
        single, double = (self._text.count(f": {mark}") + self._text.count(f"- {mark}") for mark in "'\"")
        return "'" if single > double else self._file._quote if self._file and not double else '"'

    def step(self, of_list: bool) -> tuple[int, int]:
        """How far a list or map is indented below its key, and for a list the width of a dash with its spaces."""
        if of_list not in self._steps:
            found: list[tuple[int, int]] = []
            for match in _NESTING.finditer(self._text):
                step, dash = len(match[2]) - len(match[1]), len(match[3])
                if bool(dash) == of_list and step >= (not of_list):
                    if (step, dash) in found:
                        found = [(step, dash)]  # The first that comes twice is the habit.
                        break
                    found.append((step, dash))
            usual = (0, 2) if of_list else (2, 0)
            self._steps[of_list] = found[0] if found else self._file.step(of_list) if self._file else usual
        return self._steps[of_list]

    def scalar(self, value: JSON, quote: str = "", in_flow: bool = False) -> str:
        """A scalar, or an empty map or list, on one line. A string gets `quote` if that can hold it."""
        kind = type(value)
        if kind is str:
            if not quote and _is_plain(value, in_flow):
                return str(value)
            if (quote or self._quote) == "'" and value.isprintable():
                return "'" + str(value).replace("'", "''") + "'"
            return _double_quoted(value)
        if kind is bool:
            return "true" if value else "false"
        if kind is Verbatim or kind is int:
            return str(value)
        text = json.dumps(value)
        # YAML 1.1 takes 1e-07 for a string.
        return text.replace("e", ".0e") if kind is float and "." not in text else text

    def entry(self, key: str | int, value: JSON, column: int, literal: bool, quote: str = "", dash: int = 0) -> str:
        """The lines of a block entry that starts in `column`, without the indentation of the first."""
        if type(key) is int:
            dash = dash or self.step(of_list=True)[1]
            head, below = self.item(value, column, dash, literal, quote)
            return f"{'-':<{dash}}{head}\n{below}"
        head, below = self.value(value, column, literal)
        return f"{self.scalar(key)}:{head and ' '}{head}\n{below}"

    def item(self, value: JSON, column: int, dash: int, literal: bool, quote: str = "") -> tuple[str, str]:
        """What follows a dash on its line, and the lines below."""
        if value and type(value) in (dict, list):
            head, _, below = self.block(value, column + dash, literal).lstrip(" ").partition("\n")
            return head, below
        return self.value(value, column, literal, quote)

    def value(self, value: JSON, column: int, literal: bool, quote: str = "") -> tuple[str, str]:
        """What follows a key on its line, and the lines below. With `literal`, lines of text may go under a `|`."""
        kind = type(value)
        if value and (kind is dict or kind is list):
            return "", self.block(value, column + self.step(kind is list)[0], literal)
        if literal and kind is str and (quote == "|" or ("\n" in value and not quote)) and _fits_literal(value):
            indent = " " * (column + self.step(of_list=False)[0])
            lines = "".join(f"{indent}{line}\n" if line else "\n" for line in value.splitlines())
            return "|" if value.endswith("\n") else "|-", lines
        return self.scalar(value, quote.strip("|")), ""

    def block(self, value: JSON, column: int, literal: bool) -> str:
        return "".join([" " * column + self.entry(key, member, column, literal) for key, member in children(value)])

    def flow_entry(self, key: str | int, value: JSON, brackets: Brackets, quote: str = "") -> str:
        if type(key) is int:
            return self.flow(value, brackets, quote)
        return (
            self.scalar(key, '"' if brackets.quoted else "", in_flow=True) + brackets.colon + self.flow(value, brackets)
        )

    def flow(self, value: JSON, around: Brackets, quote: str = "") -> str:
        """A value that is a member of brackets."""
        kind = type(value)
        if not value or kind not in (dict, list):
            return self.scalar(value, '"' if around.quoted or around.quoted_values else quote.strip("|"), in_flow=True)
        opening, closing = "{}" if kind is dict else "[]"
        if around.indent is None:
            inner, comma = around, around.comma
            before = after = around.padding if kind is dict else ""
        else:
            inner = structs.replace(around, indent=around.indent + around.step)
            before, comma, after = f"\n{inner.indent}", f",\n{inner.indent}", f"{around.final_comma}\n{around.indent}"
        members = comma.join([self.flow_entry(key, member, inner) for key, member in children(value)])
        return opening + before + members + after + closing


def _is_plain(text: str, in_flow: bool) -> bool:
    """Whether a string reads as itself without quotes, both to kubectl and by YAML 1.1."""
    if _WORD(text):
        return type(resolve(text)) is str
    return bool(text) and text.isprintable() and not (in_flow and _FLOW_SIGN(text)) and _dumps_plain(text)


def _fits_literal(text: str) -> bool:
    """Whether a `|` can hold a text with no indicator of indentation or of blank lines to keep."""
    return bool(text[:1].strip()) and not text.removesuffix("\n")[-1].isspace() and text.replace("\n", "").isprintable()


def _double_quoted(text: str) -> str:
    """A string that is both JSON and YAML. YAML has no surrogate pairs, so what would need one is not escaped."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() or char > "\uffff" else f"\\u{ord(char):04x}" for char in quoted)
