"""Gathers digests in any order, then folds those of pods, ReplicaSets and Jobs into their top-level workload."""

from collections import Counter
from collections.abc import Container, Hashable
from operator import attrgetter
from typing import Final

from msgspec import Struct

from webhook.audit.model import Audit, AuditFinding, Family, PodFinding, Workload
from webhook.audit.scan.digests import Digest, RuleResults
from webhook.audit.scan.owners import Key, Owner, top_of
from webhook.base.memo import memoize
from webhook.reports.record import ObjectName

#: Stands for the name of a predicted object.
_NOT_MADE: Final = "to be made"
_REPORT_ORDER: Final = attrgetter("resource.namespace", "resource.kind", "resource.name", "resource.api_version")


class _Top(Struct, gc=False):
    api_version: str
    uid: str
    file: str
    line: int
    #: More than one if it was listed in two versions, or is in two dumps.
    digests: tuple[Digest, ...]


class _Dependents(Struct, gc=False):
    """The dependents of one kind that have the same controller and the same digest."""

    kind: str
    history: bool
    digest: Digest
    #: The name and place of the first by name. They are kept only if there are findings.
    name: str = ""
    file: str = ""
    line: int = 0
    count: int = 0
    #: This stands for the object that `owner` would make next, which does not exist yet.
    predicted: bool = False


class Grouping:
    def __init__(self) -> None:
        self._objects = 0
        self._tops: dict[Key, _Top] = {}
        self._dependents: dict[tuple[Owner, str, bool, Digest], _Dependents] = {}
        #: Each predicted object, and whether it counts even if its controller turns out to have dependents running.
        self._predicted: list[tuple[Owner, _Dependents, bool]] = []

    def add_top(self, top: Owner, digest: Digest, file: str, line: int) -> None:
        if known := self._tops.get(top.key):
            known.digests += (digest,)
        else:
            self._tops[top.key] = _Top(top.api_version, top.uid, file, line, (digest,))
            self._objects += 1

    def add_dependent(self, owner: Owner, key: Key, history: bool, digest: Digest, file: str, line: int) -> None:
        self._objects += 1
        _, kind, _, name = key
        group = owner, kind, history, digest
        if (dependents := self._dependents.get(group)) is None:
            dependents = self._dependents[group] = _Dependents(kind, history, digest)
        dependents.count += 1
        if digest.findings and (not dependents.name or name < dependents.name):
            dependents.name, dependents.file, dependents.line = name, file, line

    def add_predicted(self, maker: Owner, kind: str, always: bool, digest: Digest, file: str, line: int) -> None:
        self._predicted.append((maker, _Dependents(kind, False, digest, _NOT_MADE, file, line, predicted=True), always))

    def finish(self, audit: Audit, parents: dict[Key, Owner], running: Container[Key]) -> None:
        """Fills in the audit. The grouping is emptied meanwhile, so that the two are not in memory together."""
        by_top = self._by_top(parents, running)
        audit.objects, audit.checked = self._objects, len(self._tops)
        # Most workloads have the same results, so each sort is merged once and counted.
        merge, counts = memoize(_merge), Counter[RuleResults]()
        while self._tops:
            key, top = self._tops.popitem()
            current = _current(top, by_top.pop(key, []))
            digests = [*top.digests, *(each.digest for each in current)]
            rules = merge(frozenset(digest.rules for digest in digests))
            counts[rules] += 1
            if any(digest.findings for digest in digests):
                name = ObjectName(top.api_version, *key[1:])
                own, others = _fold(name, top, [each for each in current if each.digest.findings])
                of_pods = (finding for each in current if each.kind == "Pod" for finding in each.digest.findings)
                denied = any(finding.verdict == "denied" and not finding.ephemeral for finding in of_pods)
                workload = Workload(name, top.uid, own, others, len(rules.passed), denied, top.file, top.line)
                made = (finding for each in current for finding in each.digest.findings)
                if any(finding.offences for finding in workload.all_findings()):
                    workload.unfolded = tuple(dict.fromkeys(made))
                audit.workloads.append(workload)
        audit.workloads.sort(key=_REPORT_ORDER)
        for rules, workloads in counts.items():
            audit.passes += len(rules.passed) * workloads
            audit.skips += len(rules.skipped) * workloads
            audit.checked_by_policy.update({policy: workloads for policy, _ in rules.applied})

    def _by_top(self, parents: dict[Key, Owner], running: Container[Key]) -> dict[Key, list[_Dependents]]:
        """Takes out all dependents, by top-level workload. A workload that was not seen itself is added to the tops."""
        left = [(owner, each) for owner, each, always in self._predicted if always or owner.key not in running]
        left += ((group[0], each) for group, each in self._dependents.items())
        self._predicted, self._dependents = [], {}
        by_top: dict[Key, list[_Dependents]] = {}
        unseen: dict[Key, _Top] = {}
        while left:
            controller, dependents = left.pop()
            owner = top_of(controller, parents, self._tops)
            by_top.setdefault(owner.key, []).append(dependents)
            if owner.key not in self._tops:
                unseen[owner.key] = _Top(owner.api_version, owner.uid, "", 0, ())
        self._tops |= unseen
        return by_top


def _current(top: _Top, dependents: list[_Dependents]) -> list[_Dependents]:
    """A workload's dependents without what is out of date: running ones first, then history, then predicted ones.

    History, such as an old ReplicaSet, counts only for the rules that applied to nothing newer in the workload. If
    nothing is running, it also counts for what was injected into the pods of a finished Job.
    """
    dependents.sort(key=lambda each: (each.predicted, each.history, each.kind != "Pod", each.name))
    history = [each for each in dependents if each.history]
    if not history:
        return dependents
    live = [each.digest for each in dependents if not (each.history or each.predicted)]
    newer: set[Family] = set().union(*(digest.rules.applied for digest in {*top.digests, *live}))
    # A finished Job keeps its template, so whatever else its pods have was added on admission.
    jobs = [each.digest for each in history if each.kind == "Job"]
    in_templates = {(_subject(finding), finding.offences) for job in jobs for finding in job.findings}
    ran_on_jobs: set[Family] = set() if live else set().union(*(job.rules.applied for job in jobs))

    def was_injected(finding: AuditFinding) -> bool:
        is_new = (_subject(finding), finding.offences) not in in_templates
        return finding.family in ran_on_jobs and is_new and not finding.ephemeral

    for old in history:
        rules = old.digest.rules
        findings = tuple(each for each in old.digest.findings if each.family not in newer or was_injected(each))
        old.digest = Digest(findings, RuleResults(rules.passed - newer, rules.skipped - newer, rules.found - newer))
    return dependents


def _subject(finding: AuditFinding) -> tuple[Family, str, str]:
    """What a finding is about, in terms on which a template and its pods agree."""
    return finding.family, finding.container, finding.pod_field


def _fold(
    name: ObjectName, top: _Top, dependents: list[_Dependents]
) -> tuple[tuple[AuditFinding, ...], tuple[PodFinding, ...]]:
    """The workload's own findings, and those that only its dependents have, each once.

    A pod's finding repeats its template's if it has the same subject and outcome. Several can have those in common, as
    with two hostPath volumes. The ones with equal text are then paired first, so that the injected one is left over.
    """
    if len(top.digests) == 1 and not dependents:
        return top.digests[0].findings, ()
    known: dict[Hashable, list[PodFinding]] = {}
    ordered: list[PodFinding] = []
    # While folding, the workload's own findings are those with an empty kind.
    itself = [_Dependents("", False, digest) for digest in top.digests]
    for source in (*itself, *dependents):
        alike: dict[Hashable, list[AuditFinding]] = {}
        for finding in source.digest.findings:
            alike.setdefault((_subject(finding), finding.result, finding.action, finding.exception), []).append(finding)
        for key, findings in alike.items():
            repeated, new = _pair(known.setdefault(key, []), findings)
            for earlier in repeated:
                if earlier.kind == source.kind:
                    earlier.seen += source.count
            seen_on = f"{source.kind} {source.name}"
            added = [
                PodFinding(each, name, source.file, source.line, seen_on=seen_on, seen=source.count, kind=source.kind)
                for each in new
            ]
            known[key] += added
            ordered += added
    ordered.sort(key=lambda each: (each.finding.policy, each.finding.rule))
    return tuple(each.finding for each in ordered if not each.kind), tuple(each for each in ordered if each.kind)


def _pair(earlier: list[PodFinding], findings: list[AuditFinding]) -> tuple[list[PodFinding], list[AuditFinding]]:
    """The `earlier` findings that `findings` repeat, and those of `findings` that are new."""
    free: dict[tuple[str, str], list[PodFinding]] = {}
    for pod_finding in earlier:
        free.setdefault((pod_finding.finding.message, pod_finding.finding.found), []).append(pod_finding)
    paired, rest = [], []
    for finding in findings:
        if alike := free.get((finding.message, finding.found)):
            paired.append(alike.pop())
        else:
            rest.append(finding)
    others = [pod_finding for alike in free.values() for pod_finding in alike][: len(rest)]
    return paired + others, rest[len(others) :]


def _merge(parts: frozenset[RuleResults]) -> RuleResults:
    """The results of a workload, from those of its objects. A rule counts once: as found, else passed, else skipped."""
    found = frozenset().union(*(each.found for each in parts))
    passed = frozenset().union(*(each.passed for each in parts)) - found
    return RuleResults(passed, frozenset().union(*(each.skipped for each in parts)) - found - passed, found)
