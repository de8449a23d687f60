"""Flux's `${NAME}` syntax, which is a part of the shell's. What has no known value is left as `${NAME}`."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Final, TypeAlias

from webhook.base.errors import InputError
from webhook.manifests.repository.flux.objects import has_unknown

#: A variable's value: None if it is surely unset, and text with a `${NAME}` in it if that part is unknown.
Lookup: TypeAlias = Callable[[str], str | None]

MAX_GROWTH: Final = 16 * 2**20
_MAX_NESTING: Final = 20
#: Trimming tries every length, so a longer value is left unknown.
_LONGEST_TRIMMED: Final = 4096

_TOKEN: Final = re.compile(r"\$\$\{?|\$\{|\}")
_HEAD: Final = re.compile(r"(#?)(\w+)(:[-=?+]|[=:]|\^\^?|,,?|##?|%%?|/[/#%]?|\Z)(.*)", re.DOTALL).fullmatch
_RANGE: Final = re.compile(r"([-+]?[0-9]{1,18})(?::([-+]?[0-9]{1,18}))?").fullmatch
_REPLACEMENT: Final = re.compile(r"((?:[^\\/]|\\.)*+)/(.*)", re.DOTALL).fullmatch
_CASES: Final[dict[str, Callable[[str], str]]] = {
    "^": lambda value: value[:1].upper() + value[1:],
    "^^": str.upper,
    ",": lambda value: value[:1].lower() + value[1:],
    ",,": str.lower,
}


def expand(text: str, lookup: Lookup) -> str:
    """`text` with its variables replaced. A form that Flux cannot parse stays as it is.

    So does the escape `$${`. `with_placeholders` undoes it later, when it can no longer be taken for an unknown.
    """
    # The pieces of the text, and then of each `${` that is still open.
    levels: list[list[str]] = [[]]
    position = growth = 0
    for token in _TOKEN.finditer(text):
        levels[-1].append(text[position : token.start()])
        position = token.end()
        if token[0] == "${" and len(levels) <= _MAX_NESTING:
            levels.append([])
        elif token[0] == "}" and len(levels) > 1:
            form = "".join(levels.pop())
            result = _evaluate(form, lookup)
            if result.startswith("${") and levels[-1][-2:] == ["$", ""]:
                del levels[-1][-2:]  # Together they would read as the escape.
            levels[-1].append(result)
            _check_growth(growth := growth + max(0, len(result) - len(form)))
        else:
            levels[-1].append("$" if token[0] == "$$" else token[0])
    return "${".join(map("".join, levels)) + text[position:]


def _check_growth(size: int) -> None:
    if size > MAX_GROWTH:
        raise InputError(f"the variables of postBuild add more than {MAX_GROWTH >> 20} MiB to an object")


def _evaluate(form: str, lookup: Lookup) -> str:
    """The result of what stands between `${` and `}`."""
    if not (parsed := _HEAD(form)):
        return f"${{{form}}}"
    counted, name, operator, argument = parsed.groups()
    value, unknown = lookup(name), f"${{{name}}}"
    if counted and operator:
        return f"${{{form}}}"
    if operator in (":=", ":-", "="):
        return value or argument
    if value is not None and not (counted or operator):
        return value
    if value is None or has_unknown(value) or has_unknown(argument):
        return unknown
    result = str(len(value.encode(errors="replace"))) if counted else _apply(operator, value, argument)
    return unknown if result is None else result


def _apply(operator: str, value: str, argument: str) -> str | None:
    """None for what Flux does not support."""
    if operator in _CASES:
        return None if argument else _CASES[operator](value)
    if operator == ":":
        return _substring(value, argument)
    if operator[0] in "#%":
        return _trim(operator, value, argument) if len(value) + len(argument) <= _LONGEST_TRIMMED else None
    if operator[0] == "/" and (parts := _REPLACEMENT(argument)):
        old, new = (re.sub(r"\\([\\/])", r"\1", part) for part in parts.groups())
        return _replace(operator, value, old, new)
    return None


def _substring(value: str, argument: str) -> str:
    if not (numbers := _RANGE(argument)):
        return value
    # Flux counts bytes.
    rest = value.encode(errors="replace")[int(numbers[1]) :]
    return (rest[: int(numbers[2])] if numbers[2] else rest).decode(errors="replace")


def _trim(operator: str, value: str, pattern: str) -> str:
    lengths = range(len(value), 0, -1) if len(operator) == 2 else range(1, len(value) + 1)
    for length in lengths:
        cut, rest = (value[:length], value[length:]) if operator[0] == "#" else (value[-length:], value[:-length])
        if fnmatchcase(cut, pattern):
            return rest
    return value


def _replace(operator: str, value: str, old: str, new: str) -> str:
    if operator == "/#":
        return new + value.removeprefix(old) if value.startswith(old) else value
    if operator == "/%":
        return value.removesuffix(old) + new if value.endswith(old) else value
    times = value.count(old) if operator == "//" else 1
    _check_growth(times * (len(new) - len(old)))
    return value.replace(old, new, times)
