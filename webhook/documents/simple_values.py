"""The YAML values that `by_line.py` reads without libyaml. Each reader raises `NotSimple` for any other form."""

import re
from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON
from webhook.documents.scalars import as_value, resolve

BLOCK_HEADERS: Final = ("|", "|-", ">", ">-")
#: These say something else at the start of a value. A dash does so only before a space.
_INDICATORS: Final = frozenset("?:,[]{}#&*!|>'\"%@`")
_WORD = re.compile(r"-*[\w./][\w./=-]*").fullmatch
#: Two lines of a folded scalar that both start in its margin, and the empty lines between them.
_FOLD = re.compile(r"^([^ \t\n].*)\n(\n*)(?=[^ \t\n])", re.MULTILINE)


class NotSimple(Exception):
    """The text needs libyaml."""


def is_plain(text: str) -> bool:
    """Whether printable text with no space around it is one unquoted scalar, with no comment after it."""
    return not (text[0] in _INDICATORS or text[:2] in ("-", "- ") or text[-1] == ":" or ": " in text or " #" in text)


def read_simple(text: str) -> JSON:
    """Such text if it is a quoted scalar with no escapes, a list of those or of words, or `{}`."""
    if text == "{}":
        return {}
    if text[0] + text[-1] == "[]":
        items = [item.strip(" ") for item in text[1:-1].split(",")] if text != "[]" else []
        return [as_value(resolve(item)) if _WORD(item) else _unquote(item) for item in items]
    return _unquote(text)


def _unquote(text: str) -> str:
    quote, inner = text[:1], text[1:-1]
    if len(text) < 2 or quote not in "'\"" or text[-1] != quote or quote in inner or (quote == '"' and "\\" in inner):
        raise NotSimple
    return inner


def read_block(header: str, lines: Sequence[str], first: int, column: int) -> tuple[str, int]:
    """The `|` or `>` scalar whose text starts at `lines[first]`, right of `column`, and how many lines it takes."""
    start = lines[first].lstrip(" ") if first < len(lines) else ""
    if start[:1] in ("", "\t") or (margin := len(lines[first]) - len(start)) <= column:
        raise NotSimple
    end = first + 1
    while end < len(lines) and not lines[end][:margin].strip(" "):
        end += 1
    kept = [line[margin:] for line in lines[first:end]]
    if not "".join(kept).replace("\t", "").isprintable() or (end == len(lines) and kept[-1]):
        raise NotSimple
    text = "\n".join(kept).rstrip("\n")
    if header[0] == ">":
        text = _FOLD.sub(lambda lines: lines[1] + (lines[2] or " "), text)
    return text if header[-1] == "-" else text + "\n", len(kept)
