"""The steps of a rule's `remedy`, parsed and checked."""

from collections.abc import Iterator
from typing import Final

from msgspec import UNSET, Struct

from webhook.base.data import JSON, children
from webhook.documents.place import Place
from webhook.engine.rule import EditOp
from webhook.policy.expression import Expression, Template
from webhook.policy.findings.fields import Field, whole_field
from webhook.policy.model import RemedyStep, RuleSpec
from webhook.policy.rule import ParsedRule

_OPS: Final[tuple[EditOp, ...]] = ("set", "add", "remove")
_IDENTITY: Final = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


class Step(Struct, eq=False):
    """One step of a remedy, parsed."""

    op: EditOp
    place: Place
    target: Expression
    field: Field
    #: As it was written, with a `Template` for each string that has placeholders.
    value: JSON
    when: Expression | None
    caution: str

    @property
    def placeholders(self) -> list[Expression]:
        return list(_placeholders(self.value))

    @property
    def expressions(self) -> list[Expression]:
        return [self.target, *self.placeholders, *([self.when] if self.when else [])]


class ParsedRemedy:
    """A remedy's steps, checked against the names of its rule. Raises `InputError`."""

    def __init__(self, spec: RuleSpec, place: Place, rule: ParsedRule) -> None:
        self._rule, self._owner = rule, f'rule "{spec.name}"'
        self.steps = [self._step(each, place.at("remedy", index)) for index, each in enumerate(spec.remedy)]
        self.expressions = [each for step in self.steps for each in step.expressions]
        names = rule.names
        # Apart from the rule's analysis, since a review need not decode what only a remedy reads.
        self.analysis = names.analysis([*(loop.source for loop in rule.loops), *self.expressions])
        for depth, loop in enumerate(rule.loops):
            names.bind_loop(self.analysis, loop.name, loop.source, rule.bindings[:depth])
        for expression in self.expressions:
            self.analysis.use(names.follow(self.analysis, expression))
            names.require_compiles(expression, rule.bindings)
        #: The paths that it reads, each starting with a name in scope.
        self.origins = self.analysis.reads()
        for step in self.steps:
            self._check_target(step)

    def params_of(self, step: Step) -> list[str]:
        """The params that the value of a step names."""
        nodes = (node for each in step.placeholders for node in each.tree.walk() if node.type == "field")
        return [node.value for node in nodes if self.analysis.inputs[node].paths == {("params",)}]

    def _step(self, spec: RemedyStep, place: Place) -> Step:
        given = [op for op in _OPS if getattr(spec, op)]
        if len(given) != 1:
            raise place.error(f'{self._owner}: a step of a remedy needs exactly one of "set", "add" and "remove"')
        op = given[0]
        if op == "remove" and spec.value is not UNSET:
            help = "to remove an item of a list, loop over the list with forEach and remove the loop's name"
            raise place.at("value").error(f'{self._owner}: "remove" takes no value', help, key=True)
        if op != "remove" and spec.value in (UNSET, None):
            raise place.at(op).error(f'{self._owner}: "{op}" needs a "value"', '"remove" removes a field', key=True)
        target = Expression.parse(getattr(spec, op), place.at(op), self._owner)
        field = whole_field(target.tree, self._rule.names.variables)
        if field is None or not field.exact or any(type(step) is int and step < 0 for step in field.steps):
            help = "write keys, indexes from 0 and lookup(map, key). For several items, give the rule a forEach"
            raise target.place.error(f'{self._owner}: "{op}" must be a path to one field', help)
        when = Expression.parse(spec.when, place.at("when"), self._owner) if spec.when else None
        value = None if op == "remove" else self._value(spec.value, place.at("value"))
        return Step(op, place, target, field, value, when, " ".join(spec.caution.split()))

    def _value(self, value: JSON, place: Place) -> JSON:
        if type(value) is list:
            return [self._value(item, place.at(index)) for index, item in enumerate(value) if item is not None]
        if type(value) is dict:
            for key in (key for key in value if "{{" in key):
                help = "put it in the path, as in lookup(pod.metadata.labels, key). Quote a value that starts with {{"
                raise place.at(key).error(f"{self._owner}: a key cannot hold an expression", help, key=True)
            return {key: self._value(each, place.at(key)) for key, each in value.items() if each is not None}
        return Template.parse(value, place, self._owner) if type(value) is str and "{{" in value else value

    def _check_target(self, step: Step) -> None:
        name, steps, fault = step.field.name, step.field.steps, ""
        loops = {loop.name: loop for loop in self._rule.loops if loop.locator.patterns}
        if name not in ("object", "pod", *loops):
            fault = "must start from object, pod, or the name of a forEach over a part of the object"
        elif name not in loops and not steps:
            fault = f"must name a field of {name}"
        elif name in loops and loops[name].locator.entries and steps[:1] not in ((), ("value",)):
            fault = f"can change only {name} or {name}.value"
        elif name == "object" and steps in _IDENTITY:
            fault = "cannot change which object it is"
        if fault:
            raise step.target.place.error(f'{self._owner}: "{step.op}" {fault}')


def _placeholders(value: JSON) -> Iterator[Expression]:
    if type(value) is Template:
        yield from value.placeholders
    for _, member in children(value):
        yield from _placeholders(member)
