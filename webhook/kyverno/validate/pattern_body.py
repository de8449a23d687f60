"""`pattern` and `anyPattern`: from the mismatches of patterns to Kyverno's results and messages."""

from collections.abc import Sequence
from functools import partial

from webhook.base.data import JSON, Path, dig
from webhook.documents.place import Place
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.validate import patterns
from webhook.kyverno.validate.offences import pattern_spots
from webhook.kyverno.validate.outcome import Message, Remark
from webhook.kyverno.validate.pattern_syntax import ADDITION, EXISTENCE, GLOBAL, anchors_in
from webhook.kyverno.validate.patterns import DIRECT_SKIP, FAILED, TOO_SHORT, Mismatch
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import ValueTemplate


class _Choice:
    """A `pattern`, or one choice of an `anyPattern`."""

    def __init__(self, pattern: JSON, scope: NameScope, place: Place) -> None:
        if not scope.depth:
            _refuse_mistakes(pattern, place)
        self.template = template = ValueTemplate(pattern, scope, place)
        self.matcher = patterns.compile_pattern(template.skeleton)
        scope.needs.computed_paths |= not template.constant
        scope.needs.reads.update(("request", "object", *path) for path in patterns.pattern_reads(template.skeleton))


def _refuse_mistakes(pattern: JSON, place: Place) -> None:
    """Kyverno checks these only outside a `foreach`."""
    for sort, path, value in anchors_in(pattern):
        if sort == ADDITION:
            raise place.at(*path).error("the anchor +() is only for mutation")
        if sort == EXISTENCE and not (type(value) is list and value):
            raise place.at(*path).error("the anchor ^() needs a list with an item")
    for tag in patterns.TAGS:
        tags = dig(pattern, ("metadata", tag))
        for key, value in tags.items() if type(tags) is dict else ():
            if type(value) is not str:
                raise place.at("metadata", tag, key).error(f"a pattern for {tag} must be a string", "quote it")


class PatternBody:
    """A body that passes if any of its choices matches. A `pattern` is a single choice."""

    def __init__(self, body: model.Body, message: Message, scope: NameScope, place: Place) -> None:
        self._message, self._needs, self._is_single = message, scope.needs, body.pattern is not None
        if self._is_single:
            self._choices = [_Choice(body.pattern, scope, place.at("pattern"))]
        else:
            listed = enumerate(body.any_pattern or ())
            self._choices = [_Choice(each, scope, place.at("anyPattern", index)) for index, each in listed]
        self._has_variables = not all(each.template.constant for each in self._choices)

    def run(self, state: RuleState) -> Sequence[Remark] | None:
        try:
            slots = [each.template.values(state) for each in self._choices] if self._has_variables else None
        except FAULTS as error:
            return [Remark("error", f"variable substitution failed: {error}")]
        resource = state.host.resource(state.request, state.rule) if state.element is None else state.element
        if resource is None:
            return ()
        mismatches: list[Mismatch] = []
        for choice in self._choices:
            if slots:
                state.slots = slots[len(mismatches)]
            found = choice.matcher(resource, state)
            if found is None:
                return None
            mismatches.append(found)
        failed = {index: found.by_item() for index, found in enumerate(mismatches) if found.kind < DIRECT_SKIP}
        if not failed:
            return [self._skip(mismatches[0], state)] if mismatches else None
        message = self._message(state)
        opening = f"validation error: {message.removesuffix('.')}. " if message else "validation error: "
        if self._is_single and (cause := self._error_cause(mismatches[0], resource, state)):
            cause += f", and the pattern does not match at {mismatches[0].pointer}"
            return [Remark("error", f"{opening}rule {state.rule} execution error: {cause}")]
        return self._failures(failed, resource, opening, state)

    def _match_again(self, state: RuleState, choice: int, resource: JSON) -> Mismatch | None:
        state.request.spend(100)
        state.slots, state.goes_on = self._choices[choice].template.values(state), True
        return self._choices[choice].matcher(resource, state)

    def _skip(self, found: Mismatch, state: RuleState) -> Remark:
        message = "global anchor mismatch" if found.anchor == GLOBAL else "conditional anchor mismatch"
        # The engine redacts the messages of failures and errors, but not those of skips.
        hides_path = self._needs.hides_paths(state.request)
        return Remark("skip", message if hides_path else f"{message}: at path {found.pointer}")

    def _error_cause(self, found: Mismatch, resource: JSON, state: RuleState) -> str:
        """Why Kyverno takes the mismatch of a `pattern` for an error. Empty if it is a failure."""
        if found.kind == TOO_SHORT:
            return "a list is too short"
        if found.kind != FAILED or not state.anchors:
            return ""
        # Only the anchors that were met before the first mismatch count.
        state.anchors, state.goes_on = {}, False
        self._choices[0].matcher(resource, state)
        return "" if all(state.anchors.values()) else "the key of an anchor is missing"

    def _failures(
        self, failed: dict[int, dict[Path, list[Mismatch]]], resource: JSON, opening: str, state: RuleState
    ) -> list[Remark]:
        """Kyverno's failure, then one for each other item that keeps the closest choice from matching.

        `failed` has the mismatches of each choice by item. Mending all the reported items satisfies one choice.
        """
        first_item, first_group = next(iter(failed[min(failed)].items()))
        closest = min(failed.values(), key=lambda groups: len(groups.keys() - {first_item}))
        failures: dict[Path, Remark] = {}
        for item, group in {**closest, first_item: first_group}.items():
            parts = []
            for choice, groups in failed.items():
                # For the first item, Kyverno names the first mismatch of each choice, wherever that is.
                if named := next(iter(groups.values())) if item == first_item else groups.get(item):
                    rule = state.rule if self._is_single else f"{state.rule}[{choice}]"
                    parts.append(f"rule {rule} failed at path {named[0].pointer}")
            failures[item] = Remark("fail", opening + " ".join(parts), group[0].path, group[0].value, state.element)
            failures[item].spots = partial(pattern_spots, failed, item, resource, state, self._match_again)
        for choice, groups in failed.items() if state.compared else ():
            for item, group in groups.items():
                faults = [fault for each in group for fault in each.faults(resource, choice)]
                failures.get(item, failures[first_item]).faults += faults
        return [failures.pop(first_item), *failures.values()]
