"""Preconditions, `deny` and the conditions of exceptions."""

import re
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
from webhook.kyverno.validate.operators import OPERATORS, STRICT_OPERATORS, as_written
from webhook.kyverno.validate.plain_text import Side, as_plain_list, holds_wildcard, may_be_parsed
from webhook.kyverno.variables.images import images_of
from webhook.kyverno.variables.scope import NameScope, RuleState, reads_whole_request
from webhook.kyverno.variables.templates import ValueTemplate

_BY_LOWER_CASE: Final = {name.lower(): name for name in OPERATORS}
_ENDS_IN_PIECE: Final = re.compile(r"\bsplit\((?:[^()]|\([^()]*+\))*+\)[\s|]*+\[-?\d++\]$").search


class CompiledCondition:
    """Kyverno's test, except that the text of the object's author never acts as a pattern in the author's favour."""

    def __init__(self, condition: model.Condition, scope: NameScope, place: Place, excuses: bool) -> None:
        name = _BY_LOWER_CASE.get(condition.operator.lower())
        if name is None:
            help = suggest(condition.operator, OPERATORS)
            raise place.at("operator").error(f'unknown operator "{condition.operator}"', help)
        if not scope.depth and (condition.key is None or condition.value is None):
            raise place.error("a condition needs a key and a value, and neither may be null")
        self.place, self.message, self._name = place, condition.message, name
        self.key = ValueTemplate(as_written(condition.key), scope, place.at("key"))
        self._value = ValueTemplate(as_written(condition.value), scope, place.at("value"))
        self._operator = (STRICT_OPERATORS if scope.judges and not excuses else OPERATORS)[name]
        self._test = self._operator(self._value.skeleton) if self._value.constant else None
        #: The key is one piece of a text, so a text with too few pieces makes it null, and the operator false.
        self._denies_by_piece = bool(
            scope.judges and not excuses and "Not" in name and self.key.only and _ENDS_IN_PIECE(self.key.only.text)
        )
        self._is_membership = name.endswith("In")
        #: The outcome that the author's patterns could bring about and gain by. None if there is no such outcome.
        self._doubted: bool | None = None
        can_glob = self._is_membership or (name.removeprefix("Not").startswith("Equal") and not self._value.constant)
        gains_by_match = ("Not" in name) is not excuses
        if scope.judges and can_glob and (gains_by_match or (self._is_membership and self._value.only)):
            self._sides = key, value = Side(self.key, calls_too=self._value.constant), Side(self._value)
            # Whoever writes both sides can make them equal, and may mean a wildcard, as in the hosts of an Ingress.
            authored = key.is_authored or value.is_authored if gains_by_match else value.is_all_authored
            if authored and not (key.is_of_object and value.is_of_object):
                self._doubted = excuses

    def holds(self, state: RuleState) -> bool:
        key = self.key.evaluate(state)
        if key is None and self._denies_by_piece and self._has_text(state):
            key = ""
        # An operator's work is linear in its operands, which matters only when it is done for each element.
        if state.depth and (type(key) is not str or len(key) > SHORT_STRING):
            weigh(state.request, key)
        if self._test:
            held = self._test(key, state.request)
            if held is self._doubted and holds_wildcard(key):
                return self._test(self._sides[0].plain(state), state.request)
            return held
        value = self._value.evaluate(state)
        if state.depth:
            weigh(state.request, value)
        held = self._operator(value)(key, state.request)
        if held is not self._doubted or not self._may_be_pattern(key, value):
            return held
        key, value = self._plain_sides(state, value)
        return self._operator(value)(key, state.request)

    def _has_text(self, state: RuleState) -> bool:
        """Whether the object has each field that the key reads."""
        return bool(self.key.reads) and all(any(_values_at(state, path)) for path in self.key.reads)

    def _may_be_pattern(self, key: JSON, value: JSON) -> bool:
        if self._sides[1].is_authored and (holds_wildcard(value) or self._is_listing(value)):
            return True
        return self._sides[0].is_authored and holds_wildcard(key)

    def _is_listing(self, value: JSON) -> bool:
        """Whether the value is a text of the author's that the operator would parse."""
        if type(value) is not str or not (self._is_membership and self._sides[1].is_all_authored):
            return False
        return bool(may_be_parsed(value)) or holds_wildcard(value)

    def _plain_sides(self, state: RuleState, value: JSON) -> tuple[JSON, JSON]:
        key, plain = (side.plain(state) for side in self._sides)
        return key, as_plain_list(plain) if self._is_listing(value) else plain

    @property
    def reads(self) -> set[Path]:
        return self.key.reads | self._value.reads

    def offending_items(self, state: RuleState) -> list[JSON]:
        """The items of its key that each make it hold, where it tests a list item by item."""
        key = self.key.evaluate(state)
        if type(key) is not list or self._name not in ("AnyIn", "AnyNotIn"):
            return []
        readings = [(key, written := self._value.evaluate(state))]
        if self._doubted is not None:
            readings.append(self._plain_sides(state, written))
        offending: set[int] = set()
        for items, value in readings:
            test = self._operator(value)
            offending.update(index for index, item in enumerate(items) if test([item], state.request))
        return [key[index] for index in sorted(offending)]

    def faults(self, state: RuleState) -> list[JSON]:
        """What makes the condition hold: each offending item of a list, or else all that it read of the object."""
        key = self.key.evaluate(state)
        if type(key) is list and self._name in ("AnyIn", "AnyNotIn") and self.key.reads:
            return [[self.place.path, item] for item in self.offending_items(state)] or [[self.place.path, key]]
        reads = sorted(self.reads, key=repr)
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
    """A block of conditions: `any`, `all`, both, or a plain list that stands for `all`.

    With `excuses`, true is the outcome that lets an object through, as in an exception.
    """

    def __init__(
        self, block: model.Conditions | list[model.Condition], scope: NameScope, place: Place, excuses: bool = False
    ) -> None:
        def compiled(conditions: Sequence[model.Condition], *key: str) -> list[CompiledCondition]:
            return [CompiledCondition(each, scope, place.at(*key, n), excuses) for n, each in enumerate(conditions)]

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
