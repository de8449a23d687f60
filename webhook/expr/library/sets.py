"""Arrays as sets, in linear time and with JMESPath's equality: 1 is 1.0, and is not true."""

from collections.abc import Hashable
from typing import Final

from webhook.data import JSON, Object
from webhook.expr.function import Function


def identity(value: JSON) -> Hashable:
    """Something hashable that is equal for two values exactly when they are."""
    kind = type(value)
    if kind is dict:
        return frozenset([(key, identity(child)) for key, child in value.items()])
    if kind is list or kind is tuple:
        return tuple(map(identity, value))
    return (bool, value) if kind is bool else value


def _select(items: list[JSON] | None, others: list[JSON] | None, shared: bool) -> list[JSON]:
    if not items:
        return []
    known = {other if type(other) is str else identity(other) for other in others or ()}
    return [item for item in items if ((item if type(item) is str else identity(item)) in known) is shared]


def _unique(items: list[JSON] | None) -> list[JSON]:
    first: dict[Hashable, JSON] = {}
    for item in items or ():
        first.setdefault(identity(item), item)
    return list(first.values())


def _label_match(wanted: Object | None, labels: Object | None) -> bool:
    labels = labels or {}
    return all(key in labels and identity(labels[key]) == identity(value) for key, value in (wanted or {}).items())


FUNCTIONS: Final = (
    Function("difference", ("array|null",) * 2, "array", lambda items, others: _select(items, others, False)),
    Function("intersection", ("array|null",) * 2, "array", lambda items, others: _select(items, others, True)),
    Function("unique", ("array|null",), "array", _unique),
    Function("label_match", ("object|null",) * 2, "boolean", _label_match),
)
