"""Limits on the size and nesting of input. Each is far above what a cluster can store."""

import gc
from typing import Final

from webhook.base.data import JSON
from webhook.base.errors import InputError

MAX_FILE_BYTES: Final = 512 * 2**20
MAX_DEPTH: Final = 200
#: Aliases may add this many times a document's own size, up to `MAX_ALIAS_BYTES`.
MAX_ALIAS_RATIO: Final = 100
MAX_ALIAS_BYTES: Final = 16 * 2**20

TOO_DEEP: Final = f"nested more than {MAX_DEPTH} levels deep"

_BLOCK: Final = 64 * 1024
#: The bytes that Python takes for a map, a list and one more member. An empty map or list takes fewer.
_COSTS: Final = {b"{": 192, b"[": 96, b"{}": -128, b"[]": -16, b",": 64}
#: Half of what it takes for a string, besides the characters.
_QUOTE_COST: Final = 26
_NOT_SYNTAX: Final = bytes(set(range(256)).difference(b'{}[],"'))


class LimitError(InputError):
    """A document that kubectl may well read, but that nests or expands beyond Admit's limits."""


def depth_of(value: JSON) -> int:
    """How many maps and lists lie around the innermost value."""
    depth, level = 0, [value]
    # The referents of maps and lists are their members, so this goes down a level at a time at the speed of C.
    while level := gc.get_referents(*level):
        depth += 1
    return depth


def decoded_size(text: bytes) -> int:
    """An upper estimate of the bytes that JSON text takes as Python objects, made without decoding it.

    One-key maps inside one another take 50 times their text, and a string at most 4 bytes for each character.
    """
    size, in_string, escape = 0, False, b""
    for start in range(0, len(text), _BLOCK):
        block = escape + text[start : start + _BLOCK]
        characters, escape = len(block), b""
        if b"\\" in block:
            block = block.replace(b"\\\\", b"_").replace(b'\\"', b"_")
            characters, escape = len(block) - 5 * block.count(b"\\u"), b"\\" if block.endswith(b"\\") else b""
        marks = block.translate(None, _NOT_SYNTAX)
        # Splitting is the costly step, so the strings that hold no syntax, which are most, become `_` first.
        pieces = marks.replace(b'""', b"_").split(b'"')
        syntax = b"_".join(pieces[1::2] if in_string else pieces[::2])
        size += 4 * (characters - len(syntax)) + _QUOTE_COST * marks.count(b'"')
        size += sum(cost * syntax.count(mark) for mark, cost in _COSTS.items())
        if len(pieces) % 2 == 0:
            in_string = not in_string
    return size
