"""The small syntax of a pattern: anchors such as `=(key)`, and scalars such as `">=2 & <10"` or `"!*:latest"`."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

from webhook.base.data import JSON, Path, children
from webhook.base.memo import memoize
from webhook.expr.values import NUMBERS
from webhook.kube.glob import compile_glob
from webhook.kyverno.variables.scalars import as_duration, as_float, as_quantity, scientific

CONDITIONAL, GLOBAL, EXISTENCE, NEGATION, ADDITION, PLAIN = "", "<", "^", "X", "+", "plain"
_ANCHOR: Final = re.compile(r"([+<=X^]?)\((.+)\)").fullmatch


def parse_key(key: str) -> tuple[str, str]:
    """The sort of anchor, such as `=`, and the key in the resource."""
    anchor = _ANCHOR(key.strip())
    return (anchor[1], anchor[2]) if anchor else (PLAIN, key)


def sort_and_key(key: str) -> tuple[str, str]:
    """`parse_key` for matching: `+()` means nothing in validation, so its marks are part of the key."""
    sort, name = parse_key(key)
    return (PLAIN, key) if sort == ADDITION else (sort, name)


def anchors_in(pattern: JSON, at: Path = ()) -> Iterator[tuple[str, Path, JSON]]:
    """The sort, the path and the value of each anchor, at any depth."""
    for step, child in children(pattern):
        if type(step) is str and (sort := parse_key(step)[0]) != PLAIN:
            yield sort, (*at, step), child
        yield from anchors_in(child, (*at, step))


ValueTest: TypeAlias = Callable[[JSON], bool]

_END: Final = r"([-|+]?[0-9]++(?:\.[0-9]++)?[A-Za-z]*+)"
RANGE: Final = re.compile(rf"{_END}(!?)-{_END}").fullmatch
_ORDER: Final[dict[str, Callable[[Any, Any], bool]]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    "!": operator.ne,
    "": operator.eq,
}


def compile_scalar(pattern: JSON) -> ValueTest:
    if type(pattern) is str:
        return _text_pattern(pattern)
    if type(pattern) is bool:
        return lambda value: value is pattern
    if pattern is None:
        return lambda value: not value and type(value) not in (list, dict)
    fractional = pattern != int(pattern)

    def test(value: JSON) -> bool:
        if type(value) is str:
            return (fractional or value.lstrip("+-").isdigit()) and as_float(value) == pattern
        return type(value) in NUMBERS and value == pattern

    return test


@memoize
def _text_pattern(pattern: str) -> ValueTest:
    choices = [[_term(term.strip(" ")) for term in choice.split("&")] for choice in pattern.split("|")]
    if len(choices) == 1 and len(choices[0]) == 1:
        only = choices[0][0]
        return lambda value: value == pattern or only(value)

    def test(value: JSON) -> bool:
        for terms in choices:
            for term in terms:
                if not term(value):
                    break
            else:
                return True
        return value == pattern  # type: ignore[no-any-return]

    return test


def operator_of(term: str) -> str:
    """The operator that opens a term such as `>=2`. Empty for equality."""
    return next(sign for sign in _ORDER if term.startswith(sign)) if len(term) > 1 else ""


def _term(term: str) -> ValueTest:
    if ends := RANGE(term):
        if ends[2]:
            below, above = _comparison("<", ends[1]), _comparison(">", ends[3])
            return lambda value: below(value) or above(value)
        first, last = _comparison(">=", ends[1]), _comparison("<=", ends[3])
        return lambda value: first(value) and last(value)
    sign = operator_of(term)
    return _comparison(sign, term[len(sign) :].strip())


def _comparison(sign: str, operand: str) -> ValueTest:
    """Compare a value with `operand`: as durations if both are, else as quantities, else as text with a glob."""
    glob, wanted, can_glob = compile_glob(operand), not sign, sign in ("", "!")

    def as_text(value: JSON) -> bool:
        kind = type(value)
        if kind is not str:
            if kind is bool or kind is int:
                value = str(value).lower()
            elif kind is float:
                value = scientific(value, "E{:+03d}")
            else:
                return False
        return can_glob and glob(value) is wanted

    readings = [(read, limit) for read in (as_duration, as_quantity) if (limit := read(operand)) is not None]
    if not readings:
        return as_text
    order = _ORDER[sign]

    def as_amount(value: JSON) -> bool:
        kind = type(value)
        if kind is str or kind in NUMBERS or value is None:
            text = f"{value:f}" if kind is float else "0" if value is None else str(value)
            for read, limit in readings:
                if (amount := read(text)) is not None:
                    return order(amount, limit)
        return as_text(value)

    return as_amount
