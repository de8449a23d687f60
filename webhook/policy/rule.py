"""One rule of a policy, parsed and analysed."""

from functools import cache
from typing import Final

from msgspec import Struct

from webhook.base.data import EACH_VALUE, Path
from webhook.documents.place import Place
from webhook.expr.functions.function import Flow
from webhook.expr.reads import Analysis
from webhook.expr.tree import Node, conjuncts, unparse
from webhook.policy.evaluator import Evaluator
from webhook.policy.expression import FUNCTIONS, Expression, Template, parse_loop
from webhook.policy.findings.compared_values import compared_beside_items, compared_values
from webhook.policy.findings.fields import Field, fields_in, forbidden, sources
from webhook.policy.findings.locator import Locator, Loop, locator_for, object_path
from webhook.policy.model import RuleSpec
from webhook.policy.names import Names

#: The nodes, and the flows of functions, that leave out none of the items that they meet.
_KEEPING: Final = {"field", "subexpression", "pipe", "identity", "projection", "value_projection", "flatten"}
_KEEPING_FLOWS: Final = {Flow.ALL_ITEMS, Flow.ENTRIES}


class Offenders(Struct):
    """A list that an assertion requires to be empty. Each of its items becomes a finding of its own."""

    node: Node
    locator: Locator


class Conjunct(Struct):
    """One operand of the `&&`s at the top of an assertion."""

    node: Node
    #: The offending field is the first of these that is set, or else the first.
    suspects: list[Field]
    offenders: Offenders | None
    #: The expressions whose values go into the fingerprint when it fails, besides the offenders.
    compared: list[Node]


class Guard(Struct):
    """A `when`, tested as soon as the loops whose items it uses have begun. `depth` counts those loops."""

    expression: Expression
    depth: int


class ParsedRule:
    """A rule's expressions, and all that can be worked out from them at load. Raises `InputError`."""

    def __init__(self, spec: RuleSpec, place: Place, names: Names, policy_guards: list[Expression]) -> None:
        self.names = names
        owner = f'rule "{spec.name}"'
        self.assertion = Expression.parse(spec.assertion, place.at("assert"), owner)
        self.message = Template.parse(spec.message, place.at("message"), owner)
        self.message.parts = self.message.parts or [f"{' '.join(spec.assertion.split())} is not true"]
        self.fix = Template.parse(spec.fix, place.at("fix"), owner)
        when = [Expression.parse(spec.when, place.at("when"), owner)] if spec.when else []
        field = [Expression.parse(spec.field, place.at("field"), owner)] if spec.field else []
        if isinstance(spec.for_each, str):
            loops = [parse_loop(spec.for_each, place.at("forEach"), owner)]
        else:
            loops = [parse_loop(text, place.at("forEach", i), owner) for i, text in enumerate(spec.for_each or ())]
        shown = [*field, *self.message.placeholders, *self.fix.placeholders]
        #: Every expression that the rule evaluates, other than the policy's variables.
        self.expressions = [*policy_guards, *(source for _, source in loops), *when, self.assertion, *shown]

        self.analysis: Analysis = names.analysis(self.expressions)
        for guard in policy_guards:
            self.analysis.use(names.follow(self.analysis, guard))
        self.loops: list[Loop] = []
        self._fields_in = cache(lambda node: fields_in(node, names.variables))
        #: The names whose values come from the object.
        self._old = names.old_names() - {name for name, _ in loops}
        self._varying = {"object", "pod", "containers", *self._old}
        for name, source in loops:
            self._add_loop(name, source)
        self.evaluator = Evaluator(names, self.bindings)
        for expression in (*when, self.assertion, *shown):
            self.analysis.use(names.follow(self.analysis, expression))
        self.guards = [Guard(guard, 0) for guard in policy_guards] + [Guard(each, self._depth(each)) for each in when]
        for expression in shown:
            names.require_compiles(expression, self.bindings)
        if field and not self._located(field[0].tree):
            raise field[0].place.error(f"{owner}: field must be a path into the object", "such as container.image")

        operands = conjuncts(self.assertion.tree)
        self.conjuncts = [self._conjunct(node, field[0].tree if field else None) for node in operands]
        asserted = [each for node in operands for each in self._fields(node)]
        #: The assertion reads one field only, so a failure is about the container, if any, that holds that field.
        self.has_one_field = len(asserted) == 1 and not field
        choosing = self._compared_in_filters(asserted)
        #: A failure depends on the new object, and so can be one that the old object had too.
        self.reads_object = any(each.name not in self._old for each in asserted) or any(map(self._fields, choosing))
        for conjunct in self.conjuncts:
            conjunct.compared += choosing
            conjunct.suspects = conjunct.suspects or self._fallback_suspects(asserted)
        self._read_what_findings_need()
        for conjunct in self.conjuncts:
            conjunct.suspects = _first_with_alternatives(conjunct.suspects)
        #: The paths that the rule reads, each starting with a name in its scope.
        self.origins = self.analysis.reads()

    @property
    def bindings(self) -> list[str]:
        """The names that the loops bind, outermost first."""
        return [loop.name for loop in self.loops]

    @property
    def reads_old(self) -> bool:
        """Whether the rule reads the stored object, by any name."""
        return self.reads_from("oldObject") or self.reads_from("oldPod") or self.reads_from("request", "oldObject")

    def reads(self) -> frozenset[Path]:
        """The paths that the rule reads in `object` and `pod`."""
        return frozenset(filter(None, map(object_path, self.origins)))

    def reads_from(self, *prefix: str) -> bool:
        """Whether the rule reads anything at, beneath or above a path, such as `"request", "userInfo"`."""
        return any(
            all(step in (wanted, EACH_VALUE) for step, wanted in zip(origin, prefix, strict=False))
            for origin in self.origins
            if origin[:1] == prefix[:1]
        )

    def is_constant(self, loop: Loop) -> bool:
        """Whether a loop's items are written in the policy, as its params are."""
        fields = self._fields_in(loop.source.tree)
        return all(each.name == "params" for each in fields)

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

    def _read_what_findings_need(self) -> None:
        """Add what findings show and compare to the rule's reads, or the server would not decode it."""
        analysis, scope = self.analysis, self.analysis.root.fields
        for conjunct in self.conjuncts:
            for node in (*conjunct.compared, *(each.node for each in conjunct.suspects)):
                analysis.use(analysis.outputs.get(node) or analysis.visit(node))
            for each in conjunct.suspects:
                if each.name in self.bindings and each.steps == ("key",):
                    analysis.use(scope[each.name].field("value"))
        for name in self.bindings:
            analysis.reach(scope[name].field("name"))

    def _fields(self, node: Node) -> list[Field]:
        """The fields of a part that come from the object."""
        return [each for each in self._fields_in(node) if each.name in self._varying or _through_request(each)]

    def _may_vary(self, node: Node) -> bool:
        """Whether a part can have another value for the old object. A Namespace is its own `namespaceObject`."""
        parts = sources(node, self.names.variables)
        named = {part.value for part in parts if part.type == "field"}
        return bool(self._fields(node) or named & {*self._varying, "namespaceObject"})

    def _located(self, node: Node) -> list[Field]:
        """The fields that have a path in the object, those of the innermost loop first."""
        order = [loop.name for loop in reversed(self.loops) if loop.locator.patterns]
        order += ["containers", "pod", "object", "request", *sorted(self._old)]
        fields = [each for each in self._fields(node) if each.name in order]
        return sorted(fields, key=lambda each: order.index(each.name))

    def _conjunct(self, node: Node, field: Node | None) -> Conjunct:
        variables = self.names.variables
        listed = None if field else forbidden(node, variables)
        locator = listed and locator_for(self.analysis.outputs[listed].items())
        if listed and locator and locator.patterns:
            offenders, compared = Offenders(listed, locator), compared_beside_items(listed, variables)
        else:
            offenders, compared = None, compared_values(node, variables, fails_if=False)
        return Conjunct(node, self._located(field or node), offenders, list(filter(self._may_vary, compared)))

    def _compared_in_filters(self, asserted: list[Field]) -> list[Node]:
        """The compared values of `when` and of the loops' filters, which may be what tests the offending value."""
        chosen: list[Node] = []
        for guard in self.guards:
            found = compared_values(guard.expression.tree, self.names.variables, fails_if=True)
            # Labels and replicas may change under an old violation, unless the `when` is all that tests the object, or
            # tests the change itself: the old object is decided as a CREATE, which may meet it where no update did.
            read = (each for node in found for each in self._fields_in(node))
            strict = not asserted or any(each.name in self._old or _is_about_write(each) for each in read)
            for node in filter(self._may_vary, found):
                fields = self._fields(node)
                if strict or not fields or not all(map(_stays_editable, fields)):
                    chosen.append(node)
        innermost = next((loop for loop in reversed(self.loops) if loop.name in self._varying), None)
        for loop in self.loops:
            item = Node("field", value=loop.name)
            chosen += filter(self._may_vary, compared_beside_items(loop.source.tree, self.names.variables, item))
            if loop is innermost and not any(each.name == loop.name for each in asserted):
                chosen.append(item)
        return chosen

    def _fallback_suspects(self, asserted: list[Field]) -> list[Field]:
        """The suspects of a conjunct that reads no field: the innermost loop's item, or else what `when` reads."""
        name = next((loop.name for loop in reversed(self.loops) if loop.locator.patterns), None)
        if name:
            return [Field(Node("field", value=name), name)]
        return [] if asserted or not self.guards else self._located(self.guards[-1].expression.tree)


def _first_with_alternatives(fields: list[Field]) -> list[Field]:
    """The first field, and those that may stand in for it: of the same item, or with the same last key."""

    def last_key(field: Field) -> object:
        return [unparse(step) if isinstance(step, Node) else step for step in field.steps[-1:]]

    return [each for each in fields if each.name == fields[0].name or last_key(each) == last_key(fields[0])]


def _keeps_every_item(node: Node) -> bool:
    return FUNCTIONS[node.value].flow in _KEEPING_FLOWS if node.type == "function_expression" else node.type in _KEEPING


def _through_request(field: Field) -> bool:
    """Whether a field may be in `request.object` or `request.oldObject`."""
    key = field.steps[0] if field.steps else None
    return field.name == "request" and (type(key) is not str or key in ("object", "oldObject"))


def _is_about_write(field: Field) -> bool:
    """Whether a field describes the write, as `request.operation` does, and not the object that results."""
    of_the_object = field.steps[:1] in (("object",), ("name",), ("namespace",))
    return field.name == "request" and not of_the_object


def _stays_editable(field: Field) -> bool:
    """Whether a field is metadata or the replica count, which an old violation should not freeze."""
    steps = field.steps[1:] if field.name == "request" else field.steps
    return field.name in ("object", "request", "pod") and (steps[:1] == ("metadata",) or steps == ("spec", "replicas"))
