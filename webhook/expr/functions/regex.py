"""Regular expressions, by RE2: its time is linear in the text, and its syntax is Go's.

Patterns and texts go in as bytes: for strings, `re2` spends many times the match itself on character offsets.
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
    import re2  # Slow to import, and many policies have no regular expression.

    options = re2.Options()
    options.log_errors, options.never_capture = False, not capture
    try:
        return re2.compile(_encode(pattern), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(f"bad regular expression: {reason}") from None
    finally:
        re2.purge()  # Its own cache would keep 128 patterns of any size, and a request can supply them.


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _searcher(pattern: str) -> Callable[[str], bool]:
    regex = _compile(pattern, capture=False)._regexp  # The public `search` takes twice as long as the match itself.
    match, anywhere = regex.Match, regex.Anchor.UNANCHORED

    def search(text: str) -> bool:
        data = text.encode("utf-8", "replace")
        start: int = match(anywhere, data, 0, len(data))[0][0]
        return start >= 0

    return memoize(search, 512)


searcher: Final = memoize(_searcher, 32)
capturing: Final = memoize(lambda pattern: _compile(pattern, capture=True), 32)


def replace_all(context: Context, regex: Any, text: str, replacement: str, literal: bool = False) -> str:
    """Replace as Go does: `$1`, `${1}` and `${name}` are groups, `$$` is a dollar, and an unknown group is empty."""
    data, template = _encode(text), _encode(replacement)
    pieces = [template] if literal else _template(template, regex.groupindex)
    output, position, copied = bytearray(), 0, 0
    while position <= len(data) and (match := regex.search(data, position)):
        start, end = match.span()
        output += data[copied:start]
        # An empty match that touches the last match does not count.
        if end > copied or start == 0:
            for piece in pieces:
                if isinstance(piece, int):
                    piece = (match[piece] or b"") if piece <= regex.groups else b""
                context.spend(1 + len(piece) // 8)
                output += piece
        # A search may read all the rest of the text before it settles on a short match.
        context.spend(10 + (len(data) - position) // 2048)
        copied, position = end, max(end, position + 1)
        while position < len(data) and data[position] & 0xC0 == 0x80:
            position += 1
    return (output + data[copied:]).decode(errors="replace")


def _template(template: bytes, names: Mapping[bytes, int]) -> list[bytes | int]:
    """A replacement as plain text and the numbers of groups."""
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
