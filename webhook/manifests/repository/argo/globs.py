"""The four sorts of glob that Argo CD matches paths with, each as the Go library or git command behind it does."""

import re
from typing import Final, Literal, TypeAlias

from webhook.documents.place import Place
from webhook.expr.functions.regex import searcher
from webhook.kube.glob import Matcher

Dialect: TypeAlias = Literal["directory", "value files", "git directories", "git files"]

_ACROSS_FOLDERS: Final = {"*": ".*", "**": ".*", "**/": ".*/", "?": "."}
_IN_ONE_FOLDER: Final = {"*": "[^/]*", "**": "[^/]*", "**/": "[^/]*/", "?": "[^/]"}
_BRACES: Final = {"{": "(?:", "}": ")", ",": "|"}
_SYNTAX: Final[dict[Dialect, dict[str, str]]] = {
    "directory": _ACROSS_FOLDERS | _BRACES,
    "value files": _IN_ONE_FOLDER | _BRACES | {"**": ".*", "**/": "(?:.*/)?"},
    "git directories": _IN_ONE_FOLDER,
    "git files": _ACROSS_FOLDERS,
}
_TOKENS: Final = re.compile(r"\*\*/?|\\.|\[[^\[\]]+\]|.", re.DOTALL).findall
_SPECIAL: Final = re.compile(r"[*?\[{\\]").search


def compile_path_glob(pattern: str, dialect: Dialect, place: Place) -> Matcher:
    if matcher := _compile(pattern, dialect):
        return matcher
    raise place.error("this glob is not valid", "close each { and check the ranges in [ ]")


def _compile(pattern: str, dialect: Dialect) -> Matcher | None:
    syntax, depth, parts = _SYNTAX[dialect], 0, []
    for token in _TOKENS(pattern):
        if token in syntax and (depth or token not in ",}"):
            depth += (token == "{") - (token == "}")
            parts.append(syntax[token])
        elif token.startswith("[") and token.endswith("]"):
            parts.append(token.replace("[!", "[^"))
        else:
            parts.append(re.escape(token[-1]))
    try:
        return searcher(f"^(?:{''.join(parts)})$")
    except ValueError:
        return None


def is_glob(pattern: str) -> bool:
    return _SPECIAL(pattern) is not None


def fixed_folder(pattern: str) -> str:
    """The folder that every match lies in: `apps` for `apps/web-*/prod`, and nothing for `*`."""
    special = _SPECIAL(pattern)
    return pattern[: special.start() if special else None].rpartition("/")[0]
