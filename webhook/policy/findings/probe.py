"""Parts of a rule, evaluated after it has failed. They are compiled on first use, and cannot change the verdict."""

from collections.abc import Callable, Iterable, Sequence
from typing import Final

from webhook.base.data import JSON, Unknown
from webhook.engine.request import Request
from webhook.expr.tree import Node
from webhook.policy.names import Names

#: The value of a part that raised.
BROKEN: Final = Unknown((), "")


class Probe:
    def __init__(self, names: Names, bindings: Sequence[str], nodes: Iterable[Node] = ()) -> None:
        self._names, self._bindings, self._nodes = names, bindings, list(nodes)
        self._functions: dict[object, Callable[..., Sequence[JSON]]] = {}

    def slot(self, node: Node) -> int:
        """Add a part, before first use. Returns its position in `values`."""
        if node not in self._nodes:
            self._nodes.append(node)
        return self._nodes.index(node)

    def values(self, request: Request, bindings: tuple[JSON, ...]) -> Sequence[JSON]:
        try:
            function = self._functions.get(request.partial) or self._compile(request.partial, self._nodes, request)
            return function(request, *bindings)
        except Exception:
            return [self._or_broken(request, node, bindings) for node in self._nodes]

    def value(self, request: Request, node: Node, bindings: tuple[JSON, ...]) -> JSON:
        """Any one part. This raises what it raises."""
        key = (node, request.partial)
        return (self._functions.get(key) or self._compile(key, [node], request))(request, *bindings)[0]

    def _or_broken(self, request: Request, node: Node, bindings: tuple[JSON, ...]) -> JSON:
        try:
            return self.value(request, node, bindings)
        except Exception:
            return BROKEN

    def _compile(self, key: object, nodes: Sequence[Node], request: Request) -> Callable[..., Sequence[JSON]]:
        function = self._functions[key] = self._names.function(nodes, self._bindings, request.partial)
        return function
