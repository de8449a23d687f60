"""How a function is declared to the compiler, which checks its name, arity and argument types."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON


class Function(Struct, frozen=True):
    name: str
    #: A type for each argument: `any`, `expref`, or a union with `|` of `string`, `number`, `boolean`, `object`,
    #: `array`, `null`, `array[string]` and `array[number]`. An `expref` arrives as a Python function of one value.
    params: tuple[str, ...]
    #: The type of the result, in the same notation. Generated code relies on it.
    returns: str
    #: Gets arguments of the declared types, and changes none. For a bad value it raises `EvaluationError` or
    #: `ValueError`.
    run: Callable[..., JSON]
    #: The last parameter may be repeated.
    variadic: bool = False
    #: By position, what turns an argument into the form that `run` takes, such as a pattern into a matcher. It is
    #: called at load for a constant, where its `ValueError` is a load error, and on each call otherwise.
    prepare: Mapping[int, Callable[[Any], Any]] = {}
    #: `run` takes the evaluation's `Context` first, for the clock or to spend budget beyond its arguments' length.
    takes_context: bool = False


Functions: TypeAlias = Mapping[str, Function]


def table(*functions: Function) -> dict[str, Function]:
    return {function.name: function for function in functions}
