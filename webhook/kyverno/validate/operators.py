"""The operators of conditions. Each takes the condition's value and gives a test of its key.

None of them raises for a mismatch of types: it is false, and so is a null key, for the negative operators too.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Final, TypeAlias

import msgspec

from webhook.base.data import JSON
from webhook.expr.budget import Context
from webhook.expr.values import NUMBERS, equal
from webhook.kube.duration import SECOND
from webhook.kube.glob import compile_globs, glob_match, has_wildcard
from webhook.kube.semver import parse_version
from webhook.kyverno.validate.pattern_syntax import RANGE, compile_scalar
from webhook.kyverno.variables.scalars import Integer, as_duration, as_float, as_quantity, printed

KeyTest: TypeAlias = Callable[[JSON, Context], bool]
_Order: TypeAlias = Callable[[Any, Any], bool]


def _durations(key: JSON, value: JSON) -> tuple[int, int] | None:
    """The key and the value in nanoseconds, if one is a duration and the other a duration or a number of seconds."""
    left = as_duration(key) if type(key) is str and key != "0" else None
    right = as_duration(value) if type(value) is str and value != "0" else None
    if left is None:
        return (int(key) * SECOND, right) if right is not None and type(key) in NUMBERS else None
    if right is None:
        return (left, int(value) * SECOND) if type(value) in NUMBERS else None
    return left, right


def _equality(key: JSON, value: JSON, strict: bool) -> bool | None:
    """Whether a key equals a value. None where neither `Equals` nor `NotEquals` holds."""
    kind = type(key)
    if kind is str:
        if pair := _durations(key, value):
            return pair[0] == pair[1]
        if type(value) is not str:
            return False
        if value and (amount := as_quantity(key)) is not None:
            if (other := as_quantity(value)) is not None:
                return amount == other  # type: ignore[no-any-return]
            if not strict:
                return None
        return glob_match(value, key)
    if kind in NUMBERS and type(value) is str:
        return as_float(value) == key  # type: ignore[no-any-return]
    return None if key is None else equal(key, value)


def _equals(wanted: bool, value: JSON, strict: bool = False) -> KeyTest:
    return lambda key, _: _equality(key, value, strict) is wanted


def _ordered(order: _Order, key: JSON, value: JSON) -> bool:
    if pair := _durations(key, value):
        return order(*pair)
    if type(key) in NUMBERS:
        number = as_float(value) if type(value) is str else value
        return type(number) in NUMBERS and order(key, number)
    if type(key) is not str:
        return False
    if type(value) is str and None not in (amounts := (as_quantity(key), as_quantity(value))):
        return order(*amounts)
    if (number := as_float(key)) is not None:
        return _ordered(order, number, value)
    try:
        return type(value) is str and order(parse_version(key), parse_version(value))
    except ValueError:
        return False


def _ordering(order: _Order, value: JSON) -> KeyTest:
    return lambda key, _: _ordered(order, key, value)


def _duration_ordering(order: _Order, value: JSON) -> KeyTest:
    def nanos(side: JSON) -> int | None:
        return as_duration(side) if type(side) is str else int(side) * SECOND if type(side) in NUMBERS else None

    limit = nanos(value)
    return lambda key, _: limit is not None and (amount := nanos(key)) is not None and order(amount, limit)


class _Items:
    """A list in which an item is found if either one globs the other."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self.matches = compile_globs(texts)
        self.globs = sum(map(has_wildcard, texts))

    def has(self, key: str, context: Context) -> bool:
        if self.globs > 8:
            context.spend(self.globs * (1 + len(key) // 256))
        if self.matches(key):
            return True
        if "*" not in key and "?" not in key:
            return False
        context.spend(len(self.texts) * (1 + len(key) // 16))
        return any(glob_match(key, text) for text in self.texts)


def json_strings(text: str, otherwise: list[str] | None) -> list[str] | None:
    """The JSON array of strings in `text`, None for other JSON, and `otherwise` if it is no JSON."""
    try:
        found = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return otherwise
    if found is None or (type(found) is list and all(item is None or type(item) is str for item in found)):
        return [item or "" for item in found or ()]
    return None


def _scalar_member(value: JSON, deprecated: bool) -> Callable[[str, Context], bool | None]:
    """A test of whether one key is in the value. It gives None for a value that is neither a list nor usable text."""
    if type(value) is list:
        return _Items([printed(item) for item in value]).has
    if type(value) is not str:
        return lambda key, _: None
    if not deprecated and (ends := RANGE(value)) and not ends[2]:
        within = compile_scalar(value)
        return lambda key, _: within(key)
    texts = json_strings(value, None if deprecated else [value])
    return lambda key, _: glob_match(value, key) or (None if texts is None else key in texts)


def _membership(combine: Callable[[Any], bool], inside: bool, value: JSON, strict: bool = False) -> KeyTest:
    """`AnyIn`, `AllIn`, `AnyNotIn` and `AllNotIn`. `combine` is `any` or `all`."""
    one = _scalar_member(value, False)
    many: Callable[[str, Context], bool | None] | None = None
    if type(value) is list:
        many = one
    elif type(value) is str and (ends := RANGE(value)) and not ends[2]:
        # For `AnyNotIn`, Kyverno asks whether the key is outside the range, and not whether it fails to be inside.
        flip = combine is any and not inside
        test = compile_scalar(value.replace("-", "!-", 1) if flip else value)
        many = lambda key, context: test(key) is not flip and (not strict or one(key, context))  # noqa: E731
    elif type(value) is str:
        texts = json_strings(value, [value])
        many = None if texts is None else _Items(texts).has
    elif combine is any and value is not None and type(value) is not dict:
        many = _Items([printed(value)]).has

    def holds(key: JSON, context: Context) -> bool:
        if type(key) is not list:
            return key is not None and type(key) is not dict and one(printed(key), context) is inside
        if not key:
            return many is not None and combine is all
        context.spend(len(key))
        if len(key) == 1 and printed(key[0]) == value:
            return inside
        return many is not None and combine(many(printed(item), context) is inside for item in key)

    return holds


def _subset(inside: bool, value: JSON) -> KeyTest:
    """The deprecated `In` and `NotIn`."""
    one = _scalar_member(value, True)
    texts = json_strings(value, None) if type(value) is str else value if type(value) is list else None
    known = set(texts) if texts is not None and all(type(text) is str for text in texts) else None

    def holds(key: JSON, context: Context) -> bool:
        if type(key) is not list:
            return key is not None and type(key) is not dict and one(printed(key), context) is inside
        if any(type(item) is not str for item in key):
            raise ValueError("a list given to In or NotIn as the key must hold only strings")
        if key == [value]:
            return True  # For NotIn as well, in Kyverno.
        return known is not None and known.issuperset(key) is inside

    return holds


_ORDERS: Final = {
    "GreaterThan": operator.gt,
    "GreaterThanOrEquals": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEquals": operator.le,
}
OPERATORS: Final[dict[str, Callable[[JSON], KeyTest]]] = {
    **dict.fromkeys(("Equals", "Equal"), partial(_equals, True)),
    **dict.fromkeys(("NotEquals", "NotEqual"), partial(_equals, False)),
    "AnyIn": partial(_membership, any, True),
    "AllIn": partial(_membership, all, True),
    "AnyNotIn": partial(_membership, any, False),
    "AllNotIn": partial(_membership, all, False),
    "In": partial(_subset, True),
    "NotIn": partial(_subset, False),
    **{name: partial(_ordering, order) for name, order in _ORDERS.items()},
    **{"Duration" + name: partial(_duration_ordering, order) for name, order in _ORDERS.items()},
}
#: For where true is the strict outcome. In Kyverno, a key that looks like a quantity neither equals other text nor
#: differs from it, and an item that is no amount is not outside a range.
STRICT_OPERATORS: Final[dict[str, Callable[[JSON], KeyTest]]] = {
    **OPERATORS,
    **dict.fromkeys(("Equals", "Equal"), partial(_equals, True, strict=True)),
    **dict.fromkeys(("NotEquals", "NotEqual"), partial(_equals, False, strict=True)),
    "AnyNotIn": partial(_membership, any, False, strict=True),
}


def as_written(value: JSON, nested: bool = False) -> JSON:
    """A condition's key or value, with the numbers that Kyverno keeps as integers marked."""
    if type(value) is list:
        return [as_written(item, True) for item in value]
    if type(value) is dict:
        return {key: as_written(item, True) for key, item in value.items()}
    return Integer(value) if nested and type(value) in NUMBERS and value == int(value) else value
