"""Evaluates the parts of a rule one at a time, for partial input, findings, `--explain` and `admit query`."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from webhook.base.data import JSON, Unknown, type_name
from webhook.engine.request import Request
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.names import Names

#: The current item of each forEach loop that has begun, outermost first.
Bindings: TypeAlias = tuple[JSON, ...]


def as_list(value: JSON) -> Sequence[JSON]:
    """The items that forEach visits in a value. Null has none."""
    if value is None or type(value) is list:
        return value or ()
    help = "; items() turns a map into one" if type(value) is dict else ""
    raise EvaluationError(f"forEach needs a list, and got {type_name(value)}{help}", "invalid-type")


class Evaluator:
    """Compiles each part on first use. `loops` are the names that the forEach loops bind, outermost first."""

    def __init__(self, names: Names, loops: Sequence[str]) -> None:
        self._names, self._loops = names, loops
        self._functions: dict[tuple[tuple[Node, ...], int, bool], Callable[..., Sequence[JSON]]] = {}

    def value(self, request: Request, node: Node, bindings: Bindings) -> JSON:
        """The value of one part. Raises whatever the part raises."""
        return self._function((node,), len(bindings), request.partial)(request, *bindings)[0]

    def items(self, request: Request, source: Node, bindings: Bindings) -> Sequence[JSON] | Unknown:
        """The items of the next forEach loop, or an `Unknown` if the input does not show whether there is a list."""
        value = self.value(request, source, bindings)
        shown = truth(value) if type(value) is dict else value
        return shown if type(shown) is Unknown else as_list(value)

    def _function(self, nodes: tuple[Node, ...], depth: int, partial: bool) -> Callable[..., Sequence[JSON]]:
        key = (nodes, depth, partial)
        if key not in self._functions:
            self._functions[key] = self._names.function(nodes, self._loops[:depth], partial)
        return self._functions[key]
