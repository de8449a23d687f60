"""Evaluates the parts of a rule one at a time, for partial input, findings, `--explain` and `admit query`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Final, TypeAlias

from webhook.base.data import JSON, Unknown, type_name
from webhook.engine.request import Request
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.expression import Template
from webhook.policy.names import Names

#: The current item of each forEach loop that has begun, outermost first.
Bindings: TypeAlias = tuple[JSON, ...]
#: What `Evaluator.values` gives for a part that raised.
_BROKEN: Final = Unknown((), "")


def as_list(value: JSON) -> Sequence[JSON]:
    if value is None or type(value) is list:
        return value or ()
    help = "; items() turns a map into one" if type(value) is dict else ""
    raise EvaluationError(f"forEach needs a list, and got {type_name(value)}{help}", "invalid-type")


class Evaluator:
    """Evaluates parts of expressions inside forEach loops. `loops` are the names that those bind, outermost first."""

    def __init__(self, names: Names, loops: Sequence[str]) -> None:
        self._values, self._loops = names.values, loops
        self._compiled: Callable[..., Callable[..., Sequence[JSON]]]
        self._compiled = cache(lambda parts, depth: names.values.function(parts, loops[:depth]))

    def value(self, request: Request, node: Node, bindings: Bindings) -> JSON:
        """The value of one part, which is compiled on first use, or interpreted for a partial request."""
        if request.partial:
            return self._values.interpret(request, node, dict(zip(self._loops, bindings, strict=False)))
        return self._compiled((node,), len(bindings))(request, *bindings)[0]

    def items(self, request: Request, source: Node, bindings: Bindings) -> Sequence[JSON] | Unknown:
        """The items of the next forEach loop, or an `Unknown` if the input does not show whether there is a list."""
        value = self.value(request, source, bindings)
        shown = truth(value) if type(value) is dict else value
        return shown if type(shown) is Unknown else as_list(value)

    def values(self, request: Request, parts: tuple[Node | Template, ...], bindings: Bindings) -> Sequence[JSON]:
        """The values of parts of a failed rule, in one call. A part that raises is unknown: the verdict stands."""
        if not request.partial:
            try:
                return self._compiled(parts, len(bindings))(request, *bindings)
            except Exception:
                pass  # Find out below which part raised.
        value = partial(self._value_or_broken, request, bindings)
        return [part.fill(value) if isinstance(part, Template) else value(part) for part in parts]

    def _value_or_broken(self, request: Request, bindings: Bindings, node: Node) -> JSON:
        try:
            return self.value(request, node, bindings)
        except Exception:
            return _BROKEN
