"""Compiles the body of a validate rule or of a `foreach` entry, with its preconditions, its message and `deny`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from webhook.base.data import dig
from webhook.documents.place import Place
from webhook.engine.lookups import UnknownError
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.validate.conditions import Condition, Conditions
from webhook.kyverno.validate.foreach import ForEachLoop, run_loops
from webhook.kyverno.validate.outcome import Message, Remark, RuleBody
from webhook.kyverno.validate.pattern_body import PatternBody
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.rule_state import RuleState
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope
from webhook.kyverno.variables.templates import ValueTemplate


def compile_message(text: str, scope: NameScope, place: Place) -> Message:
    """A message whose variables cannot be filled is shown as it was written."""
    template = ValueTemplate(text, scope, place)

    def render(state: RuleState) -> str:
        try:
            return to_text(template.evaluate(state))
        except (*FAULTS, UnknownError):
            return text

    return render


def compile_body(body: model.Body, message: Message, scope: NameScope, place: Place) -> RuleBody:
    """Compile whichever of the four bodies a rule or a `foreach` entry has."""
    given = sum((body.deny is not None, body.pattern is not None, body.any_pattern is not None, bool(body.foreach)))
    # Kyverno does not check a nested foreach, and runs the first of its bodies.
    if not given or (given > 1 and scope.depth < 2):
        raise place.error("exactly one of pattern, anyPattern, deny and foreach is needed")
    if body.deny:
        return _deny(Conditions(body.deny.conditions, scope, place.at("deny", "conditions")), message, scope)
    if body.pattern is not None or body.any_pattern is not None:
        return PatternBody(body, message, scope, place).run
    loops = [_loop(each, message, scope, place.at("foreach", index)) for index, each in enumerate(body.foreach)]
    return partial(run_loops, loops)


def _loop(entry: model.ForEach, message: Message, scope: NameScope, place: Place) -> ForEachLoop:
    items = BoundQuery(entry.items.strip(), {}, scope, place.at("list"))
    inner = declare(entry.context, scope.deeper(), place.at("context"))
    preconditions = Conditions(entry.preconditions, inner, place.at("preconditions"))
    body = with_preconditions(preconditions, compile_body(entry, message, inner, place))
    return ForEachLoop(items, body, entry.element_scope, place.path)


def with_preconditions(preconditions: Conditions, body: RuleBody) -> RuleBody:
    if preconditions.empty:
        return body

    def run(state: RuleState) -> Sequence[Remark] | None:
        try:
            if preconditions.held(state) is None:
                return [Remark("skip", "preconditions not met")]
        except FAULTS as error:
            return [Remark("error", f"failed to evaluate preconditions: {error}")]
        remarks = body(state)
        if state.compared and remarks and remarks[0].faults:
            # What the preconditions test can be the offending value.
            tested = preconditions.faults(state)
            for remark in remarks:
                remark.faults = [[tested, fault] for fault in remark.faults]
        return remarks

    return run


def _deny(conditions: Conditions, message: Message, scope: NameScope) -> RuleBody:
    notes = {
        condition: compile_message(condition.message, scope, condition.place.at("message"))
        for condition in (*(conditions.any or ()), *conditions.all)
        if condition.message
    }

    def run(state: RuleState) -> Sequence[Remark] | None:
        try:
            held = conditions.held(state)
            if held is None:
                return None
        except FAULTS as error:
            return [Remark("error", f"failed to check deny conditions: {error}")]
        parts = [message(state), *(notes[condition](state) for condition in held if condition in notes)]
        failure = Remark("fail", "; ".join(filter(None, parts)) or f"validation error: rule {state.rule} failed")
        _blame_field(failure, held, state)
        if state.compared:
            with suppress(*FAULTS):
                failure.faults = conditions.faults(state) or [None]
        return [failure]

    return run


def _blame_field(failure: Remark, held: Sequence[Condition], state: RuleState) -> None:
    """Point a failure at the field that a condition's key plainly names, if one does."""
    for condition in reversed(held):
        field = (condition.key.only and condition.key.only.field) or ()
        if field[:2] == ("request", "object") and len(field) > 2:
            failure.path, failure.value = field[2:], dig(state.request.subject, field[2:])
            return
        if field[:1] == ("element",) and state.depth:
            failure.within = state.root()["element"]
            failure.path, failure.value = field[1:], dig(failure.within, field[1:])
            return
