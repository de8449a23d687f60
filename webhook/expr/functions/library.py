"""The functions that policies have beyond standard JMESPath. docs/functions.md is their reference.

No error message of theirs quotes an argument, which may be a secret.
"""

import operator
import sys
from collections.abc import Callable, Hashable
from typing import Final

from webhook.base.data import JSON, Object
from webhook.base.memo import memoize
from webhook.expr.budget import Context
from webhook.expr.functions import kubernetes, local_time, parsing, regex
from webhook.expr.functions.function import Flow, Function, table
from webhook.expr.functions.standard import to_string, weigh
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


def _concat_strings(context: Context, *parts: str | float) -> str:
    texts = [to_string(context, part) for part in parts]
    context.spend(sum(map(len, texts)) // 8)
    return "".join(texts)


def _identity(value: JSON) -> Hashable:
    """Something hashable that is equal for two values exactly when JMESPath says so: 1 is 1.0, and is not true."""
    kind = type(value)
    if kind is dict:
        return frozenset([(key, _identity(child)) for key, child in value.items()])
    if kind is list or kind is tuple:
        return tuple(map(_identity, value))
    return (bool, value) if kind is bool else value


def identity_of(context: Context, value: JSON) -> Hashable:
    """An item's `_identity`, charged to the budget: a call pays for its lists' lengths, and not for their depth."""
    if type(value) is str:
        return value
    weigh(context, value)
    return _identity(value)


def _overlap(name: str, *, shared: bool) -> Function:
    """The function that keeps the items of one list that another list has (`shared`), or lacks."""

    def run(context: Context, items: list[JSON] | None, others: list[JSON] | None) -> list[JSON]:
        if not items:
            return []
        known = {other if type(other) is str else identity_of(context, other) for other in others or ()}
        return [
            item for item in items if ((item if type(item) is str else identity_of(context, item)) in known) is shared
        ]

    return Function(name, ("array|null",) * 2, "array", run, takes_context=True, flow=Flow.SOME_ITEMS, selects=True)


def _unique(context: Context, items: list[JSON] | None) -> list[JSON]:
    first: dict[Hashable, JSON] = {}
    for item in items or ():
        first.setdefault(identity_of(context, item), item)
    return list(first.values())


def _label_match(context: Context, wanted: Object | None, labels: Object | None) -> bool:
    labels = labels or {}
    pairs = (wanted or {}).items()
    return all(
        key in labels and identity_of(context, labels[key]) == identity_of(context, value) for key, value in pairs
    )


def remainder(left: int, right: int) -> int:
    """It has the sign of `left`, as in Go and CEL."""
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


@memoize
def _as_written(number: float) -> tuple[int, int]:
    """The numerator and the denominator of a number as it is written in decimal: 0.1 is exactly a tenth."""
    from fractions import Fraction  # Slow to import, and whole numbers do not need it.

    return Fraction(repr(number)).as_integer_ratio()


def _arithmetic(name: str, operation: Callable[[int, int, int, int], tuple[int, int]]) -> Function:
    """Arithmetic on numbers as written in decimal, so that requests of 100m and 200m add up to exactly 300m.

    `operation` takes the fractions a/b and c/d, and gives a fraction. `Fraction` itself takes ten times as long.
    """

    def run(left: float, right: float) -> float:
        a, b = (left, 1) if type(left) is int else _as_written(left)
        c, d = (right, 1) if type(right) is int else _as_written(right)
        try:
            numerator, denominator = operation(a, b, c, d)
            whole, rest = divmod(numerator, denominator)
        except ZeroDivisionError:
            raise ValueError("division by zero") from None
        if abs(whole) > sys.float_info.max:
            raise ValueError("the result is too large")
        return numerator / denominator if rest else whole

    return Function(name, ("number", "number"), "number", run)


FUNCTIONS: Final = table(
    *parsing.KUBERNETES_VALUES,
    *kubernetes.FUNCTIONS,
    *local_time.FUNCTIONS,
    *regex.FUNCTIONS,
    Function("glob_match", ("string|array[string]", "string"), "boolean", operator.call, prepare={0: _globs}),
    Function("split", ("string", "string"), "array[string]", _split, takes_context=True),
    Function("to_lower", ("string",), "string", _recase(str.lower)),
    Function("to_upper", ("string",), "string", _recase(str.upper)),
    Function("trim", ("string", "string"), "string", _trim),
    Function("trim_prefix", ("string", "string"), "string", str.removeprefix),
    Function("replace_all", ("string",) * 3, "string", replace, takes_context=True),
    Function("concat_strings", ("string|number",), "string", _concat_strings, variadic=True, takes_context=True),
    _overlap("difference", shared=False),
    _overlap("intersection", shared=True),
    Function("unique", ("array|null",), "array", _unique, takes_context=True, flow=Flow.SOME_ITEMS),
    Function("label_match", ("object|null",) * 2, "boolean", _label_match, takes_context=True),
    _arithmetic("add", lambda a, b, c, d: (a * d + c * b, b * d)),
    _arithmetic("subtract", lambda a, b, c, d: (a * d - c * b, b * d)),
    _arithmetic("multiply", lambda a, b, c, d: (a * c, b * d)),
    _arithmetic("divide", lambda a, b, c, d: (a * d, b * c)),
    _arithmetic("modulo", lambda a, b, c, d: (remainder(a * d, c * b), b * d)),
    *parsing.ENCODINGS,
)
