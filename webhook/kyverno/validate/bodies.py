"""The bodies of a validate rule, with Kyverno's messages: `deny`, `pattern`, `anyPattern` and `foreach`."""

from collections.abc import Callable, Sequence
from functools import cache

from webhook.base.data import JSON, Path, dig
from webhook.engine.lookups import UnknownError
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Invalid, Unavailable
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.anchors import ADDITION, CONDITIONAL, EXISTENCE, GLOBAL, anchors_in
from webhook.kyverno.validate.conditions import Condition, Conditions
from webhook.kyverno.validate.outcome import NO_RESULT, Body, Outcome
from webhook.kyverno.validate.patterns import (
    DIRECT_SKIP,
    FAILED,
    TAGS,
    TOO_SHORT,
    Mismatch,
    compile_pattern,
    label_of,
    pattern_reads,
)
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.queries import Query
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import Scope
from webhook.kyverno.variables.templates import Template

Message = Callable[[RuleState], str]


def compile_message(text: str, scope: Scope, at: Path) -> Message:
    template = Template(text, scope, at)

    def render(frame: RuleState) -> str:
        try:
            return to_text(template.evaluate(frame))
        except (*FAULTS, UnknownError):
            return text

    return render


def compile_body(body: model.Body, message: Message, scope: Scope, at: Path) -> Body:
    given = sum((body.deny is not None, body.pattern is not None, body.any_pattern is not None, bool(body.foreach)))
    # Kyverno does not check a nested foreach, and runs the first of its bodies.
    if not given or (given > 1 and scope.depth < 2):
        raise Invalid(at, "exactly one of pattern, anyPattern, deny and foreach is needed")
    if body.deny:
        return _deny(Conditions(body.deny.conditions, scope, (*at, "deny", "conditions")), message, scope)
    if body.pattern is not None:
        return _pattern(_Pattern(body.pattern, scope, (*at, "pattern")), message)
    if body.any_pattern is not None:
        choices = [_Pattern(each, scope, (*at, "anyPattern", index)) for index, each in enumerate(body.any_pattern)]
        return _any_pattern(choices, message)
    return _foreach([_Loop(each, message, scope, (*at, "foreach", index)) for index, each in enumerate(body.foreach)])


def guarded(preconditions: Conditions, body: Body) -> Body:
    if preconditions.empty:
        return body

    def run(frame: RuleState) -> Outcome | None:
        try:
            if preconditions.held(frame) is None:
                return Outcome("skip", "preconditions not met")
        except FAULTS as error:
            return Outcome("error", f"failed to evaluate preconditions: {error}")
        outcome = body(frame)
        if frame.every and outcome and outcome.evidence:
            # What the preconditions test can be the offending value.
            tested = preconditions.evidence(frame)
            outcome.evidence = [[tested, piece] for piece in outcome.evidence]
        return outcome

    return run


def _deny(conditions: Conditions, message: Message, scope: Scope) -> Body:
    notes = {
        condition: compile_message(condition.message, scope, (*condition.at, "message"))
        for condition in (*(conditions.any or ()), *conditions.all)
        if condition.message
    }

    def run(frame: RuleState) -> Outcome | None:
        try:
            held = conditions.held(frame)
            if held is None:
                return None
            if frame.every:
                return Outcome("fail", evidence=conditions.evidence(frame) or [None])
        except FAULTS as error:
            return Outcome("error", f"failed to check deny conditions: {error}")
        parts = [message(frame), *(notes[condition](frame) for condition in held if condition in notes)]
        outcome = Outcome("fail", "; ".join(filter(None, parts)) or f"validation error: rule {frame.rule} failed")
        return _located(outcome, held, frame)

    return run


def _located(outcome: Outcome, held: Sequence[Condition], frame: RuleState) -> Outcome:
    """Blame the field that a condition's key plainly names, if one does."""
    for condition in reversed(held):
        field = (condition.key.only and condition.key.only.field) or ()
        if field[:2] == ("request", "object") and len(field) > 2:
            outcome.path, outcome.value = field[2:], dig(frame.request.subject, field[2:])
            break
        if field[:1] == ("element",) and frame.depth:
            outcome.within = frame.root()["element"]
            outcome.path, outcome.value = field[1:], dig(outcome.within, field[1:])
            break
    return outcome


class _Pattern:
    def __init__(self, pattern: JSON, scope: Scope, at: Path) -> None:
        for sort, path, value in () if scope.depth else anchors_in(pattern, at):
            if sort == ADDITION:
                raise Invalid(path, "the anchor +() is only for mutation")
            if sort == EXISTENCE and not (type(value) is list and value):
                raise Invalid(path, "the anchor ^() needs a list with an item")
        for tag in TAGS:
            tags = dig(pattern, ("metadata", tag))
            for key, value in tags.items() if type(tags) is dict and not scope.depth else ():
                if type(value) is not str:
                    raise Invalid((*at, "metadata", tag, key), f"a pattern for {tag} must be a string", "quote it")
        self._template = template = Template(pattern, scope, at)
        scope.needs.computed_paths |= not template.constant
        self._first = compile_pattern(template.skeleton)
        self._every = cache(lambda: compile_pattern(template.skeleton, every=True))
        scope.needs.reads.update(("request", "object", *path) for path in pattern_reads(template.skeleton))

    def prepare(self, frame: RuleState) -> list[JSON]:
        return [] if self._template.constant else self._template.values(frame)

    def match(self, frame: RuleState, slots: list[JSON]) -> Mismatch | None:
        frame.slots, frame.anchors = slots, {}
        check = self._every() if frame.every else self._first
        return check(frame.request.object if frame.element is None else frame.element, frame)


def _failure(found: Mismatch, frame: RuleState, message: str, choice: int = 0) -> Outcome:
    evidence = [[choice, each.path, each.value] for each in (found, *found.more)] if frame.every else []
    return Outcome("fail", message, found.path, found.value, frame.element, evidence)


def _place(found: Mismatch) -> str:
    return "/" + "".join(f"{step}/" for step in reversed(found.steps[found.at_parent :]))


def _is_error(found: Mismatch, frame: RuleState) -> bool:
    return found.kind == TOO_SHORT or (found.kind == FAILED and not all(frame.anchors.values()))


def _skip(found: Mismatch) -> Outcome:
    sort = {CONDITIONAL: "conditional", GLOBAL: "global"}[found.anchor]
    return Outcome("skip", f"{sort} anchor mismatch: at path {_place(found)}")


def _opening(message: str) -> str:
    return f"validation error: {message.removesuffix('.')}. " if message else "validation error: "


def _pattern(pattern: _Pattern, message: Message) -> Body:
    def run(frame: RuleState) -> Outcome | None:
        try:
            slots = pattern.prepare(frame)
        except FAULTS as error:
            return Outcome("error", f"variable substitution failed: {error}")
        if frame.request.object is None and frame.element is None:
            return NO_RESULT
        found = pattern.match(frame, slots)
        if found is None:
            return None
        if found.kind >= DIRECT_SKIP:
            return _skip(found)
        if not frame.every and _is_error(found, frame):
            cause = "a list is too short" if found.kind == TOO_SHORT else "the key of an anchor is missing"
            text = f"rule {frame.rule} execution error: {cause}, and the pattern does not match at {_place(found)}"
            return Outcome("error", _opening(message(frame)) + text)
        return _failure(found, frame, f"{_opening(message(frame))}rule {frame.rule} failed at path {_place(found)}")

    return run


def _any_pattern(patterns: Sequence[_Pattern], message: Message) -> Body:
    def run(frame: RuleState) -> Outcome | None:
        try:
            slots = [pattern.prepare(frame) for pattern in patterns]
        except FAULTS as error:
            return Outcome("error", f"variable substitution failed: {error}")
        if frame.request.object is None and frame.element is None:
            return NO_RESULT
        mismatches = []
        for pattern, values in zip(patterns, slots, strict=True):
            found = pattern.match(frame, values)
            if found is None:
                return None
            mismatches.append(found)
        failures = [
            _failure(found, frame, f"rule {frame.rule}[{index}] failed at path {_place(found)}", index)
            for index, found in enumerate(mismatches)
            if found.kind < DIRECT_SKIP
        ]
        if not failures:
            return _skip(mismatches[0]) if mismatches else None
        first = failures[0]
        first.message = _opening(message(frame)) + " ".join(failure.message for failure in failures)
        first.evidence = [piece for failure in failures for piece in failure.evidence]
        return first

    return run


class _Loop:
    def __init__(self, entry: model.ForEach, message: Message, scope: Scope, at: Path) -> None:
        self.at, self.element_scope = at, entry.element_scope
        #: A filter picks the elements, so any part of one can be the offending value.
        self.filtered = "[?" in entry.items
        self._items = Query(entry.items.strip(), {}, scope, (*at, "list"))
        inner = declare(entry.context, scope.deeper(), (*at, "context"))
        preconditions = Conditions(entry.preconditions, inner, (*at, "preconditions"))
        self.body = guarded(preconditions, compile_body(entry, message, inner, at))

    def elements(self, frame: RuleState) -> list[JSON]:
        try:
            found = self._items.evaluate(frame)
        except Unavailable:
            raise
        except FAULTS:
            # Policies rely on this for lists that may be absent, as in `keys(request.object.metadata.labels)`.
            return []
        return found if type(found) is list else [found]


def _foreach(loops: Sequence[_Loop]) -> Body:
    def run(frame: RuleState) -> Outcome | None:
        passed, failure, error = False, None, None
        for loop in loops:
            try:
                elements = loop.elements(frame)
            except Unavailable as unavailable:
                return Outcome("error", f"failed to evaluate list: {unavailable}")
            frame.request.spend(20 * len(elements))
            for index, element in enumerate(elements):
                if element is None:
                    continue
                is_map = type(element) is dict
                if loop.element_scope and not is_map:
                    return Outcome("error", "failed to process foreach: elementScope is true, and an element is no map")
                outcome = loop.body(frame.enter(element, index, is_map and loop.element_scope is not False))
                if outcome is None:
                    passed = True
                elif outcome.result in ("fail", "error"):
                    outcome.message = "validation failure: " + outcome.message
                    if frame.every:
                        label = label_of(element) if is_map and not loop.filtered else element
                        pieces = outcome.evidence or [element]
                        failure = failure or Outcome("fail")
                        failure.evidence += [[loop.at, label, piece] for piece in pieces]
                    elif outcome.result == "fail":
                        if not outcome.path and outcome.within is None:
                            outcome.within = outcome.value = element
                        return outcome
                    elif index == len(elements) - 1:
                        return outcome
                    else:
                        # Kyverno forgets an error unless it is on the last element. Here only a failure outranks it.
                        error = error or outcome
        return failure or error or (None if passed else NO_RESULT)

    return run
