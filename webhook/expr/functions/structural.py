"""Admit's functions for getting about in data. The compiler and the analysis of reads see through them."""

from typing import Final

from webhook.base.data import JSON
from webhook.expr.functions.function import Function, table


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
    raise AssertionError("the compiler generates this function in place")


STRUCTURAL: Final = table(
    Function("concat", ("array|null",), "array", concat, variadic=True),
    Function("if", ("any", "any", "any"), "any", special_form),
    Function("items", ("object|null",), "array", items),
    Function("lookup", ("object|array|null", "string|number|null"), "any", lookup),
    Function("root", (), "any", special_form),
)
