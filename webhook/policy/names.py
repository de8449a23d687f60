"""The names that a policy's expressions can use: what each may hold, and the errors for those that are not there."""

from collections.abc import Sequence
from typing import Final

from webhook.base.data import EACH_ITEM, Object
from webhook.base.text import closest, suggest
from webhook.documents.place import Place
from webhook.engine.lookups import Source
from webhook.expr.emitter import Emitter, Value
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import Node
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.policy.expression import FUNCTIONS, Expression
from webhook.policy.model import Data
from webhook.policy.name_values import OLD_POD, REQUEST_KEYS, NameValues
from webhook.policy.signer_functions import NO_SIGNERS, Signers

OLD_NAMES: Final = frozenset({"oldObject", *OLD_POD})


class Names:
    """The names that the rules of one policy share: the built-in ones, params, data and variables."""

    def __init__(self, params: Object, has_pods: bool, signers: Signers = NO_SIGNERS) -> None:
        self.params, self.signers = params, signers
        self.values = NameValues(params, FUNCTIONS | signers.functions if signers.members else FUNCTIONS)
        self.variables: dict[str, Expression] = {}
        self.data: dict[str, Source] = {}
        #: The names in `data` that have `indexBy`, each with that expression.
        self.index_by: dict[str, Expression] = {}
        self._origins = {
            name: Origins.at(name) for name in ("object", "oldObject", "request", "namespaceObject", "params")
        }
        if has_pods:
            for pod, containers in (("pod", "containers"), ("oldPod", "oldContainers")):
                paths = frozenset((pod, "spec", key, EACH_ITEM) for key in CONTAINER_LISTS)
                self._origins |= {pod: Origins.at(pod), containers: Origins(item=Origins(paths))}

    def require_free(self, name: str, place: Place, also_taken: Sequence[str] = ()) -> None:
        built_in = (self._origins.keys() | {"pod", "containers"}) - OLD_POD.keys()
        if name in (*built_in, *self.data, *self.variables, *also_taken, "true", "false", "null"):
            raise place.error(f'the name "{name}" is already taken', "choose another")

    def old_names(self) -> frozenset[str]:
        """The names whose values come from the stored object."""
        return OLD_NAMES - self.data.keys() - self.variables.keys()

    def add_data(self, data: Data, place: Place) -> None:
        from webhook.policy.data import index_by_of, source_of  # Few policies need them.

        name, source, index_by = data.name, source_of(data, place), index_by_of(data, place)
        self.require_free(name, place.at("name"))
        self.data[name] = source
        self._origins[name] = Origins.at("data", name)
        if index_by:
            self.index_by[name] = index_by
        self.values.add_data(name, source, index_by)

    def add_variable(self, name: str, expression: Expression, place: Place) -> None:
        # An earlier variable may have used the name in its built-in meaning.
        is_used = name in OLD_POD and any(name in each.tree.field_names() for each in self.variables.values())
        self.require_free(name, place, [name] if is_used else [])
        self._origins.pop(name, None)
        self.follow(self.analysis([expression]), expression)
        self.variables[name] = expression
        with expression.blamed():
            self.values.add_variable(name, expression.tree)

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
            self.values.generator(Emitter(), dict.fromkeys(loops, Value("b"))).value(expression.tree)

    def _check_name(self, node: Node, expression: Expression, analysis: Analysis) -> None:
        name, holder, known = node.value, analysis.inputs[node], analysis.root.fields
        if holder is analysis.root:
            if name not in known:
                help = suggest(name, [*known, *self.variables])
                if name in ("pod", "containers", *OLD_POD):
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
        elif holder.paths == {("request",)} and name not in REQUEST_KEYS:
            raise node.error(f'a request has no "{name}"', suggest(name, REQUEST_KEYS))
        elif name in known and name != "containers" and expression.is_bare(node):
            help = f"write root().{name} for the name in scope, or @.{name} for the field"
            raise node.error(f'here "{name}" is a field of the current item', help)
