"""What the editing of block style and of brackets have in common."""

from typing import TypeAlias

from msgspec import Struct

from webhook.base.data import JSON
from webhook.documents.editing.layout import Entry, Node

#: A part of a text, from one index up to another, and what takes its place.
Cut: TypeAlias = tuple[int, int, str]


class Members(Struct):
    """What a map or list loses and gains. Each entry goes by its position as written."""

    removed: set[int] = set()
    #: The keys and values that go before an entry. The number of entries stands for the end.
    added: dict[int, list[tuple[str | int, JSON]]] = {}


def quote_of(text: str, node: Node) -> str:
    """The quote of a scalar, `|` for lines of text, and else nothing."""
    first = text[node.body] if node.kind == "scalar" and node.body < node.end else ""
    return "|" if first == ">" else first if first in "'\"|" else ""


def neighbours_quote(text: str, entries: list[Entry], position: int) -> str:
    """The quote for a new item of a list: that of the item before it, or else of the first."""
    entry = entries[max(0, position - 1)]
    return quote_of(text, entry.node).strip("|") if type(entry.key) is int else ""


def properties(node: Node, value: JSON) -> str:
    """The anchor and tag that a node keeps when it gets another value, each with a space after it."""
    is_text = node.tag == "tag:yaml.org,2002:str" and type(value) is str
    return (f"&{node.anchor} " if node.anchor else "") + ("!!str " if is_text else "")


def joined(cuts: list[Cut]) -> list[Cut]:
    """Cuts in order, with those that touch made one. Of two insertions at one index, the earlier comes first."""
    merged: list[Cut] = []
    for start, end, text in sorted(cuts, key=lambda cut: cut[:2]):
        if merged and start <= merged[-1][1]:
            start, reached, before = merged.pop()
            end, text = max(end, reached), before + text
        if text or start < end:
            merged.append((start, end, text))
    return merged
