"""`random`: a string that a regular expression matches, made by walking the expression's parse tree."""

import random
import re
import string
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any, Final

from webhook.expr.budget import Context

_ALPHABET: Final = string.ascii_letters + string.digits + string.punctuation + " "
_MOST_REPEATS: Final = 4096
_CATEGORIES: Final = {"DIGIT": string.digits, "SPACE": " ", "WORD": string.ascii_letters + string.digits + "_"}


def generate(context: Context, pattern: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(pattern)
    except (re.error, OverflowError):
        tree = None
    if not tree:
        raise ValueError("the pattern is empty or is no regular expression")
    return _sequence(context, tree)


def _sequence(context: Context, nodes: Any) -> str:
    context.spend(4 + 4 * len(nodes))
    return "".join(_node(context, str(kind), detail) for kind, detail in nodes)


def _node(context: Context, kind: str, detail: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(detail)
        case "AT":
            return ""
        case "ANY" | "NOT_LITERAL":
            return random.choice([char for char in _ALPHABET if ord(char) != detail])
        case "IN":
            return _one_of(context, [(str(name), part) for name, part in detail])
        case "BRANCH":
            return _sequence(context, random.choice(detail[1]))
        case "SUBPATTERN":
            return _sequence(context, detail[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, nodes = detail
            count = random.randint(least, max(least, min(most, _MOST_REPEATS)))
            return "".join(_sequence(context, nodes) for _ in range(count))
    raise ValueError("the pattern uses syntax that RE2 does not have")


def _one_of(context: Context, members: list[tuple[str, Any]]) -> str:
    codes: set[int] = set()
    for kind, detail in members:
        if kind == "CATEGORY":
            named = set(_CATEGORIES[str(detail).rpartition("_")[2]])
            codes.update(map(ord, set(_ALPHABET) - named if "_NOT_" in str(detail) else named))
        elif kind != "NEGATE":
            codes.update(range(detail[0], detail[1] + 1) if kind == "RANGE" else [detail])
        context.spend(len(codes) // 8)
    if members[0][0] == "NEGATE":
        codes = set(map(ord, _ALPHABET)) - codes
    if not codes:
        raise ValueError("a character class leaves nothing to choose")
    return chr(random.choice(list(codes)))
