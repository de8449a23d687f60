"""One rule of a policy, parsed and analysed."""

from msgspec import Struct

from webhook.data import Path
from webhook.expr.emitter import Emitter, Value
from webhook.expr.reads import Analysis
from webhook.expr.tree import Node
from webhook.policy.expression import Expression, parse_loop, parse_template
from webhook.policy.fields import Field, Locator, conjuncts, fields_in, forbidden, locator_for, object_path
from webhook.policy.model import RuleSpec
from webhook.policy.names import Names
from webhook.policy.place import Place


class Loop(Struct):
    name: str
    source: Expression
    locator: Locator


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
        for name, source in loops:
            names.require_free(name, source.place, self.bindings)
            item = self.analysis.reach(names.follow(self.analysis, source).items())
            self.analysis.root.fields[name] = item
            self.loops.append(Loop(name, source, locator_for(item)))
        for expression in (*when, self.assertion, *field, *placeholders):
            self.analysis.use(names.follow(self.analysis, expression))
        self.guards = [Guard(guard, 0) for guard in policy_guards] + [Guard(each, self._depth(each)) for each in when]
        for expression in (*field, *placeholders):
            self._try_generating(expression)

        self.conjuncts = conjuncts(self.assertion.tree)
        #: For each conjunct, the fields that may be the offending one.
        self.suspects = [self._located(field[0].tree if field else part) for part in self.conjuncts]
        if field and not self.suspects[0]:
            raise field[0].place.error(f"{owner}: field must be a path into the object", "such as container.image")
        self.evidence = [each for each in fields_in(self.assertion.tree, names.variables) if self._varies(each)]
        self._fall_back_on_binding()
        #: For each conjunct that requires a list to be empty, the list, and what finds its items in the object.
        self.offenders = [None if field else self._offenders(part) for part in self.conjuncts]
        for each in (*self.evidence, *(each for suspects in self.suspects for each in suspects)):
            self.analysis.use(self.analysis.visit(each.node))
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
        return any(origin[: len(prefix)] == prefix[: len(origin)] for origin in self.origins)

    def _depth(self, guard: Expression) -> int:
        root = self.analysis.root
        used = {node.value for node in guard.tree.walk() if node.type == "field" and self.analysis.inputs[node] is root}
        return max((depth for depth, name in enumerate(self.bindings, 1) if name in used), default=0)

    def _try_generating(self, expression: Expression) -> None:
        """Messages are compiled on the first failure, but a mistake in one must show at load."""
        with expression.blamed():
            self.names.generator(Emitter(), dict.fromkeys(self.bindings, Value("b"))).value(expression.tree)

    def _varies(self, field: Field) -> bool:
        return field.name in (*self.bindings, "object", "oldObject", "pod", "containers") or (
            field.name == "request" and field.steps[:1] in (("object",), ("oldObject",))
        )

    def _located(self, node: Node) -> list[Field]:
        """The fields that lie in the object, those of the innermost loop first."""
        order = [loop.name for loop in reversed(self.loops) if loop.locator.patterns]
        order += ["containers", "pod", "object", "request", "oldObject"]
        fields = [each for each in fields_in(node, self.names.variables) if each.name in order and self._varies(each)]
        return sorted(fields, key=lambda each: order.index(each.name))

    def _offenders(self, conjunct: Node) -> tuple[Node, Locator] | None:
        node = forbidden(conjunct)
        locator = node and locator_for(self.analysis.outputs[node].items())
        return (node, locator) if node and locator and locator.patterns else None

    def _fall_back_on_binding(self) -> None:
        """Where the loop picks out the offenders and the assertion does not look at them, they are the field."""
        name = next((loop.name for loop in reversed(self.loops) if loop.locator.patterns), None)
        if name and not any(each.name == name for each in self.evidence):
            item = Field(Node("field", value=name), name)
            self.evidence.append(item)
            self.suspects = [suspects or [item] for suspects in self.suspects]
