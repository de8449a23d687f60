"""Characters that a web page or a word processor puts into YAML. They look like syntax, and YAML takes them for text.

In a policy, `[“default”]` would then name a namespace that no cluster has, and the rule would never apply.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from yaml import CollectionEndEvent, CollectionStartEvent, MappingStartEvent, NodeEvent, ScalarEvent, YAMLError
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
#: The keys whose values are only shown to people, and those below which all values are.
_PROSE: Final = ("message", "description", "fix", "reason")
_NOTES: Final = ("metadata", "annotations")


def refuse_lookalikes(source: SourceText) -> None:
    """Raises `InputError` for an ASCII word in curly quotes, or an odd space beside one. Other mistakes are left be.

    Other scripts are left alone: some have no spaces between words, and use these characters as they are meant.
    """
    at_edge = re.compile(_AT_EDGE).match
    with suppress(YAMLError, UnicodeError):
        for event, keys in _plain_scalars(source.text):
            if not (found := at_edge(event.value)) or (keys and keys[-1] in _PROSE) or keys[-3:-1] == _NOTES:
                continue
            if re.sub(f"{_BLANK}|[{_CURLY}]", "", event.value).isascii():
                character = found[found.lastindex or 0]
                raise _error(source, source.text.index(character, event.start_mark.index))


def _plain_scalars(text: str) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """The event of each unquoted scalar that is not ASCII, with the keys that lead to it. A key itself has none."""
    # For each open list, None. For each open map, the key whose value comes next, if one does.
    entries: list[list[str] | None] = []
    event: Any
    for event in iter(CBaseLoader(text).get_event, None):
        if isinstance(event, CollectionStartEvent):
            entries.append([] if type(event) is MappingStartEvent else None)
            continue
        if isinstance(event, CollectionEndEvent):
            entries.pop()
        elif not isinstance(event, NodeEvent):
            continue
        entry = entries[-1] if entries else None
        if type(event) is ScalarEvent and not (event.style or event.value.isascii()):
            yield event, tuple(each[0] if each else "" for each in entries) if entry else ()
        if entry is not None:
            entry[:] = [] if entry else [getattr(event, "value", "")]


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
