"""The offending fields of Kyverno's failures, for an exception's `findings`. See `engine/offences.py`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from webhook.base.data import JSON, Path, Wildcard, children, dig, expand
from webhook.engine.display import REDACTED
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.validate.conditions import CompiledCondition, ConditionBlock
from webhook.kyverno.validate.patterns import DIRECT_SKIP, FAILED, Mismatch
from webhook.kyverno.variables.scope import RuleState, reads_whole_request

#: The `foreach` element from which a path starts, or None for the resource. Then the path, and the offending value.
Spot: TypeAlias = tuple[JSON, Path, JSON]
#: Gives all the offending fields of a failure. None if it cannot tell them.
Spots: TypeAlias = Callable[[], Sequence[Spot] | None]
#: Matches a resource against one choice of a pattern.
_Match: TypeAlias = Callable[[RuleState, int, JSON], Mismatch | None]


def pattern_spots(
    failed: dict[int, dict[Path, list[Mismatch]]], item: Path, resource: JSON, state: RuleState, match: _Match
) -> list[Spot]:
    """Where a list item does not match. `failed` has the mismatches of each choice by item.

    Which items of an `anyPattern` get a finding depends on their order. So unless one is a container, by which an
    exception goes anyway, it stands for them all.
    """
    alone = len(failed) == 1 or (len(item) > 1 and item[-2] in CONTAINER_LISTS)
    return [
        (state.element, each.path, value)
        for choice, groups in failed.items()
        for group in ([groups.get(item, [])] if alone else groups.values())
        for mismatch in group
        for each in _innermost(mismatch, resource, partial(match, state, choice))
        for value in each.offenders or [each.value]
    ]


def _innermost(mismatch: Mismatch, resource: JSON, match: Callable[[JSON], Mismatch | None]) -> list[Mismatch]:
    """For a map that is missing, what it would lack if it were empty, which stays the same when it gains other keys."""
    path = mismatch.path
    if mismatch.value is not None or mismatch.kind != FAILED:
        return [mismatch]
    filled = _with_map(resource, path)
    found = match(filled)
    again = (found, *found.more) if found and found.kind < DIRECT_SKIP else ()
    beneath = [each for each in again if len(each.steps) > len(path) and each.path[: len(path)] == path]
    return [inner for each in beneath for inner in _innermost(each, filled, match)] or [mismatch]


def _with_map(value: JSON, path: Path) -> JSON:
    """A copy of `value` with an empty map at `path`."""
    if not path:
        return {}
    copy = value.copy()
    copy[path[0]] = _with_map(dig(value, path[:1]), path[1:])
    return copy


def deny_spots(conditions: ConditionBlock, state: RuleState) -> list[Spot] | None:
    """What makes the conditions of a `deny` hold."""
    held = [*conditions.all]
    for condition in conditions.any or ():
        with suppress(*FAULTS):  # One after the first that holds need not make sense for this object.
            held += [condition] if condition.holds(state) else []
    spots: list[Spot] = []
    for condition in held:
        if (own := _condition_spots(condition, state)) is None:
            return None
        spots += own
    return spots


def _condition_spots(condition: CompiledCondition, state: RuleState) -> list[Spot] | None:
    """The offending items of a list, or else the fields that it reads. None if it searches a list in another way."""
    reads = sorted(condition.reads, key=repr)
    if any(path[:1] == ("images",) or reads_whole_request(path) for path in reads):
        return None
    if items := condition.offending_items(state):
        return located(items, condition.key.reads, state)
    spots = []
    for within, path in _in_object(reads, state):
        if any(type(step) is Wildcard for step in path):
            return None
        spots.append((within, path, dig(state.request.subject if within is None else within, path)))
    return spots


def located(values: Sequence[JSON], reads: Iterable[Path], state: RuleState) -> list[Spot] | None:
    """Where these texts or numbers stand among what an expression reads, as values or keys. None if one does not."""
    places: dict[JSON, list[Spot]] = {}
    for within, pattern in _in_object(sorted(reads, key=repr), state):
        for path, found in expand(state.request.subject if within is None else within, pattern):
            for step, child in [(None, found), *children(found)]:
                state.request.spend(1)
                if type(step) is str:
                    places.setdefault(step, []).append((within, (*path, step), REDACTED))
                elif type(child) not in (dict, list):
                    places.setdefault(child, []).append((within, path, child))
    if any(type(each) in (dict, list) or each not in places for each in values):
        return None
    return [spot for each in dict.fromkeys(values) for spot in places[each]]


def _in_object(reads: Iterable[Path], state: RuleState) -> Iterator[tuple[JSON, Path]]:
    """Those of some paths into the variables that lead into the resource or an element, each with its start."""
    for path in reads:
        if path[:2] == ("request", "object"):
            yield None, path[2:]
        elif str(path[0]).rstrip("0123456789") == "element" and type(element := state.root().get(str(path[0]))) is dict:
            yield element, path[1:]
