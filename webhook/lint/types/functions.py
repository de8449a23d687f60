"""Whether a function can take arguments of given types, and the type of its result."""

from collections.abc import Sequence
from typing import Final

from webhook.expr.budget import Context, OverBudget
from webhook.expr.calls import invoke
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Flow, Function
from webhook.expr.functions.structural import special_form
from webhook.expr.values import types_of
from webhook.lint.types.values import ANY, NULL, NUMBER, STRING, Type, TypeUnion, list_of, one, union

_IMAGE_FIELDS: Final = {"registry": STRING, "repository": STRING} | {
    key: STRING.or_null().with_gap(key) for key in ("tag", "digest")
}
#: The results of which more is known than `Function.returns` says.
_RESULTS: Final = {
    "image": one("object", name="the result of image()", fields=_IMAGE_FIELDS).or_null(),
    "keys": list_of(STRING),
    "split": list_of(STRING),
}


def call_works(function: Function, arguments: Sequence[TypeUnion]) -> bool:
    fitting = all(fits(value, function.param(position)) for position, value in enumerate(arguments))
    return fitting and not constant_error(function, arguments)


def fits(value: TypeUnion, declared: str) -> bool:
    """Whether a value can ever be of the type that a parameter declares."""
    if declared in ("any", "expref") or not value.known:
        return True
    allowed = declared.split("|")
    item_types = [each.removeprefix("array[").removesuffix("]") for each in allowed if each.startswith("array[")]
    return any(
        option.json in allowed or (option.json == "array" and any(map((option.rest or ANY).may_be, item_types)))
        for option in value.present or value.options
    )


def constant_error(function: Function, arguments: Sequence[TypeUnion]) -> Exception | None:
    """The error that a call raises, if all its arguments are constants, as in `quantity('1GB')`."""
    constant = all(len(each.options) == 1 and each.comes_from("literal", "params") for each in arguments)
    if arguments and constant and function.run is not special_form:
        try:
            invoke(Context(10_000), function, [each.options[0].values[0] for each in arguments])
        except (ValueError, EvaluationError) as error:
            return error
        except (ArithmeticError, RecursionError, OverBudget):
            pass
    return None


def result_of(function: Function, arguments: Sequence[TypeUnion]) -> TypeUnion:
    """The type of a call's result, where that follows from the types of its arguments alone."""
    first = arguments[0] if arguments else ANY
    match function.flow:
        case Flow.BRANCH:
            return union(arguments[1:]).with_gap("")
        case Flow.FIRST_SET:
            return union([*(each.not_null() for each in arguments[:-1]), arguments[-1]])
        case Flow.ALL_ITEMS:
            return list_of(union(each.items() for each in arguments))
        case Flow.ENTRIES:
            return list_of(one("object", name="an entry of items()", fields={"key": STRING, "value": first.members()}))
        case Flow.MEMBER:
            return union([first.members(), first.items()]).or_null().with_gap("")
        case Flow.SOME_ITEMS:
            return list_of(first.items())
        case Flow.ONE_ITEM:
            return first.items().or_null()
        case Flow.VALUES:
            return list_of(first.members())
        case Flow.REORDERED:
            return first.not_null().changed(values=(), origin="computed")
    if function.name == "quantity":
        return NUMBER.or_null().with_gap(first.gap)
    return _RESULTS.get(function.name) or _declared(function.returns)


def _declared(returns: str) -> TypeUnion:
    if returns == "any":
        return ANY
    special = {"null": NULL, "array": Type("array", rest=ANY), "object": Type("object", rest=ANY)}
    return TypeUnion(tuple(special.get(kind) or Type(kind) for kind in sorted(types_of(returns))))
