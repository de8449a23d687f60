"""Gives the names in a policy's expressions their values for a request. `names.py` says which names there are."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Final, NoReturn

from webhook.base.data import JSON, Object, Unknown, dig
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.expr.emitter import Emitter, Value
from webhook.expr.errors import ExpressionError
from webhook.expr.functions.function import Functions
from webhook.expr.generator import Generator, Virtual
from webhook.expr.partial import Interpreter, LazyMap, note_risk, with_risk
from webhook.expr.tree import Node
from webhook.policy.expression import Expression, Template

if TYPE_CHECKING:  # Only a policy with `data` needs the module.
    from webhook.expr.indexes import Index

_FETCH: Final = {
    "object": "r.object",
    "oldObject": "r.old_object",
    "namespaceObject": "r.namespace_object()",
    "pod": "r.pod",
    "containers": "r.containers",
}
#: The names for the stored object's pod, each with its attribute of a `Request`. A policy may use them for its own
#: variables, data and loops.
OLD_POD: Final = {"oldPod": "pod", "oldContainers": "containers"}
_REQUEST_FETCH: Final = {
    "object": "r.object",
    "oldObject": "r.old_object",
    "operation": "r.target.operation",
    "userInfo": "r.user()",
    **{
        key: f"r.field('{key}')"
        for key in ("dryRun", "options", "requestKind", "requestResource", "requestSubResource", "uid")
    },
}
REQUEST_KEYS: Final = (*_REQUEST_FETCH, "kind", "name", "namespace", "resource", "subResource")
_UNSET: Final = object()
#: A value that took more steps than this to work out may take over a megabyte.
_COSTLY_STEPS: Final = 32_768


class NameValues:
    """Generates the code that fetches one policy's names. For a partial request, it interprets them."""

    def __init__(self, params: Object, functions: Functions) -> None:
        self._params, self._functions = params, functions
        #: The indexes that the code generated so far searches, in the order of their first use.
        self.indexes: dict[tuple[Source, Index], None] = {}
        self._variables: dict[str, Node] = {}
        self._collections: dict[str, Callable[[Generator], Virtual]] = {}
        self._getters: dict[str, Callable[[Request], JSON]] = {}
        self._reader = cache(self._compile_reader)

    def add_data(self, name: str, source: Source, index_by: Expression | None) -> None:
        from webhook.policy.data import IndexedData, ListedData  # Few policies need them.

        if source.name:
            self._add_getter(name, lambda request: [request.lookups.get(source, source.namespace, source.name)])
            return

        def used(index: "Index") -> None:
            self.indexes[source, index] = None

        collection = IndexedData(source, index_by, used) if index_by else ListedData(source, used)
        self._collections[name] = collection.generate

    def add_variable(self, name: str, tree: Node) -> None:
        self._variables[name] = tree
        self._add_getter(name, self.function([tree], ()))

    def generator(self, out: Emitter, bound: dict[str, Value], loops: int = 0) -> Generator:
        """A generator of code that can use these names. `bound` holds the loops' items, and may gain more."""

        def fetch(code: str) -> Value:
            return out.once(code, code)

        def request_field(key: str) -> Value:
            if key in ("name", "namespace"):
                return fetch(f"{out.bind(_name_or_namespace)}(r, {out.bind(key)})")
            return fetch(_REQUEST_FETCH.get(key) or f"r.admission().get({out.bind(key)})")

        def resolve(name: str) -> Value | Virtual:
            if name in bound:
                return bound[name]
            if name == "params":
                return out.constant(self._params)
            if name == "request":
                return Virtual(request_field, lambda: fetch("r.admission()"))
            if name in self._collections:
                return self._collections[name](generator)
            if name in OLD_POD and name not in self._getters:
                return fetch(f"{out.bind(_as_stored)}(r).{OLD_POD[name]}")
            return fetch(_FETCH.get(name) or f"{out.bind(self._getters[name])}(r)")

        generator = Generator(out, self._functions, Virtual(resolve, _refuse_whole_scope), loops)
        return generator

    def function(self, parts: Sequence[Node | Template], bindings: Sequence[str]) -> Callable[..., Any]:
        """Compile a function of a request and the loops' items that returns the value of each part."""
        parameters = [f"b{index}" for index in range(len(bindings))]
        out = Emitter("r", *parameters)
        bound = dict(zip(bindings, map(Value, parameters), strict=True))
        generator = self.generator(out, bound, len(bindings))
        codes = [
            part.generate(generator) if isinstance(part, Template) else generator.value(part).code for part in parts
        ]
        out.line(f"return [{', '.join(codes)}]")
        return out.build()

    def interpret(self, request: Request, node: Node, bound: Mapping[str, JSON]) -> JSON:
        """The value of an expression for a partial request. `bound` holds the loops' items."""

        def resolve(name: str) -> JSON:
            if name == "request":
                return LazyMap(lambda key: self._reader(name, key)(request)[0], request.admission)
            if name not in self._variables:
                return bound[name] if name in bound else self._reader(name)(request)[0]
            if (self, name) not in request.memo:
                request.memo[self, name] = with_risk(self.interpret, request, self._variables[name], {})
            # If an unknown could have made the variable raise, each rule that uses it must learn of that.
            value, risk = request.memo[self, name]
            note_risk(risk)
            return value

        scope = LazyMap(resolve, _refuse_whole_scope)
        return Interpreter(request, self._functions, scope).value(node, scope)

    def _compile_reader(self, *keys: str) -> Callable[[Request], Sequence[JSON]]:
        return self.function([Node("pipe", tuple(Node("field", value=key) for key in keys))], ())

    def _add_getter(self, name: str, evaluate: Callable[[Request], Sequence[JSON]]) -> None:
        """Let generated code work out a variable or fetch data, at most once for a request."""

        def get(request: Request) -> JSON:
            value = request.memo.get(get, _UNSET)
            if value is _UNSET:
                steps = request.steps
                value = request.memo[get] = evaluate(request)[0]
                if steps - request.steps > _COSTLY_STEPS:
                    self._make_room(request, get)
            return value

        self._getters[name] = get

    def _make_room(self, request: Request, getter: object) -> None:
        """Forget the costly values of other policies, which may be large and would add up over a request."""
        owners = request.memo.setdefault(NameValues, {})
        for other in [each for each, owner in owners.items() if owner is not self]:
            del owners[other], request.memo[other]
        owners[getter] = self


def _refuse_whole_scope() -> NoReturn:
    raise ExpressionError("the expression must start from a name", help="such as object, params or request")


def _as_stored(request: Request) -> Request:
    """A request whose `pod` and `containers` are those of the old object, or None if there is no such object."""
    if request.object is None:
        return request
    key = _as_stored, request.pod_path
    stored: Request | None = request.memo.get(key)
    if stored is None:
        stored = request.memo[key] = request.replace(object=None, fields=None)
        stored.made_from = None  # With the memo, that would be a cycle.
        stored.find_pod(None if stored.subject is None else request.pod_path, request.prediction)
    return stored


def _name_or_namespace(request: Request, key: str) -> JSON:
    """`request.name` or `request.namespace`, which are unknown if the object's are."""
    if request.partial and type(unknown := dig(request.subject, ("metadata", key))) is Unknown:
        return unknown
    return (request.name if key == "name" else request.namespace) or None
