"""JMESPath's rules for values, called from generated code.

Python and JMESPath disagree about truth, equality and order. Every such difference lives here.
"""

from typing import Final, TypeAlias

from webhook.base.data import JSON, TYPE_NAMES, type_name
from webhook.expr.budget import BYTES_PER_STEP, CHARACTERS_PER_STEP, Context
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Function

Types: TypeAlias = frozenset[str]

ANY: Final[Types] = frozenset(TYPE_NAMES.values())
NUMBERS: Final = (int, float)
#: Strings up to this length, and lists and maps up to `SHORT_LIST`, cost a function no budget.
SHORT_STRING: Final = 256
SHORT_LIST: Final = 8


def types_of(declared: str) -> Types:
    """The types in a function's notation, such as `array[string]|null`."""
    return ANY if declared == "any" else frozenset(part.partition("[")[0] for part in declared.split("|"))


def truthy(value: JSON) -> bool:
    # Not bool(value): 0 is true in JMESPath, and `runAsUser: 0` must not look unset.
    return bool(value) or type(value) in NUMBERS


def equal(left: JSON, right: JSON, context: Context | None = None) -> bool:
    """Deep equality in which, unlike with `==`, `1` is not `true` and `0` is not `false`."""
    kind = type(left)
    if kind is not type(right):
        return kind in NUMBERS and type(right) in NUMBERS and bool(left == right)
    if kind is not list and kind is not dict:
        return bool(left == right)
    if len(left) != len(right):
        return False
    if context:
        context.spend(len(left))
    if kind is list:
        return all(equal(a, b, context) for a, b in zip(left, right, strict=True))
    return all(key in right and equal(value, right[key], context) for key, value in left.items())


def flatten(items: JSON, context: Context) -> JSON:
    if type(items) is not list:
        return None
    flat = []
    for item in items:
        if type(item) is list:
            context.spend(len(item) or 1)
            flat += item
        else:
            flat.append(item)
    return flat


def sliced(items: JSON, bounds: slice) -> JSON:
    if type(items) is not list:
        return None
    if bounds.step == 0:
        raise EvaluationError("the step of a slice cannot be 0")
    return items[bounds]


def accept(context: Context, function: Function, position: int, value: JSON) -> None:
    """Check the type of an argument, and charge for its length."""
    options, actual = function.param(position).split("|"), type_name(value)
    if actual == "string":
        context.spend(len(value) // (BYTES_PER_STEP if value.isascii() else CHARACTERS_PER_STEP))
    elif actual in ("array", "object"):
        context.spend(len(value))
    if actual in options or "any" in options:
        return
    if actual == "array" and value:
        actual = f"array[{'|'.join(sorted(set(map(type_name, value))))}]"
        if actual in options:
            return
    elif actual == "array" and any(option.startswith("array[") for option in options):
        return
    message = f"{function.name}() needs {' or '.join(options)} as argument {position + 1}, and got {actual}"
    raise EvaluationError(message, "invalid-type", function.name)
