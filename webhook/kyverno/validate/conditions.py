"""Preconditions, `deny` and the conditions of exceptions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

from webhook.base.data import JSON, Path, expand
from webhook.base.text import suggest
from webhook.documents.place import Place
from webhook.expr.functions.standard import weigh
from webhook.expr.values import SHORT_STRING
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.validate.operators import OPERATORS, as_written
from webhook.kyverno.variables.images import images_of
from webhook.kyverno.variables.scope import NameScope, RuleState, reads_whole_request
from webhook.kyverno.variables.templates import ValueTemplate

_BY_LOWER_CASE: Final = {name.lower(): name for name in OPERATORS}


class CompiledCondition:
    def __init__(self, condition: model.Condition, scope: NameScope, place: Place) -> None:
        name = _BY_LOWER_CASE.get(condition.operator.lower())
        if name is None:
            help = suggest(condition.operator, OPERATORS)
            raise place.at("operator").error(f'unknown operator "{condition.operator}"', help)
        if not scope.depth and (condition.key is None or condition.value is None):
            raise place.error("a condition needs a key and a value, and neither may be null")
        self.place, self.message, self._name = place, condition.message, name
        self.key = ValueTemplate(as_written(condition.key), scope, place.at("key"))
        self._value = ValueTemplate(as_written(condition.value), scope, place.at("value"))
        self._operator = OPERATORS[name]
        self._test = self._operator(self._value.skeleton) if self._value.constant else None

    def holds(self, state: RuleState) -> bool:
        key = self.key.evaluate(state)
        # An operator's work is linear in its operands, which matters only when it is done for each element.
        if state.depth and (type(key) is not str or len(key) > SHORT_STRING):
            weigh(state.request, key)
        if self._test:
            return self._test(key, state.request)
        value = self._value.evaluate(state)
        if state.depth:
            weigh(state.request, value)
        return self._operator(value)(key, state.request)

    def faults(self, state: RuleState) -> list[JSON]:
        """What makes the condition hold: each offending item of a list, or else all that it read of the object."""
        key = self.key.evaluate(state)
        if type(key) is list and self._name in ("AnyIn", "AnyNotIn") and self.key.reads:
            test = self._operator(self._value.evaluate(state))
            return [[self.place.path, item] for item in key if test([item], state.request)] or [[self.place.path, key]]
        reads = sorted(self.key.reads | self._value.reads, key=repr)
        values = [list(_values_at(state, path)) for path in reads]
        weigh(state.request, values)
        return [[self.place.path, values]]


def _values_at(state: RuleState, path: Path) -> Iterator[JSON]:
    """The values of the object that an expression reads through this path into the variables."""
    request = state.request
    if path[:1] == ("images",):
        yield images_of(request)
    elif reads_whole_request(path):
        yield request.subject
    elif path[:2] == ("request", "object") or str(path[0]).rstrip("0123456789") == "element":
        for found, value in expand(state.root(), path):
            yield [[step for step in found if type(step) is str], value]


class ConditionBlock:
    """A block of conditions: `any`, `all`, both, or a plain list that stands for `all`."""

    def __init__(self, block: model.Conditions | list[model.Condition], scope: NameScope, place: Place) -> None:
        def compiled(conditions: Sequence[model.Condition], *key: str) -> list[CompiledCondition]:
            return [CompiledCondition(each, scope, place.at(*key, index)) for index, each in enumerate(conditions)]

        self.any: list[CompiledCondition] | None = None
        if isinstance(block, list):
            self.all = compiled(block)
        else:
            self.any = None if block.any is None else compiled(block.any, "any")
            self.all = compiled(block.all, "all")
        self.empty = self.any is None and not self.all

    def held(self, state: RuleState) -> list[CompiledCondition] | None:
        """The conditions that made the block true, or None if it is false."""
        held: list[CompiledCondition] | None = [] if self.any is None else None
        for condition in self.any or ():
            if condition.holds(state):
                held = [condition]
                break
        # As in Kyverno, `all` runs after a false `any`, and may still raise.
        for condition in self.all:
            if not condition.holds(state):
                return None
        return None if held is None else held + self.all

    def faults(self, state: RuleState) -> list[JSON]:
        """What makes a block that is true hold, for the fingerprint of the failure."""
        faults = [fault for condition in self.all for fault in condition.faults(state)]
        for condition in self.any or ():
            # A condition after the first that holds need not make sense for this object.
            with suppress(*FAULTS):
                faults += condition.faults(state) if condition.holds(state) else []
        return faults
