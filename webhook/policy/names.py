"""The names that a policy's expressions can use: what each may hold, and the code that fetches it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Final, NoReturn

from webhook.base.data import EACH_ITEM, JSON, Object, Unknown, dig
from webhook.base.text import closest, suggest
from webhook.documents.place import Place
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.expr.emitter import Emitter, Value
from webhook.expr.errors import ExpressionError
from webhook.expr.generator import Generator, Virtual
from webhook.expr.partial import Interpreter, LazyMap, note_risk, with_risk
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import Node
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.policy.expression import FUNCTIONS, Expression, Template
from webhook.policy.model import Data
from webhook.policy.signer_functions import NO_SIGNERS, Signers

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
_OLD_POD: Final = {"oldPod": "pod", "oldContainers": "containers"}
OLD_NAMES: Final = frozenset({"oldObject", *_OLD_POD})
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
_REQUEST_KEYS: Final = (*_REQUEST_FETCH, "kind", "name", "namespace", "resource", "subResource")
_UNSET: Final = object()
#: A value that took more steps than this to work out may take over a megabyte.
_COSTLY_STEPS: Final = 32_768


class Names:
    """The names that the rules of one policy share: the built-in ones, params, data and variables."""

    def __init__(self, params: Object, has_pods: bool, signers: Signers = NO_SIGNERS) -> None:
        self.params, self.signers = params, signers
        self._functions = FUNCTIONS | signers.functions if signers.members else FUNCTIONS
        self.variables: dict[str, Expression] = {}
        self.data: dict[str, Source] = {}
        #: The names in `data` that have `indexBy`, each with that expression.
        self.index_by: dict[str, Expression] = {}
        #: The indexes that the code generated so far searches, in the order of their first use.
        self.indexes: dict[tuple[Source, Index], None] = {}
        self._collections: dict[str, Callable[[Generator], Virtual]] = {}
        self._getters: dict[str, Callable[[Request], JSON]] = {}
        self._reader = cache(self._compile_reader)
        self._origins = {
            name: Origins.at(name) for name in ("object", "oldObject", "request", "namespaceObject", "params")
        }
        if has_pods:
            for pod, containers in (("pod", "containers"), ("oldPod", "oldContainers")):
                paths = frozenset((pod, "spec", key, EACH_ITEM) for key in CONTAINER_LISTS)
                self._origins |= {pod: Origins.at(pod), containers: Origins(item=Origins(paths))}

    def require_free(self, name: str, place: Place, also_taken: Sequence[str] = ()) -> None:
        built_in = (self._origins.keys() | _FETCH.keys()) - _OLD_POD.keys()
        if name in (*built_in, *self.data, *self.variables, *also_taken, "true", "false", "null"):
            raise place.error(f'the name "{name}" is already taken', "choose another")

    def old_names(self) -> frozenset[str]:
        """The names whose values come from the stored object."""
        return OLD_NAMES - self.data.keys() - self.variables.keys()

    def add_data(self, data: Data, place: Place) -> None:
        from webhook.policy.data import IndexedData, ListedData, index_by_of, source_of  # Few policies need them.

        name, source, index_by = data.name, source_of(data, place), index_by_of(data, place)
        self.require_free(name, place.at("name"))
        self.data[name] = source
        self._origins[name] = Origins.at("data", name)
        if source.name:
            self._add_getter(name, lambda request: [request.lookups.get(source, source.namespace, source.name)])
            return

        def used(index: "Index") -> None:
            self.indexes[source, index] = None

        if index_by:
            self.index_by[name] = index_by
        collection = IndexedData(source, index_by, used) if index_by else ListedData(source, used)
        self._collections[name] = collection.generate

    def add_variable(self, name: str, expression: Expression, place: Place) -> None:
        # An earlier variable may have used the name in its built-in meaning.
        is_used = name in _OLD_POD and any(name in each.tree.field_names() for each in self.variables.values())
        self.require_free(name, place, [name] if is_used else [])
        self._origins.pop(name, None)
        self.follow(self.analysis([expression]), expression)
        self.variables[name] = expression
        with expression.blamed():
            self._add_getter(name, self.function([expression.tree], ()))

    def analysis(self, expressions: Sequence[Expression]) -> Analysis:
        """An analysis whose root has the built-in names, and the variables that these expressions may use."""
        words = {name for each in expressions for name in each.tree.field_names()}
        for name, variable in reversed(self.variables.items()):
            if name in words:
                words |= variable.tree.field_names()
        analysis = Analysis(FUNCTIONS, Origins(fields=dict(self._origins)))
        for name, variable in self.variables.items():
            if name in words:
                analysis.root.fields[name] = analysis.visit(variable.tree)
        if self.signers.param:
            used = (variable for name, variable in self.variables.items() if name in words)
            if any(each.asks_signers for each in (*expressions, *used)):
                analysis.use(Origins.at("params", self.signers.param))
        return analysis

    def follow(self, analysis: Analysis, expression: Expression) -> Origins:
        """Add an expression to an analysis, refusing the names in it that cannot be meant."""
        origins = analysis.visit(expression.tree)
        with expression.blamed():
            for node in expression.tree.walk():
                if node.type == "field":
                    self._check_name(node, expression, analysis)
        return origins

    def bind_loop(self, analysis: Analysis, name: str, source: Expression, outer: Sequence[str]) -> Origins:
        """Add a forEach loop inside the loops named `outer` to an analysis. Returns the origins of its items."""
        self.require_free(name, source.place, outer)
        item = analysis.root.fields[name] = analysis.reach(self.follow(analysis, source).items())
        return item

    def require_compiles(self, expression: Expression, loops: Sequence[str]) -> None:
        """Report now the mistakes in an expression that is compiled only on first use, such as a bad regex."""
        with expression.blamed():
            self.generator(Emitter(), dict.fromkeys(loops, Value("b"))).value(expression.tree)

    def _check_name(self, node: Node, expression: Expression, analysis: Analysis) -> None:
        name, holder, known = node.value, analysis.inputs[node], analysis.root.fields
        if holder is analysis.root:
            if name not in known:
                help = suggest(name, [*known, *self.variables])
                if name in ("pod", "containers", *_OLD_POD):
                    help = "it exists where match.kinds has Workload, Pod or a pod controller"
                elif name in ("spec", "metadata", "data", "status", "kind"):
                    help = f"write object.{name}"
                elif name == "variables":
                    help = "a variable goes by its bare name"
                elif expression.text[node.offset] == '"' or not closest(name, [*known, *self.variables]):
                    help = f"a string is written '{name}'; the names here are {', '.join(sorted(known))}"
                raise node.error(f'unknown name "{name}"', help)
        elif holder.paths == {("params",)} and name not in self.params:
            raise node.error(f'unknown param "{name}"', suggest(name, self.params) or "declare it under spec.params")
        elif holder.paths == {("request",)} and name not in _REQUEST_KEYS:
            raise node.error(f'a request has no "{name}"', suggest(name, _REQUEST_KEYS))
        elif name in known and name != "containers" and expression.is_bare(node):
            help = f"write root().{name} for the name in scope, or @.{name} for the field"
            raise node.error(f'here "{name}" is a field of the current item', help)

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
                return out.constant(self.params)
            if name == "request":
                return Virtual(request_field, lambda: fetch("r.admission()"))
            if name in self._collections:
                return self._collections[name](generator)
            if name in _OLD_POD and name not in self._getters:
                return fetch(f"{out.bind(_as_stored)}(r).{_OLD_POD[name]}")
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
            if name not in self.variables:
                return bound[name] if name in bound else self._reader(name)(request)[0]
            if (self, name) not in request.memo:
                request.memo[self, name] = with_risk(self.interpret, request, self.variables[name].tree, {})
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
        owners = request.memo.setdefault(Names, {})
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
        stored.find_pod(None if stored.subject is None else request.pod_path, request.prediction)
    return stored


def _name_or_namespace(request: Request, key: str) -> JSON:
    """`request.name` or `request.namespace`, which are unknown if the object's are."""
    if request.partial and type(unknown := dig(request.subject, ("metadata", key))) is Unknown:
        return unknown
    return (request.name if key == "name" else request.namespace) or None
