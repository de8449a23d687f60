"""The functions of the JMESPath specification."""

import math
import re
from collections.abc import Callable
from typing import Final

from msgspec import json

from webhook.base.data import JSON, type_name
from webhook.expr.budget import CHARACTERS_PER_STEP, MAP_STEPS, Context
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Flow, Function, table
from webhook.expr.values import equal

_JSON_NUMBER: Final = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch


def contains(context: Context, subject: JSON, item: JSON) -> bool:
    if type(item) is str:
        return item in subject
    return type(subject) is list and any(equal(candidate, item, context) for candidate in subject)


def not_null(*values: JSON) -> JSON:
    for value in values:
        if value is not None:
            return value
    return None


def _to_number(value: JSON) -> JSON:
    if type(value) is not str:
        return value if type_name(value) == "number" else None
    if len(value) > 1000 or not (match := _JSON_NUMBER(value)):
        return None
    number = float(value) if match.lastindex else int(value)
    return number if abs(number) != math.inf else None


def to_string(context: Context, value: JSON) -> str:
    if type(value) is str:
        return value
    weigh(context, value)
    text = json.encode(value)
    context.spend(len(text) // CHARACTERS_PER_STEP)
    return text.decode()


def weigh(context: Context, value: JSON) -> None:
    """Charge for a value before it is written out: parts that it shares can make it far larger than its source."""
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is str:
            context.spend(len(item) // CHARACTERS_PER_STEP)
        elif type(item) is list:
            context.spend(1 + len(item))
            pending += item
        elif type(item) is dict:
            context.spend(MAP_STEPS + len(item) + sum(map(len, item)) // CHARACTERS_PER_STEP)
            pending += item.values()


def _join(context: Context, glue: str, parts: list[str]) -> str:
    context.spend((len(glue) * len(parts) + sum(map(len, parts))) // CHARACTERS_PER_STEP)
    return glue.join(parts)


def _keyed(name: str, items: list[JSON], key: Callable[[JSON], JSON]) -> Callable[[int], JSON]:
    keys = [key(item) for item in items]
    types = sorted({type_name(each) for each in keys})
    if types not in ([], ["number"], ["string"]):
        message = f"{name}() needs keys that are all numbers or all strings, and got {' and '.join(types)}"
        raise EvaluationError(message, "invalid-type", name)
    return keys.__getitem__


def _sort_by(items: list[JSON], key: Callable[[JSON], JSON]) -> JSON:
    return [items[index] for index in sorted(range(len(items)), key=_keyed("sort_by", items, key))]


def _extreme_by(pick: Callable[..., int]) -> Function:
    name = f"{pick.__name__}_by"

    def run(items: list[JSON], key: Callable[[JSON], JSON]) -> JSON:
        return items[pick(range(len(items)), key=_keyed(name, items, key))] if items else None

    return Function(name, ("array", "expref"), "any", run, flow=Flow.ONE_ITEM)


_ORDERED: Final = "array[number]|array[string]"

STANDARD: Final = table(
    Function("abs", ("number",), "number", abs),
    Function("avg", ("array[number]",), "number|null", lambda items: sum(items) / len(items) if items else None),
    Function("ceil", ("number",), "number", math.ceil),
    Function("contains", ("array|string", "any"), "boolean", contains, takes_context=True, total=True),
    Function("ends_with", ("string", "string"), "boolean", str.endswith),
    Function("floor", ("number",), "number", math.floor),
    Function("join", ("string", "array[string]"), "string", _join, takes_context=True),
    Function("keys", ("object",), "array", list, selects=True, total=True),
    Function("length", ("array|string|object",), "number", len, total=True),
    Function("map", ("expref", "array"), "array", lambda each, items: list(map(each, items)), flow=Flow.MAPPED),
    Function("max", (_ORDERED,), "number|string|null", lambda items: max(items, default=None)),
    _extreme_by(max),
    Function("merge", ("object",), "object", lambda *maps: {k: v for m in maps for k, v in m.items()}, variadic=True),
    Function("min", (_ORDERED,), "number|string|null", lambda items: min(items, default=None)),
    _extreme_by(min),
    Function("not_null", ("any",), "any", not_null, variadic=True, flow=Flow.FIRST_SET, selects=True, total=True),
    Function("reverse", ("array|string",), "array|string", lambda items: items[::-1], flow=Flow.REORDERED),
    Function("sort", (_ORDERED,), "array", sorted, flow=Flow.SOME_ITEMS, selects=True),
    Function("sort_by", ("array", "expref"), "array", _sort_by, flow=Flow.SOME_ITEMS),
    Function("starts_with", ("string", "string"), "boolean", str.startswith),
    Function("sum", ("array[number]",), "number", sum),
    Function("to_array", ("any",), "array", lambda value: value if type(value) is list else [value], total=True),
    Function("to_number", ("any",), "number|null", _to_number),
    Function("to_string", ("any",), "string", to_string, takes_context=True, total=True),
    Function("type", ("any",), "string", type_name, total=True),
    Function("values", ("object",), "array", lambda map_: [*map_.values()], flow=Flow.VALUES, selects=True, total=True),
)
