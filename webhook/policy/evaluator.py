"""Evaluates the parts of a rule one at a time, for partial input, findings, `--explain` and `admit query`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Final, TypeAlias

from webhook.base.data import JSON, Unknown, type_name
from webhook.engine.request import Request
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.names import Names
from webhook.policy.template import Template

#: The current item of each forEach loop that has begun, outermost first.
Bindings: TypeAlias = tuple[JSON, ...]
#: The value, in a `Probe`, of a part that raised.
_BROKEN: Final = Unknown((), "")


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
        self._functions: dict[tuple[Node, int, bool], Callable[..., Sequence[JSON]]] = {}

    def value(self, request: Request, node: Node, bindings: Bindings) -> JSON:
        """The value of one part. Raises whatever the part raises."""
        key = (node, len(bindings), request.partial)
        if key not in self._functions:
            self._functions[key] = self.compile([node], len(bindings), request.partial)
        return self._functions[key](request, *bindings)[0]

    def items(self, request: Request, source: Node, bindings: Bindings) -> Sequence[JSON] | Unknown:
        """The items of the next forEach loop, or an `Unknown` if the input does not show whether there is a list."""
        value = self.value(request, source, bindings)
        shown = truth(value) if type(value) is dict else value
        return shown if type(shown) is Unknown else as_list(value)

    def compile(self, parts: Sequence[Node | Template], depth: int, partial: bool) -> Callable[..., Sequence[JSON]]:
        return self._names.function(parts, self._loops[:depth], partial)


class Probe:
    """Parts of a failed rule, evaluated in one call. One that raises is unknown, and cannot change the verdict."""

    def __init__(self, evaluator: Evaluator, parts: Iterable[Node | Template]) -> None:
        self._evaluator, self._parts = evaluator, list(parts)
        self._functions: dict[bool, Callable[..., Sequence[JSON]]] = {}

    def slot(self, node: Node) -> int:
        """Add a part, before first use. Returns its position in `values`."""
        if node not in self._parts:
            self._parts.append(node)
        return self._parts.index(node)

    def values(self, request: Request, bindings: Bindings) -> Sequence[JSON]:
        try:
            if request.partial not in self._functions:
                self._functions[request.partial] = self._evaluator.compile(self._parts, len(bindings), request.partial)
            return self._functions[request.partial](request, *bindings)
        except Exception:
            return self._one_by_one(request, bindings)

    def _one_by_one(self, request: Request, bindings: Bindings) -> list[JSON]:
        def value(node: Node) -> JSON:
            try:
                return self._evaluator.value(request, node, bindings)
            except Exception:
                return _BROKEN

        return [part.fill(value) if isinstance(part, Template) else value(part) for part in self._parts]
