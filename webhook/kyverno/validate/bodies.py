"""The bodies of a validate rule, with Kyverno's messages: `deny`, `pattern`, `anyPattern` and `foreach`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from webhook.base.data import JSON, Path, dig
from webhook.documents.place import Place
from webhook.engine.lookups import UnknownError
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.validate.anchors import ADDITION, EXISTENCE, GLOBAL, anchors_in
from webhook.kyverno.validate.conditions import Condition, Conditions
from webhook.kyverno.validate.foreach import ForEachLoop, run_loops
from webhook.kyverno.validate.outcome import Body, Remark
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
from webhook.kyverno.variables.rule_state import RuleState
from webhook.kyverno.variables.scalars import to_text
from webhook.kyverno.variables.scope import NameScope, Needs
from webhook.kyverno.variables.templates import Template

Message: TypeAlias = Callable[[RuleState], str]


def compile_message(text: str, scope: NameScope, place: Place) -> Message:
    """A message whose variables cannot be filled is shown as it was written."""
    template = Template(text, scope, place)

    def render(state: RuleState) -> str:
        try:
            return to_text(template.evaluate(state))
        except (*FAULTS, UnknownError):
            return text

    return render


def compile_body(body: model.Body, message: Message, scope: NameScope, place: Place) -> Body:
    """Compile whichever of the four bodies a rule or a `foreach` entry has."""
    given = sum((body.deny is not None, body.pattern is not None, body.any_pattern is not None, bool(body.foreach)))
    # Kyverno does not check a nested foreach, and runs the first of its bodies.
    if not given or (given > 1 and scope.depth < 2):
        raise place.error("exactly one of pattern, anyPattern, deny and foreach is needed")
    if body.deny:
        return _deny(Conditions(body.deny.conditions, scope, place.at("deny", "conditions")), message, scope)
    if body.pattern is not None:
        return _pattern(_Pattern(body.pattern, scope, place.at("pattern")), message, scope.needs)
    if body.any_pattern is not None:
        choices = [_Pattern(each, scope, place.at("anyPattern", index)) for index, each in enumerate(body.any_pattern)]
        return _any_pattern(choices, message, scope.needs)
    return partial(
        run_loops, [_loop(each, message, scope, place.at("foreach", index)) for index, each in enumerate(body.foreach)]
    )


def _loop(entry: model.ForEach, message: Message, scope: NameScope, place: Place) -> ForEachLoop:
    items = Query(entry.items.strip(), {}, scope, place.at("list"))
    inner = declare(entry.context, scope.deeper(), place.at("context"))
    preconditions = Conditions(entry.preconditions, inner, place.at("preconditions"))
    body = with_preconditions(preconditions, compile_body(entry, message, inner, place))
    return ForEachLoop(items, body, entry.element_scope, place.path)


def with_preconditions(preconditions: Conditions, body: Body) -> Body:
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


def _deny(conditions: Conditions, message: Message, scope: NameScope) -> Body:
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


class _Pattern:
    """A `pattern`, or one choice of an `anyPattern`."""

    def __init__(self, pattern: JSON, scope: NameScope, place: Place) -> None:
        for sort, path, value in () if scope.depth else anchors_in(pattern):
            if sort == ADDITION:
                raise place.at(*path).error("the anchor +() is only for mutation")
            if sort == EXISTENCE and not (type(value) is list and value):
                raise place.at(*path).error("the anchor ^() needs a list with an item")
        for tag in TAGS:
            tags = dig(pattern, ("metadata", tag))
            for key, value in tags.items() if type(tags) is dict and not scope.depth else ():
                if type(value) is not str:
                    raise place.at("metadata", tag, key).error(f"a pattern for {tag} must be a string", "quote it")
        self._template = template = Template(pattern, scope, place)
        scope.needs.computed_paths |= not template.constant
        self._matcher = compile_pattern(template.skeleton)
        scope.needs.reads.update(("request", "object", *path) for path in pattern_reads(template.skeleton))

    def slots(self, state: RuleState) -> list[JSON]:
        """The values of the pattern's variables."""
        return [] if self._template.constant else self._template.values(state)

    def match(self, resource: JSON, slots: list[JSON], state: RuleState, goes_on: bool = True) -> Mismatch | None:
        state.slots, state.anchors, state.goes_on = slots, {}, goes_on
        return self._matcher(resource, state)

    def error_in(self, found: Mismatch, resource: JSON, slots: list[JSON], state: RuleState) -> str:
        """Why Kyverno takes the mismatch that was just found for an error. Empty if it is a failure."""
        if found.kind == TOO_SHORT:
            return "a list is too short"
        if found.kind != FAILED or not state.anchors:
            return ""
        # Only the anchors that were met before the first mismatch count.
        self.match(resource, slots, state, goes_on=False)
        return "" if all(state.anchors.values()) else "the key of an anchor is missing"


def _by_item(found: Mismatch) -> dict[Path, list[Mismatch]]:
    """All the mismatches of one match, grouped by the outermost list item, such as a container, that each lies in."""
    groups: dict[Path, list[Mismatch]] = {}
    for each in (found, *found.more):
        path = each.path
        length = next((length for length, step in enumerate(path, 1) if type(step) is int), 0)
        groups.setdefault(path[:length], []).append(each)
    return groups


def _faults(mismatches: Sequence[Mismatch], resource: JSON, choice: int = 0) -> list[JSON]:
    """Each offending value with its path. List items go by name, so that moving one changes no fault."""
    faults: list[JSON] = []
    for each in mismatches:
        path = each.path
        steps = [label_of(dig(resource, path[:n])) if type(step) is int else step for n, step in enumerate(path, 1)]
        faults += [[choice, steps, value] for value in each.offenders or [each.value]]
    return faults


def _pointer(found: Mismatch) -> str:
    """The path of a mismatch as Kyverno's messages spell it."""
    path = found.path[:-1] if found.at_parent else found.path
    return "/" + "".join(f"{step}/" for step in path)


def _skip(found: Mismatch, state: RuleState, needs: Needs) -> list[Remark]:
    message = "global anchor mismatch" if found.anchor == GLOBAL else "conditional anchor mismatch"
    return [Remark("skip", message if needs.hides_paths(state.request) else f"{message}: at path {_pointer(found)}")]


def _opening(message: str) -> str:
    return f"validation error: {message.removesuffix('.')}. " if message else "validation error: "


def _pattern(pattern: _Pattern, message: Message, needs: Needs) -> Body:
    def run(state: RuleState) -> Sequence[Remark] | None:
        try:
            slots = pattern.slots(state)
        except FAULTS as error:
            return [Remark("error", f"variable substitution failed: {error}")]
        resource = state.host.resource(state.request, state.rule) if state.element is None else state.element
        if resource is None:
            return ()
        found = pattern.match(resource, slots, state)
        if found is None:
            return None
        if found.kind >= DIRECT_SKIP:
            return _skip(found, state, needs)
        cause, opening = pattern.error_in(found, resource, slots, state), f"{_opening(message(state))}rule {state.rule}"
        if cause:
            text = f"{opening} execution error: {cause}, and the pattern does not match at {_pointer(found)}"
            return [Remark("error", text)]
        failures = []
        for group in _by_item(found).values():
            first, faults = group[0], _faults(group, resource) if state.compared else []
            text = f"{opening} failed at path {_pointer(first)}"
            failures.append(Remark("fail", text, first.path, first.value, state.element, faults=faults))
        return failures

    return run


def _any_pattern(patterns: Sequence[_Pattern], message: Message, needs: Needs) -> Body:
    def run(state: RuleState) -> Sequence[Remark] | None:
        try:
            slots = [pattern.slots(state) for pattern in patterns]
        except FAULTS as error:
            return [Remark("error", f"variable substitution failed: {error}")]
        resource = state.host.resource(state.request, state.rule) if state.element is None else state.element
        if resource is None:
            return ()
        mismatches = []
        for pattern, values in zip(patterns, slots, strict=True):
            found = pattern.match(resource, values, state)
            if found is None:
                return None
            mismatches.append(found)
        if failed := {index: _by_item(found) for index, found in enumerate(mismatches) if found.kind < DIRECT_SKIP}:
            return _failures_of_choices(failed, resource, _opening(message(state)), state)
        return _skip(mismatches[0], state, needs) if mismatches else None

    return run


def _failures_of_choices(
    failed: dict[int, dict[Path, list[Mismatch]]], resource: JSON, opening: str, state: RuleState
) -> list[Remark]:
    """For an `anyPattern`: Kyverno's failure, then one for each other item in the way of the closest choice.

    `failed` has the mismatches of each choice by item. Mending all the items that are reported satisfies one choice.
    """
    first_choice = next(iter(failed.values()))
    first_item = next(iter(first_choice))
    closest = min(failed.values(), key=lambda groups: len(groups.keys() - {first_item}))
    failures: dict[Path, Remark] = {}
    for item, group in {**closest, first_item: first_choice[first_item]}.items():
        # For the first item, Kyverno names the first mismatch of each choice, wherever it is.
        named = {n: next(iter(each.values())) if item == first_item else each.get(item) for n, each in failed.items()}
        text = " ".join(
            f"rule {state.rule}[{n}] failed at path {_pointer(each[0])}" for n, each in named.items() if each
        )
        failures[item] = Remark("fail", opening + text, group[0].path, group[0].value, state.element)
    for choice, groups in failed.items() if state.compared else ():
        for item, group in groups.items():
            failures.get(item, failures[first_item]).faults += _faults(group, resource, choice)
    return [failures.pop(first_item), *failures.values()]
