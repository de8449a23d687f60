"""Characters that a web page or a word processor puts into YAML. They look like syntax, and YAML takes them for text.

In a policy, `[“default”]` would then name a namespace that no cluster has, and the rule would never apply.
"""

import re
import unicodedata
from contextlib import suppress
from typing import Any, Final

from yaml import ScalarEvent, YAMLError
from yaml.cyaml import CBaseLoader

from webhook.base.errors import InputError
from webhook.documents.source import SourceText

#: These patterns are compiled on first use, since most text is ASCII.
_BLANK: Final = "[\xa0\u2000-\u200b\u202f\u2060\u3000]"
_CURLY: Final = "\u2018\u2019\u201a\u201c\u201d\u201e"
#: In a margin, after a key or a dash, or at the end of a line.
_AS_LAYOUT: Final = rf"(?m)(?:^[ -]*|:){_BLANK}|{_BLANK}$"
#: At the edge of an unquoted scalar. Prose may well end in a blank or be a quotation, so that is left alone.
_AT_EDGE: Final = rf"({_BLANK})|[^ ]*({_BLANK})\Z|([{_CURLY}])[^ {_CURLY}]*[{_CURLY}]\Z"


def refuse_lookalikes(source: SourceText) -> None:
    """Raises `InputError` for a word in curly quotes, or an odd space beside a word. Other mistakes are left be."""
    at_edge = re.compile(_AT_EDGE).match
    event: Any
    with suppress(YAMLError, UnicodeError):
        for event in iter(CBaseLoader(source.text).get_event, None):
            if type(event) is ScalarEvent and not event.style and (found := at_edge(event.value)):
                start = event.start_mark.index  # type: ignore[union-attr]
                raise _error(source, source.text.index(found[found.lastindex or 0], start))


def lookalike_before(source: SourceText, index: int) -> InputError | None:
    """The likely cause of a syntax error at `index`: an odd space that stands for layout, on that line or the last."""
    text = source.text
    start = text.rfind("\n", 0, max(0, text.rfind("\n", 0, index))) + 1
    found = re.compile(_AS_LAYOUT).search(text, start, (text + "\n").index("\n", min(index, len(text))))
    return _error(source, found.end() - 1) if found else None


def _error(source: SourceText, index: int) -> InputError:
    character = source.text[index]
    if character in _CURLY:
        help = "use straight quotes; if the curly ones belong to the value, put straight ones around them"
        return source.error(index, "YAML reads a curly quote as part of the value", help)
    help = "it comes with text from a web page: replace each with an ordinary space, or remove it"
    return source.error(index, f"YAML reads this {unicodedata.name(character).lower()} as text", help)
