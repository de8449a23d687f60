"""Functions on plain text."""

import operator
from collections.abc import Callable
from typing import Final

from webhook.expr.budget import Context
from webhook.expr.functions.function import Function
from webhook.kube.glob import Matcher, cached_glob, compile_globs


def _globs(patterns: str | list[str]) -> Matcher:
    return cached_glob(patterns) if isinstance(patterns, str) else compile_globs(patterns)


def _split(context: Context, text: str, separator: str) -> list[str]:
    context.spend(3 * text.count(separator))
    return text.split(separator) if separator else list(text)


def _recase(change: Callable[[str], str]) -> Callable[[str], str]:
    """Change case a character at a time, as Go does: the length stays, and no letter depends on its neighbours."""

    def recase(text: str) -> str:
        if text.isascii():
            return change(text)
        return text.translate({ord(char): new for char in set(text) if len(new := change(char)) == 1})

    return recase


def _trim(text: str, characters: str) -> str:
    return text.strip(characters if len(characters) < 100 else "".join(set(characters)))


def replace(context: Context, text: str, old: str, new: str, count: float = -1) -> str:
    limit = -1 if count <= -1 else int(min(count, len(text) + 1))
    times = text.count(old) if limit < 0 else min(text.count(old), limit)
    context.spend(times * len(new) // 8)
    return text.replace(old, new, limit)


FUNCTIONS: Final = (
    Function("glob_match", ("string|array[string]", "string"), "boolean", operator.call, prepare={0: _globs}),
    Function("split", ("string", "string"), "array[string]", _split, takes_context=True),
    Function("to_lower", ("string",), "string", _recase(str.lower)),
    Function("to_upper", ("string",), "string", _recase(str.upper)),
    Function("trim", ("string", "string"), "string", _trim),
    Function("trim_prefix", ("string", "string"), "string", str.removeprefix),
    Function("replace_all", ("string",) * 3, "string", replace, takes_context=True),
)
