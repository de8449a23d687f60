"""Admit's functions for moving through data. The analysis of reads follows paths through them."""

from typing import Final

from webhook.base.data import JSON
from webhook.expr.functions.function import Flow, Function, table


def lookup(collection: JSON, key: JSON) -> JSON:
    if type(collection) is dict:
        return collection.get(key) if type(key) is str else None
    if type(collection) is list and type(key) in (int, float) and key == int(key):
        return collection[int(key)] if -len(collection) <= key < len(collection) else None
    return None


def items(mapping: JSON) -> JSON:
    return [{"key": key, "value": value} for key, value in (mapping or {}).items()]


def concat(*lists: JSON) -> JSON:
    return [item for each in lists for item in each or ()]


def special_form(*arguments: JSON) -> JSON:
    """Stands for `if`, which evaluates only one branch, and `root`, which needs the scope."""
    raise AssertionError("the compiler generates this function in place")


_COLLECTION: Final = "object|array|null"

STRUCTURAL: Final = table(
    Function("concat", ("array|null",), "array", concat, variadic=True, flow=Flow.ALL_ITEMS, selects=True, total=True),
    Function("if", ("any", "any", "any"), "any", special_form, flow=Flow.BRANCH, selects=True),
    Function("items", ("object|null",), "array", items, flow=Flow.ENTRIES, selects=True, total=True),
    Function("lookup", (_COLLECTION, "string|number|null"), "any", lookup, flow=Flow.MEMBER, selects=True, total=True),
    Function("root", (), "any", special_form, flow=Flow.ROOT, selects=True),
)
