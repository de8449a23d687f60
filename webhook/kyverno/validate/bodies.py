"""The body of a validate rule: its preconditions and message, `deny` and `foreach`. Patterns are in `pattern_body`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct, structs

from webhook.base.data import JSON, dig
from webhook.documents.place import Place
from webhook.engine.lookups import Pending, Questions, UnknownError
from webhook.expr.reads import union
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Unavailable
from webhook.kyverno.validate.conditions import CompiledCondition, ConditionBlock
from webhook.kyverno.validate.offences import deny_spots, located
from webhook.kyverno.validate.outcome import Message, Remark, RuleBody
from webhook.kyverno.validate.pattern_body import PatternBody
from webhook.kyverno.validate.patterns import label_of
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.dialect import FORGAVE
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope, RuleState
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
    given = sum((body.deny is not None, body.pattern is not None, body.any_pattern is not None, bool(body.foreach)))
    # Kyverno does not check a nested foreach, and runs the first of its bodies.
    if not given or (given > 1 and scope.depth < 2):
        raise place.error("exactly one of pattern, anyPattern, deny and foreach is needed")
    if body.deny:
        return _deny(ConditionBlock(body.deny.conditions, scope, place.at("deny", "conditions")), message, scope)
    if body.pattern is not None or body.any_pattern is not None:
        return PatternBody(body, message, scope, place).run
    loops = [_Loop(each, message, scope, place.at("foreach", index)) for index, each in enumerate(body.foreach)]
    return partial(_run_loops, loops)


def with_preconditions(preconditions: ConditionBlock, body: RuleBody) -> RuleBody:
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


def _deny(conditions: ConditionBlock, message: Message, scope: NameScope) -> RuleBody:
    notes = {
        condition: compile_message(condition.message, scope, condition.place.at("message"))
        for condition in (*(conditions.any or ()), *conditions.all)
        if condition.message
    }

    def run(state: RuleState) -> Sequence[Remark] | None:
        try:
            if (held := conditions.held(state)) is None:
                return None
        except FAULTS as error:
            return [Remark("error", f"failed to check deny conditions: {error}")]
        parts = [message(state), *(notes[condition](state) for condition in held if condition in notes)]
        failure = Remark("fail", "; ".join(filter(None, parts)) or f"validation error: rule {state.rule} failed")
        _blame_field(failure, held, state)
        failure.spots = partial(deny_spots, conditions, state)
        if state.compared:
            with suppress(*FAULTS):
                failure.faults = conditions.faults(state) or [None]
        return [failure]

    return run


def _blame_field(failure: Remark, held: Sequence[CompiledCondition], state: RuleState) -> None:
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


class _Loop:
    """One entry of a `foreach`."""

    def __init__(self, entry: model.ForEach, message: Message, scope: NameScope, place: Place) -> None:
        self.path, self.element_scope = place.path, entry.element_scope
        self.items = BoundQuery(entry.items.strip(), {}, scope, place.at("list"))
        listed = self.items.origins()
        elements = (*scope.elements, union([listed.items(), listed]))
        inner = structs.replace(scope, depth=scope.depth + 1, elements=elements)
        inner = declare(entry.context, inner, place.at("context"))
        preconditions = ConditionBlock(entry.preconditions, inner, place.at("preconditions"))
        self.body = with_preconditions(preconditions, compile_body(entry, message, inner, place))

    def attribute(self, remark: Remark, element: JSON, state: RuleState) -> None:
        """Mark a failure or an error of the body as being about this element."""
        remark.message = "validation failure: " + remark.message
        remark.elements.append(element)
        if not remark.path and remark.within is None:
            remark.within = remark.value = element
        if type(element) is not dict and len(remark.elements) == 1:
            remark.spots = partial(located, [element], self.items.reads, state)
        if state.compared and remark.result != "unknown":
            # Where a filter picks the elements, any part of one can be the offending value.
            label = label_of(element) if type(element) is dict and "[?" not in self.items.text else element
            remark.faults = [[self.path, label, fault] for fault in remark.faults or [element]]


class _LoopRun(Struct):
    """One run of a rule's loops. It goes on where Kyverno would stop, but keeps Kyverno's result."""

    passed: bool = False
    failed: bool = False
    remarks: list[Remark] = []
    questions: Questions = {}

    def visit(self, loop: _Loop, state: RuleState) -> Remark | None:
        """Run one loop. Returns the error, if any, at which Kyverno gives up."""
        try:
            listed = loop.items.evaluate(state)
        except Unavailable as unavailable:
            return Remark("error", f"failed to evaluate list: {unavailable}")
        except FAULTS:
            # Policies rely on this for lists that may be absent, as in `keys(request.object.metadata.labels)`.
            state.request.memo[FORGAVE] = True
            return None
        elements = listed if type(listed) is list else [listed]
        state.request.spend(20 * len(elements))
        for index, element in enumerate(elements):
            if element is None:
                continue
            is_map = type(element) is dict
            if loop.element_scope and not is_map:
                return Remark("error", "failed to process foreach: elementScope is true, and an element is no map")
            try:
                found = loop.body(state.enter(element, index, is_map and loop.element_scope is not False))
            except Pending as pending:
                pending.add_to(self.questions)
                continue
            except UnknownError as unknown:
                found = [self.unknown_remark(unknown)]
            if found is None:
                self.passed = True
            elif found and found[0].result != "skip":
                for remark in found:
                    loop.attribute(remark, element, state)
                self.failed = self.failed or found[0].result == "fail"
                if not self.failed and index == len(elements) - 1:
                    return found[0]
                # Kyverno forgets an error unless it is on the last element. Here only a failure outranks it.
                self.remarks += found
        return None

    def unknown_remark(self, unknown: UnknownError) -> Remark:
        """Data that is not known makes the whole rule `unknown`, unless an element has already failed."""
        if not self.failed:
            raise unknown
        return Remark("unknown", str(unknown), fix=unknown.hint)


def _run_loops(loops: Sequence[_Loop], state: RuleState) -> Sequence[Remark] | None:
    """Raises one `Pending` with the questions of all elements, so that their answers are fetched together."""
    run = _LoopRun()
    for loop in loops:
        try:
            fatal = run.visit(loop, state)
        except Pending as pending:
            pending.add_to(run.questions)
            continue
        except UnknownError as unknown:
            if run.questions:
                break
            fatal = run.unknown_remark(unknown)
        if fatal:
            if not run.failed:
                run.remarks = [fatal]
                break
            run.remarks.append(fatal)
    if run.questions:
        raise Pending(run.questions)
    if run.failed:
        return sorted(run.remarks, key=lambda remark: remark.result != "fail")
    if run.passed and not run.remarks:
        return None
    return run.remarks[:1]
