"""How a function is declared: all that the compiler, the analysis of reads and `admit lint` know about it."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON


class Flow(Enum):
    """How a function passes its arguments' data on to its result, so that a path can be followed through it."""

    COMPUTED = auto()  # A new value, through which no path leads.
    ROOT = auto()  # The names in scope: root().
    BRANCH = auto()  # Its second or its third argument: if().
    FIRST_SET = auto()  # The first argument that is not null: not_null().
    ALL_ITEMS = auto()  # A list of the items of every argument: concat().
    ENTRIES = auto()  # A list with a {key, value} for each entry of a map: items().
    MEMBER = auto()  # The member of its first argument that the second names: lookup().
    MAPPED = auto()  # A list of what its &expression gives for each item: map().
    SOME_ITEMS = auto()  # A list of some or all of its first argument's items, in any order: sort(), difference().
    ONE_ITEM = auto()  # One item of its first argument, or null: max_by().
    VALUES = auto()  # A list of the values of a map: values().
    REORDERED = auto()  # Its argument, a list or a string, in another order: reverse().


class Function(Struct, frozen=True):
    """A function that expressions can call. The defaults of `flow`, `selects` and `total` are safe for any."""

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
    flow: Flow = Flow.COMPUTED
    #: It only picks data out of its arguments, so a fingerprint may hold its result instead of those arguments.
    selects: bool = False
    #: It raises only for an argument of the wrong type, so an unknown inside a list or map cannot make it raise.
    total: bool = False

    def param(self, position: int) -> str:
        return self.params[min(position, len(self.params) - 1)]


Functions: TypeAlias = Mapping[str, Function]


def table(*functions: Function) -> dict[str, Function]:
    return {function.name: function for function in functions}
