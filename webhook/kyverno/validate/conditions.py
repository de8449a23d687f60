"""Preconditions, `deny` and the conditions of exceptions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

from webhook.base.data import JSON, Path, expand
from webhook.base.text import suggest
from webhook.expr.functions.standard import weigh
from webhook.expr.values import SHORT_STRING
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Invalid
from webhook.kyverno.reads import reads_whole_request
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.operators import OPERATORS, as_written
from webhook.kyverno.variables.images import images_of
from webhook.kyverno.variables.scope import Scope
from webhook.kyverno.variables.templates import Template

_BY_LOWER_CASE: Final = {name.lower(): name for name in OPERATORS}


class Condition:
    def __init__(self, condition: model.Condition, scope: Scope, at: Path) -> None:
        name = _BY_LOWER_CASE.get(condition.operator.lower())
        if name is None:
            help = suggest(condition.operator, OPERATORS)
            raise Invalid((*at, "operator"), f'unknown operator "{condition.operator}"', help)
        if not scope.depth and (condition.key is None or condition.value is None):
            raise Invalid(at, "a condition needs a key and a value, and neither may be null")
        self.at, self.message, self._name = at, condition.message, name
        self.key = Template(as_written(condition.key), scope, (*at, "key"))
        self._value = Template(as_written(condition.value), scope, (*at, "value"))
        self._operator = OPERATORS[name]
        self._test = self._operator(self._value.skeleton) if self._value.constant else None

    def holds(self, frame: RuleState) -> bool:
        key = self.key.evaluate(frame)
        # An operator's work is linear in its operands, which matters only when it is done for each element.
        if frame.depth and (type(key) is not str or len(key) > SHORT_STRING):
            weigh(frame.request, key)
        if self._test:
            return self._test(key, frame.request)
        value = self._value.evaluate(frame)
        if frame.depth:
            weigh(frame.request, value)
        return self._operator(value)(key, frame.request)

    def evidence(self, frame: RuleState) -> list[JSON]:
        """Why it holds: each offending item of a list, or else all that it read of the object."""
        key = self.key.evaluate(frame)
        if type(key) is list and self._name in ("AnyIn", "AnyNotIn") and self.key.reads:
            test = self._operator(self._value.evaluate(frame))
            return [[self.at, item] for item in key if test([item], frame.request)] or [[self.at, key]]
        reads = sorted(self.key.reads | self._value.reads, key=repr)
        values = [list(_values_at(frame, path)) for path in reads]
        weigh(frame.request, values)
        return [[self.at, values]]


def _values_at(frame: RuleState, path: Path) -> Iterator[JSON]:
    request = frame.request
    if path[:1] == ("images",):
        yield images_of(request)
    elif reads_whole_request(path):
        yield request.subject
    elif path[:2] == ("request", "object") or str(path[0]).rstrip("0123456789") == "element":
        for place, value in expand(frame.root(), path):
            yield [[step for step in place if type(step) is str], value]


class Conditions:
    def __init__(self, block: model.Conditions | list[model.Condition], scope: Scope, at: Path) -> None:
        def compiled(conditions: Sequence[model.Condition], *key: str) -> list[Condition]:
            return [Condition(condition, scope, (*at, *key, index)) for index, condition in enumerate(conditions)]

        self.any: list[Condition] | None = None
        if isinstance(block, list):
            self.all = compiled(block)
        else:
            self.any = None if block.any is None else compiled(block.any, "any")
            self.all = compiled(block.all, "all")
        self.empty = self.any is None and not self.all

    def held(self, frame: RuleState) -> list[Condition] | None:
        """The conditions that made the block true, or None if it is false."""
        held: list[Condition] | None = []
        if self.any is not None:
            held = None
            for condition in self.any:
                if condition.holds(frame):
                    held = [condition]
                    break
        # As in Kyverno, `all` runs after a false `any`, and may still raise.
        for condition in self.all:
            if not condition.holds(frame):
                return None
        return None if held is None else held + self.all

    def evidence(self, frame: RuleState) -> list[JSON]:
        """For a block that is true."""
        pieces = [piece for condition in self.all for piece in condition.evidence(frame)]
        for condition in self.any or ():
            # A condition after the first that holds need not make sense for this object.
            with suppress(*FAULTS):
                pieces += condition.evidence(frame) if condition.holds(frame) else []
        return pieces
