"""Arrays as sets, in linear time and with JMESPath's equality: 1 is 1.0, and is not true."""

from collections.abc import Hashable
from typing import Final

from webhook.base.data import JSON, Object
from webhook.expr.budget import Context
from webhook.expr.functions.function import Flow, Function
from webhook.expr.functions.standard import weigh


def identity(value: JSON) -> Hashable:
    """Something hashable that is equal for two values exactly when they are."""
    kind = type(value)
    if kind is dict:
        return frozenset([(key, identity(child)) for key, child in value.items()])
    if kind is list or kind is tuple:
        return tuple(map(identity, value))
    return (bool, value) if kind is bool else value


def _key(context: Context, value: JSON) -> Hashable:
    """An item's `identity`, charged to the budget: a call pays for its lists' lengths, and not for their depth."""
    if type(value) is str:
        return value
    weigh(context, value)
    return identity(value)


def _overlap(name: str, *, shared: bool) -> Function:
    """The function that keeps the items of one list that another list has (`shared`), or lacks."""

    def run(context: Context, items: list[JSON] | None, others: list[JSON] | None) -> list[JSON]:
        if not items:
            return []
        known = {other if type(other) is str else _key(context, other) for other in others or ()}
        return [item for item in items if ((item if type(item) is str else _key(context, item)) in known) is shared]

    return Function(name, ("array|null",) * 2, "array", run, takes_context=True, flow=Flow.SOME_ITEMS, selects=True)


def _unique(context: Context, items: list[JSON] | None) -> list[JSON]:
    first: dict[Hashable, JSON] = {}
    for item in items or ():
        first.setdefault(_key(context, item), item)
    return list(first.values())


def _label_match(context: Context, wanted: Object | None, labels: Object | None) -> bool:
    labels = labels or {}
    pairs = (wanted or {}).items()
    return all(key in labels and _key(context, labels[key]) == _key(context, value) for key, value in pairs)


FUNCTIONS: Final = (
    _overlap("difference", shared=False),
    _overlap("intersection", shared=True),
    Function("unique", ("array|null",), "array", _unique, takes_context=True, flow=Flow.SOME_ITEMS),
    Function("label_match", ("object|null",) * 2, "boolean", _label_match, takes_context=True),
)
