"""The path of an `apiCall`. Whatever its variables give, it keeps its segments and stays in a Policy's namespace."""

import re
from typing import Final
from urllib.parse import quote, unquote

from webhook.documents.place import Place
from webhook.kyverno.errors import Unavailable
from webhook.kyverno.variables.dialect import MARKER
from webhook.kyverno.variables.rule_state import RuleState
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope
from webhook.kyverno.variables.templates import VariableText

_API_VERSION: Final = re.compile(r"[a-z0-9.-]++/v[0-9][a-z0-9]*+").fullmatch
_NAMESPACE: Final = re.compile(r"/(?:api|apis/[^/]++)/[^/]++/namespaces/([^/]++)").match
# Paths that surely lead to something other than Secrets, with \0 for each variable.
_NOT_SECRETS: Final = re.compile(
    r"/(?:apis/|version|api/v1/(?:namespaces(?:/[^/]++)?$|(?:namespaces/[^/]++/)?+(?!secrets|watch)[a-z]++(?:/|$)))"
).match
_TOKEN: Final = re.compile(r"/serviceaccounts/[^/]++/.").search


class ApiPath:
    """A `urlPath` with variables."""

    def __init__(self, text: str, scope: NameScope, place: Place) -> None:
        self._text, self._namespace = VariableText(text.strip(), scope, place), scope.namespace
        free = any(query.constant for query in self._text.variables.values())
        outline = MARKER.sub("\0", self._text.text).partition("?")[0]
        self.may_reach_secrets = (
            not _NOT_SECRETS(outline) or bool(_TOKEN(outline)) or (free and not outline.startswith("/apis/"))
        )

    def evaluate(self, state: RuleState) -> str:
        path = ""
        for position, piece in enumerate(self._text.pieces):
            if position % 2:
                value = to_text(self._text.value_of(piece, state))
                # A variable that opens the path is there to supply its structure.
                piece = value if not path or self._text.variables[piece].constant else _escaped(path, value)
            path += piece
        return self._checked(path)

    def _checked(self, text: str) -> str:
        path, mark, query = text.partition("?")
        path = "/" + path.strip("/")
        segments = [unquote(segment) for segment in path[1:].split("/")]
        if any(segment in ("", ".", "..") or "/" in segment for segment in segments):
            raise Unavailable("the path of an apiCall has an empty or a relative segment")
        if self._namespace and not ((found := _NAMESPACE(path)) and unquote(found[1]) == self._namespace):
            raise Unavailable(f"a Policy may call only paths within its own namespace, {self._namespace}")
        path = "".join("/" + quote(segment, safe=":@", errors="replace") for segment in segments)
        return path + mark + quote(query, safe="%&=,/!():+", errors="replace")


def _escaped(before: str, value: str) -> str:
    """Escape the value of a variable that follows the text `before` in a path."""
    if "?" not in before:
        if before.lstrip("/") == "apis/" and _API_VERSION(value):
            return value
        if "/" in value or (not value and before.endswith("/")):
            raise Unavailable("a variable in the path of an apiCall must give one segment, not none or several")
    return quote(value, safe="", errors="replace")
