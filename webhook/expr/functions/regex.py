"""Regular expressions, by RE2: its time is linear in the text, and its syntax is Go's.

This calls the binding beneath the `re2` module, whose `search` spends ten times the match on character offsets.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from webhook.base.memo import memoize
from webhook.expr.budget import Context
from webhook.expr.functions.function import Function

_REFERENCE: Final = re.compile(rb"\$(?:(\$)|(\w+)|\{(\w+)\})")


def _compile(pattern: str, capture: bool) -> Any:
    from re2 import _re2

    options = _re2.RE2.Options()
    options.log_errors, options.never_capture = False, not capture
    regex = _re2.RE2(_encode(pattern), options)
    if not regex.ok():
        raise ValueError("bad regular expression: " + regex.error().decode(errors="replace").partition(":")[0])
    return regex


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _searcher(pattern: str) -> Callable[[str], bool]:
    regex = _compile(pattern, capture=False)
    match, anywhere = regex.Match, regex.Anchor.UNANCHORED

    def search(text: str) -> bool:
        data = text.encode("utf-8", "replace")
        return match(anywhere, data, 0, len(data))[0][0] >= 0  # type: ignore[no-any-return]

    return memoize(search, 512)


searcher: Final = memoize(_searcher, 32)
capturing: Final = memoize(lambda pattern: _compile(pattern, capture=True), 32)


def replace_all(context: Context, regex: Any, text: str, replacement: str, literal: bool = False) -> str:
    """As in Go: `$1`, `${1}` and `${name}` are groups, `$$` is a dollar, and an unknown group is empty."""
    data, template = _encode(text), _encode(replacement)
    pieces = [template] if literal else _template(template, dict(regex.NamedCapturingGroups()))
    match, anywhere = regex.Match, regex.Anchor.UNANCHORED
    output, position, copied = bytearray(), 0, 0
    while position <= len(data):
        spans = match(anywhere, data, position, len(data))
        start, end = spans[0]
        if start < 0:
            break
        output += data[copied:start]
        # An empty match that touches the last match does not count.
        if end > copied or start == 0:
            for piece in pieces:
                if isinstance(piece, int):
                    piece = data[slice(*spans[piece])] if piece < len(spans) else b""
                context.spend(1 + len(piece) // 8)
                output += piece
        # A search may read all the rest of the text before it settles on a short match.
        context.spend(10 + (len(data) - position) // 2048)
        copied, position = end, max(end, position + 1)
        while position < len(data) and data[position] & 0xC0 == 0x80:
            position += 1
    return (output + data[copied:]).decode(errors="replace")


def _template(template: bytes, names: Mapping[bytes, int]) -> list[bytes | int]:
    pieces: list[bytes | int] = []
    position = 0
    for found in _REFERENCE.finditer(template):
        name = found[2] or found[3] or b""
        numbered = name.isdigit() and len(name) < 9 and (name == b"0" or not name.startswith(b"0"))
        pieces += template[position : found.start()], found[1] or (int(name) if numbered else names.get(name, b""))
        position = found.end()
    return [*pieces, template[position:]]


FUNCTIONS: Final = (
    Function("regex_match", ("string", "string"), "boolean", operator.call, prepare={0: searcher}),
    Function("regex_replace_all", ("string",) * 3, "string", replace_all, prepare={0: capturing}, takes_context=True),
)
