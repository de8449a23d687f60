"""One Go template: which parameters it reads, and its result if it does no more than print them."""

import re
from collections.abc import Callable
from typing import Final

from webhook.base.data import Path
from webhook.manifests.repository.argo.sets.rows import LIVE, Row, combined, go_text, is_live, look_up

#: What Go prints for a parameter that is not there.
NO_VALUE: Final = "<no value>"

# A string or action that is not closed matches too, so that no text is searched twice.
_STRING: Final = r'"(?:[^"\\\n]|\\.)*+"?|`[^`]*+`?'
_ACTION: Final = re.compile(rf"(\{{\{{(?:{_STRING}|[^}}]|\}}(?!\}}))*+(?:\}}\}})?)")
_REFERENCE: Final = r'index ++\$?((?:\.\w++)++|\.)((?: ++(?:"[^"\\]*+"|\d{1,9}+))++)|\$?((?:\.[^\W\d]\w*+)++)'
_PRINTS: Final = re.compile(rf"\{{\{{\s*+(?:{_REFERENCE})\s*+\}}\}}").fullmatch
_READS: Final = re.compile(rf"{_STRING}|(?<![\w)])(?:{_REFERENCE}|([.$])(?!\w))").finditer
_KEYS: Final = re.compile(r'"([^"]*)"|(\d+)').findall
_NORMALIZE: Final = re.compile(rf"{_STRING}|(?<![\w.$])(normalize)\b")


class GoTemplate:
    def __init__(self, text: str) -> None:
        pieces = _ACTION.split(text)
        self._between, actions = pieces[::2], pieces[1::2]
        printed = [_path(found) for action in actions if (found := _PRINTS(action))]
        self._printed = printed if len(printed) == len(actions) else None
        #: Inside `with` and `range` these do not start at the row, so they are more than it reads, and never less.
        self._reads = {_path(found) for action in actions for found in _READS(action) if found.lastindex}
        pieces[1::2] = [_NORMALIZE.sub(_as_include, action) for action in actions]
        #: The template for helm, which has Sprig but not Argo CD's own `normalize`.
        self.for_helm = "".join(pieces)

    def fill(self, row: Row, counted: Callable[[str], str]) -> str | None:
        """The result, or None if that takes a template engine. Each piece of it goes through `counted`."""
        if self._printed is None:
            return LIVE if any(is_live(look_up(row, path)) for path in self._reads) else None
        values = (look_up(row, path) for path in self._printed)
        texts = [counted(NO_VALUE if value is None else go_text(value)) for value in values]
        return "".join(counted(before) + text for before, text in zip(self._between, [*texts, ""], strict=True))

    def parameters(self, row: Row) -> Row:
        """The part of a row that the template can read."""
        if () in self._reads:
            return row
        wanted = {key: row[key] for path in self._reads if (key := str(path[0])) in row}
        # Helm fails on `.a.b` if there is no `.a`, where Argo CD finds nothing. An empty `.a` gives the same in both.
        for path in self._reads:
            parents = [path[:length] for length in range(1, len(path))]
            absent = [parent for parent in parents if look_up(row, parent) is None]
            if absent and self._reads.isdisjoint(absent) and all(type(key) is str for key in path):
                empty: Row = {}
                for step in reversed(path[:-1]):
                    empty = {str(step): empty}
                wanted = combined(empty, wanted)
        return wanted


def _path(reference: re.Match[str]) -> Path:
    """The path that `.a.b` or `index .a "b" 0` reads. That of a lone `.` or `$` is empty."""
    fields = filter(None, (reference[1] or reference[3] or "").split("."))
    return (*fields, *(int(index) if index else key for key, index in _KEYS(reference[2] or "")))


def _as_include(word: re.Match[str]) -> str:
    return 'include "normalize"' if word[1] else word[0]
