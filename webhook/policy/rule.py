"""One rule of a policy, parsed and analysed."""

from typing import Final

from msgspec import Struct

from webhook.base.data import EACH_VALUE, Path
from webhook.documents.place import Place
from webhook.expr.functions.function import Flow
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import Node
from webhook.policy.evaluator import Evaluator
from webhook.policy.expression import FUNCTIONS, Expression, parse_loop, parse_template
from webhook.policy.findings.compared_values import witnesses, witnesses_beside_items
from webhook.policy.findings.fields import Field, conjuncts, fields_in, forbidden, sources
from webhook.policy.findings.locator import Locator, locator_for, object_path
from webhook.policy.model import RuleSpec
from webhook.policy.names import Names

#: The nodes and the flows of functions that leave out none of the items that they meet.
_KEEPING_NODES: Final = frozenset(
    {"field", "subexpression", "pipe", "identity", "projection", "value_projection", "flatten"}
)
_KEEPING_FLOWS: Final = (Flow.ALL_ITEMS, Flow.ENTRIES)


class Loop(Struct):
    name: str
    source: Expression
    locator: Locator
    #: The enclosing loop whose item holds this one's, if there is one.
    parent: int | None
    #: It visits every place that its locator searches.
    takes_all: bool


class Offenders(Struct):
    """A list that must be empty, and what finds its items in the object."""

    node: Node
    locator: Locator


class Conjunct(Struct):
    """One operand of the `&&`s at the top of an assertion."""

    node: Node
    #: The fields that may be the offending one.
    suspects: list[Field]
    offenders: Offenders | None
    #: What the update rule compares when it fails, besides the offenders.
    witnesses: list[Node]


class Guard(Struct):
    """A `when`, tested as soon as the loops whose bindings it uses have begun."""

    expression: Expression
    depth: int


class ParsedRule:
    def __init__(self, spec: RuleSpec, place: Place, names: Names, policy_guards: list[Expression]) -> None:
        self.names = names
        owner = f'rule "{spec.name}"'
        self.assertion = Expression.parse(spec.assertion, place.at("assert"), owner)
        self.message = parse_template(spec.message, place.at("message"), owner)
        self.message = self.message or [f"{' '.join(spec.assertion.split())} is not true"]
        self.fix = parse_template(spec.fix, place.at("fix"), owner)
        when, field = (
            [Expression.parse(text, place.at(key), owner)] if text else []
            for key, text in (("when", spec.when), ("field", spec.field))
        )
        if isinstance(spec.for_each, str):
            loops = [parse_loop(spec.for_each, place.at("forEach"), owner)]
        else:
            loops = [parse_loop(text, place.at("forEach", i), owner) for i, text in enumerate(spec.for_each or ())]
        placeholders = [part for part in (*self.message, *self.fix) if isinstance(part, Expression)]
        #: All but the policy's variables.
        self.expressions = [*policy_guards, *(each for _, each in loops), *when, self.assertion, *field, *placeholders]

        self.analysis: Analysis = names.analysis(self.expressions)
        for guard in policy_guards:
            self.analysis.use(names.follow(self.analysis, guard))
        self.loops: list[Loop] = []
        self._fields_in: dict[Node, list[Field]] = {}
        #: The names whose values come from the object.
        self._varying = {"object", "oldObject", "pod", "containers"}
        for name, source in loops:
            self._add_loop(name, source)
        self.evaluator = Evaluator(names, self.bindings)
        for expression in (*when, self.assertion, *field, *placeholders):
            self.analysis.use(names.follow(self.analysis, expression))
        self.guards = [Guard(guard, 0) for guard in policy_guards] + [Guard(each, self._depth(each)) for each in when]
        for expression in (*field, *placeholders):
            names.require_compiles(expression, self.bindings)

        if field and not self._located(field[0].tree):
            raise field[0].place.error(f"{owner}: field must be a path into the object", "such as container.image")
        parts = conjuncts(self.assertion.tree)
        self.conjuncts = [self._conjunct(node, field[0].tree if field else None) for node in parts]
        asserted = [each for node in parts for each in self._fields(node)]
        #: A failure is about nothing but its offending field.
        self.has_one_field = len(asserted) == 1 and not field
        chosen = self._what_chooses(asserted)
        #: A failure says something about the new object, and so can be one that the old object had too.
        self.reads_object = any(each.name != "oldObject" for each in asserted) or any(map(self._fields, chosen))
        for conjunct in self.conjuncts:
            conjunct.witnesses += chosen
            conjunct.suspects = conjunct.suspects or self._last_resort(asserted)
            for node in (*conjunct.witnesses, *(each.node for each in conjunct.suspects)):
                self.analysis.use(self._shape(node))
            for each in conjunct.suspects:
                if each.name in self.bindings and each.steps == ("key",):
                    self.analysis.use(self.analysis.root.fields[each.name].field("value"))
        for name in self.bindings:
            self.analysis.reach(self.analysis.root.fields[name].field("name"))
        #: What the rule reads, from the names in its scope.
        self.origins = self.analysis.reads()

    @property
    def bindings(self) -> list[str]:
        return [loop.name for loop in self.loops]

    def reads(self) -> frozenset[Path]:
        return frozenset(filter(None, map(object_path, self.origins)))

    def reads_from(self, *prefix: str) -> bool:
        return any(
            all(step in (wanted, EACH_VALUE) for step, wanted in zip(origin, prefix, strict=False))
            for origin in self.origins
            if origin[:1] == prefix[:1]
        )

    def _add_loop(self, name: str, source: Expression) -> None:
        outer = self.bindings
        item = self.names.bind_loop(self.analysis, name, source, outer)
        parts = sources(source.tree, self.names.variables)
        named = {part.value for part in parts if part.type == "field"}
        parent = max((depth for depth, each in enumerate(outer) if each in named), default=None)
        takes_all = all(map(_keeps_every_item, parts))
        if self._fields(source.tree):
            self._varying.add(name)
        self.loops.append(Loop(name, source, locator_for(item), parent, takes_all))

    def _depth(self, guard: Expression) -> int:
        root = self.analysis.root
        used = {node.value for node in guard.tree.walk() if node.type == "field" and self.analysis.inputs[node] is root}
        return max((depth for depth, name in enumerate(self.bindings, 1) if name in used), default=0)

    def _shape(self, node: Node) -> Origins:
        return self.analysis.outputs.get(node) or self.analysis.visit(node)

    def _fields(self, node: Node) -> list[Field]:
        """The fields of a part that come from the object."""
        if node not in self._fields_in:
            self._fields_in[node] = fields_in(node, self.names.variables)
        fields = self._fields_in[node]
        return [each for each in fields if each.name in self._varying or _through_request(each)]

    def _may_vary(self, node: Node) -> bool:
        """Whether a witness can have another value for the old object. A Namespace is its own `namespaceObject`."""
        parts = sources(node, self.names.variables)
        named = {part.value for part in parts if part.type == "field"}
        return bool(self._fields(node) or named & {*self._varying, "namespaceObject"})

    def _located(self, node: Node) -> list[Field]:
        """The fields that have a place in the object, those of the innermost loop first."""
        order = [loop.name for loop in reversed(self.loops) if loop.locator.patterns]
        order += ["containers", "pod", "object", "request", "oldObject"]
        fields = [each for each in self._fields(node) if each.name in order]
        return sorted(fields, key=lambda each: order.index(each.name))

    def _conjunct(self, node: Node, field: Node | None) -> Conjunct:
        variables = self.names.variables
        listed = None if field else forbidden(node, variables)
        locator = listed and locator_for(self._shape(listed).items())
        if listed and locator and locator.patterns:
            offenders, telling = Offenders(listed, locator), witnesses_beside_items(listed, variables)
        else:
            offenders, telling = None, witnesses(node, variables, fails_if=False)
        return Conjunct(node, self._located(field or node), offenders, list(filter(self._may_vary, telling)))

    def _what_chooses(self, asserted: list[Field]) -> list[Node]:
        """The witnesses of `when` and of the loops' filters, which can be where the offending value is tested."""
        variables = self.names.variables
        chosen: list[Node] = []
        for guard in self.guards:
            found = witnesses(guard.expression.tree, variables, fails_if=True)
            # The old object is judged as a CREATE, which can meet a `when` on the change that no update of it has met.
            read = (each for node in found for each in fields_in(node, variables))
            strict = not asserted or any(map(_is_about_change, read))
            for node in filter(self._may_vary, found):
                fields = self._fields(node)
                if strict or not fields or not all(map(_stays_editable, fields)):
                    chosen.append(node)
        innermost = next((loop for loop in reversed(self.loops) if loop.name in self._varying), None)
        for loop in self.loops:
            item = Node("field", value=loop.name)
            chosen += filter(self._may_vary, witnesses_beside_items(loop.source.tree, variables, item))
            if loop is innermost and not any(each.name == loop.name for each in asserted):
                chosen.append(item)
        return chosen

    def _last_resort(self, asserted: list[Field]) -> list[Field]:
        """Where a loop or a `when` picks out the offenders and the assertion does not look at them."""
        name = next((loop.name for loop in reversed(self.loops) if loop.locator.patterns), None)
        if name:
            return [Field(Node("field", value=name), name)]
        return [] if asserted or not self.guards else self._located(self.guards[-1].expression.tree)


def _keeps_every_item(node: Node) -> bool:
    if node.type == "function_expression":
        return FUNCTIONS[node.value].flow in _KEEPING_FLOWS
    return node.type in _KEEPING_NODES


def _through_request(field: Field) -> bool:
    key = field.steps[0] if field.steps else None
    return field.name == "request" and (type(key) is not str or key in ("object", "oldObject"))


def _is_about_change(field: Field) -> bool:
    of_the_object = field.steps[:1] in (("object",), ("name",), ("namespace",))
    return field.name == "oldObject" or (field.name == "request" and not of_the_object)


def _stays_editable(field: Field) -> bool:
    steps = field.steps[1:] if field.name == "request" else field.steps
    return field.name in ("object", "request", "pod") and (steps[:1] == ("metadata",) or steps == ("spec", "replicas"))
