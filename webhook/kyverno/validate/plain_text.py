"""The sides of a condition with the text of the object's author made plain, so that it is no glob and no range.

Each of the author's wildcards gives way to a character that only equals itself. The policy's globs still match it,
and so does the same text on the other side.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Final

from msgspec import json

from webhook.base.data import JSON, Path, expand
from webhook.expr.functions.standard import weigh
from webhook.kyverno.validate.operators import json_strings
from webhook.kyverno.variables.provenance import CALLED, GLOBS, HIDDEN, MADE, WORDS, is_authors, paths_in
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.scope import RuleState
from webhook.kyverno.variables.templates import ValueTemplate

# Unicode keeps these two for a program's own use.
_PLAIN: Final = str.maketrans("*?", "\ufdd0\ufdd1")
#: Whether a membership operator may take a text for a range or for JSON.
may_be_parsed: Final = re.compile(r'\s*+(?:[-+|\d[{"]|true|false)').match


def holds_wildcard(value: JSON) -> bool:
    if type(value) is list:
        try:
            value = "".join(value)
        except TypeError:
            value = repr(value)
    elif type(value) is dict:
        value = repr(value)
    return type(value) is str and ("*" in value or "?" in value)


def _plain(value: JSON) -> JSON:
    if type(value) is list:
        return [_plain(item) for item in value]
    if type(value) is dict:
        return {_plain(key): _plain(child) for key, child in value.items()}
    return value.translate(_PLAIN) if type(value) is str else value


def _author_wrote_wildcard(paths: frozenset[Path], state: RuleState) -> bool:
    request = state.request
    if paths not in request.memo:
        # On DELETE, `request.object` in braces is the old object.
        root = {"request": {**state.root()["request"], "object": request.subject}}
        found = [value for path in paths for _, value in expand(root, path)]
        weigh(request, found)
        request.memo[paths] = holds_wildcard(found)
    return bool(request.memo[paths])


class Side:
    """The key or the value of a condition. With `calls_too`, what an `apiCall` returns counts as the author's."""

    def __init__(self, template: ValueTemplate, calls_too: bool = False) -> None:
        self._template = template
        #: For each variable that can give the author's text, whether its wildcards are the author's in a request.
        self._authored: dict[BoundQuery, Callable[[RuleState], bool]] = {}
        #: All its text is the new object's, and none is what the object is known by.
        self.is_of_object = template.is_only_variables
        for query in template.variables:
            paths = paths_in(query.origins())
            self.is_of_object &= any(map(_is_content, paths)) and all(
                _is_content(path) or path[0] == HIDDEN or path == (WORDS,) for path in paths
            )
            marks = {path[0] for path in paths}
            if calls_too and CALLED in marks:
                marks.add(HIDDEN)
            authors = frozenset(path[:-1] if path[-1] == MADE else path for path in paths if is_authors(path))
            if HIDDEN in marks or (authors and not marks & {GLOBS, CALLED}):
                self._authored[query] = lambda state: True
            elif authors:
                self._authored[query] = partial(_author_wrote_wildcard, authors)
        self.is_authored = bool(self._authored)
        only = template.only
        #: As a whole it is the author's text and nobody else's.
        self.is_all_authored = only in self._authored and not isinstance(self._authored[only], partial)

    def plain(self, state: RuleState) -> JSON:
        def adjust(query: BoundQuery, value: JSON) -> JSON:
            wrote = self._authored.get(query)
            return _plain(value) if wrote and holds_wildcard(value) and wrote(state) else value

        return self._template.adjusted(state, adjust)


def _is_content(path: Path) -> bool:
    return path[:2] == ("request", "object") and path[2:4] not in (("metadata", "name"), ("metadata", "namespace"))


def as_plain_list(text: str) -> str:
    """The author's text as a JSON array, which a membership operator takes neither for a range nor for a mistake."""
    return json.encode([text, *_plain(json_strings(text, None) or [])]).decode()
