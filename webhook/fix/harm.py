"""Compares the checks before and after some edits, and tells which of the edits did harm.

An object is harmed if it gains a finding or becomes invalid, or if it changes in a way that its own remedies do not
ask for. No rule need see that: an overlay with an exception may well have to run as root.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import TypeAlias

from webhook.base.changes import applied
from webhook.base.data import JSON, Path, dig
from webhook.fix.model import Advised, ObjectKey, Pass, Proposal, Refusal, Step, changes_of
from webhook.fix.pinning import PINNING
from webhook.kube.workloads import POD_PATHS
from webhook.reports.model import ObjectReport
from webhook.reports.record import VERDICTS

#: Each scalar of an object, by a path in which the items of lists go by name.
_Leaves: TypeAlias = dict[Path, str]


class Blame:
    """The steps of one trial. `name_of` gives a file's real path."""

    def __init__(self, steps: Sequence[Step], name_of: Callable[[str], str]) -> None:
        self._steps = steps
        self._touched = cache(_touched)
        self._by_file: dict[str, list[Step]] = {}
        self._by_object: dict[ObjectKey, list[Step]] = {}
        for step in steps:
            self._by_object.setdefault(step.subject.key, []).append(step)
            for file in {name_of(edit.site.file) for edit in step.edits}:
                self._by_file.setdefault(file, []).append(step)

    def harmful(self, before: Pass, after: Pass) -> dict[Step, Refusal]:
        """The steps to take back. One harm may cause another, so only the plainest sort is told."""
        for find in (self._unbuilt, self._unasked, self._worse, self._ineffective):
            if found := dict(find(before, after)):
                return found
        return {}

    def _unbuilt(self, before: Pass, after: Pass) -> Iterator[tuple[Step, Refusal]]:
        for file, build in after.unbuilt.items():
            why = f"{build} reads the same file and cannot be built, so the effect on it is not known"
            why = why if file in before.unbuilt else f"after the edit, {build} would not build"
            yield from ((step, Refusal(why, is_shared=True)) for step in self._by_file.get(file, ()))

    def _unasked(self, before: Pass, after: Pass) -> Iterator[tuple[Step, Refusal]]:
        for key, old in before.objects.items():
            new = after.objects.get(key)
            if new is None or old.advice.value is None or old.advice.value == new.advice.value:
                continue
            asked = _leaves(_after(old.advice.value, old.advice.proposals))
            had, has = _leaves(old.advice.value), _leaves(new.advice.value)
            if unasked := {path for path in _differing(had, has) if has.get(path) != asked.get(path)}:
                near = self._near(old, before)
                blamed = [step for step in near if not unasked.isdisjoint(self._touched(step))]
                alike = [step for step in blamed if step.subject.checked.file == old.checked.file]
                others = [step for step in alike or blamed or near if step.subject.key != key]
                refusal = Refusal(f"the edit would also change {old}, which needs no such change", is_shared=True)
                yield from ((step, refusal) for step in others or blamed or near)

    def _worse(self, before: Pass, after: Pass) -> Iterator[tuple[Step, Refusal]]:
        for key, old in before.objects.items():
            if why := _how_worse(old, after.objects.get(key)):
                own = self._by_object.get(key, [])
                is_changed = key not in after.objects or old.advice.value != after.objects[key].advice.value
                # An object's remedies were tried on it, all together. If it got just those, the cause is elsewhere.
                made = [proposal.findings[0][0] for step in own for proposal in step.proposals]
                is_tried = len(made) == len(old.advice.proposals) and PINNING not in made
                blamed: Sequence[Step]
                if own:
                    blamed = (is_tried and self._looked_up(old)) or own
                else:
                    blamed = self._near(old, before) if is_changed else self._looked_up(old) or self._steps
                yield from ((step, Refusal(f"after the edit, {why}", is_shared=step not in own)) for step in blamed)

    def _ineffective(self, before: Pass, after: Pass) -> Iterator[tuple[Step, Refusal]]:
        """The steps whose object has a finding still, since something later in its build undoes the edit."""
        for step in self._steps:
            old, new = step.subject, after.objects.get(step.subject.key)
            if new and old.checked.entry and old.key in before.objects:
                touched = self._touched(step)
                if touched and not touched & _differing(_leaves(old.advice.value), _leaves(new.advice.value)):
                    yield step, Refusal("a later step of the build would undo the edit", is_shared=True)

    def _looked_up(self, subject: Advised) -> list[Step]:
        """The steps for objects that an object's rules are likely to look up, such as its Namespace."""
        resource = subject.checked.resource
        others = [(step, step.subject.checked.resource) for step in self._for_no_workloads]
        others = [(step, other) for step, other in others if other.kind != resource.kind]
        nearby = [step for step, other in others if resource.namespace in (other.namespace, other.name)]
        return nearby or [step for step, _ in others]

    @cached_property
    def _for_no_workloads(self) -> list[Step]:
        named = ((step, step.subject.checked.resource) for step in self._steps)
        return [step for step, resource in named if (resource.group, resource.kind) not in POD_PATHS]

    def _near(self, subject: Advised, before: Pass) -> Sequence[Step]:
        """The steps that edit a file which an object's entry point reads."""
        entry = before.entries.get(subject.checked.entry)
        sources = entry.sources if entry else ()
        return [*dict.fromkeys(step for file in sources for step in self._by_file.get(file, ()))] or self._steps


def _how_worse(old: Advised, new: Advised | None) -> str:
    if new is None:
        return f"{old} could no longer be checked"
    if new.checked.invalid > old.checked.invalid:
        return f"{old} would be invalid"
    for fault in (each for each in new.advice.faults if each not in old.advice.faults):
        return f"{old} would be invalid: {fault}"
    for rule, *_ in _objections(new.checked) - _objections(old.checked) if new.checked.records else ():
        return f"{rule} would object to {old}"
    return ""


def _objections(checked: ObjectReport) -> Counter[tuple[str, str, str]]:
    """The findings by rule, container and verdict. Each also counts for the milder verdicts, so that it may soften."""
    findings = (record.finding for record in checked.records)
    return Counter(
        (each.rule_id, each.container, verdict)
        for each in findings
        for verdict in VERDICTS[VERDICTS.index(each.verdict) : VERDICTS.index("excepted")]
    )


def _touched(step: Step) -> set[Path]:
    value = step.subject.advice.value
    return set() if value is None else _differing(_leaves(value), _leaves(_after(value, step.proposals)))


def _after(value: JSON, proposals: Sequence[Proposal]) -> JSON:
    for change in changes_of(proposals):
        with contextlib.suppress(ValueError):  # It builds on a proposal that is not among these.
            value = applied(value, [change])
    return value


def _differing(old: Mapping[Path, str], new: Mapping[Path, str]) -> set[Path]:
    return {path for path, _ in old.items() ^ new.items()}


def _leaves(value: JSON, path: Path = ()) -> _Leaves:
    if type(value) not in (dict, list):
        return {} if value is None else {path: repr(value)}
    leaves: _Leaves = {}
    seen: Counter[str] = Counter()
    for key, member in value.items() if type(value) is dict else enumerate(value):
        if type(value) is list:
            label = repr(dig(member, ("name",)) if type(member) in (dict, list) else member)
            seen[label] += 1
            key = f"{label} {seen[label]}"
        leaves |= _leaves(member, (*path, key))
    return leaves
