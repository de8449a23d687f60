"""Gathers digests in any order, and then folds those of pods, ReplicaSets and Jobs into their top-level workload."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.audit.model import Audit, AuditFinding, Family, PodFinding, Workload
from webhook.audit.owners import Key, Owner, top_of
from webhook.audit.verdicts import Digest, RuleResults
from webhook.engine.rule import Rule
from webhook.reports.model import ObjectName

#: Stands for the name of a predicted object.
_NOT_MADE: Final = "to be made"


class Top(Struct, gc=False):
    api_version: str
    uid: str
    file: str
    line: int
    #: More than one if it was listed in two versions, or is in two dumps.
    digests: tuple[Digest, ...]


class _Members(Struct, gc=False):
    """The dependents of one kind that have the same controller and the same digest."""

    owner: Owner
    kind: str
    history: bool
    digest: Digest
    #: The first by name. Only kept if there are findings.
    name: str = ""
    file: str = ""
    line: int = 0
    count: int = 0
    #: It does not exist, and is what `owner` would make next.
    predicted: bool = False


class Grouping:
    def __init__(self) -> None:
        self.objects = 0
        self._tops: dict[Key, Top] = {}
        self._members: dict[tuple[Key, str, bool, Digest], _Members] = {}
        #: Each with whether it counts even beside its controller's running dependents.
        self._predicted: list[tuple[_Members, bool]] = []

    def add_top(self, key: Key, top: Top) -> None:
        if (known := self._tops.setdefault(key, top)) is top:
            self.objects += 1
        else:
            known.digests += top.digests

    def add_member(self, owner: Owner, key: Key, history: bool, digest: Digest, file: str, line: int) -> None:
        self.objects += 1
        _, kind, _, name = key
        members = self._members.get((owner.key, kind, history, digest))
        if members is None:
            members = self._members[owner.key, kind, history, digest] = _Members(owner, kind, history, digest)
        members.count += 1
        if digest.findings and (not members.name or name < members.name):
            members.name, members.file, members.line = name, file, line

    def add_predicted(self, maker: Owner, kind: str, always: bool, digest: Digest, file: str, line: int) -> None:
        self._predicted.append((_Members(maker, kind, False, digest, _NOT_MADE, file, line, 0, True), always))

    def finish(
        self, parents: dict[Key, Owner], running: Container[Key], rules: tuple[Rule, ...], subject: str, time: float
    ) -> Audit:
        """Empties the grouping, so that it and the audit are not both in memory."""
        tops, by_top = self._tops, dict[Key, list[_Members]]()
        unseen: dict[Key, Top] = {}
        dependents = [each for each, always in self._predicted if always or each.owner.key not in running]
        dependents += self._members.values()
        self._predicted, self._members = [], {}
        while dependents:
            members = dependents.pop()
            owner = top_of(members.owner, parents, tops)
            by_top.setdefault(owner.key, []).append(members)
            if owner.key not in tops:
                unseen[owner.key] = Top(owner.api_version, owner.uid, "", 0, ())
        tops |= unseen
        checked, workloads, coverages = len(tops), [], _RuleCounts()
        while tops:
            key, top = tops.popitem()
            own = [_Seen(digest.findings, None) for digest in top.digests]
            current = list(_current(top, by_top.pop(key, [])))
            passes = coverages.add([*(digest.coverage for digest in top.digests), *(each for each, _ in current)])
            seen = [each for _, each in current if each.findings]
            if seen or any(each.findings for each in own):
                findings, pod_findings = _fold([*own, *seen])
                pods = (
                    finding for each in seen if each.members and each.members.kind == "Pod" for finding in each.findings
                )
                denied = any(finding.verdict == "denied" and not finding.ephemeral for finding in pods)
                resource = ObjectName(top.api_version, *key[1:])
                workloads.append(
                    Workload(resource, top.uid, findings, pod_findings, passes, denied, top.file, top.line)
                )
        workloads.sort(key=lambda w: (w.resource.namespace, w.resource.kind, w.resource.name, w.resource.api_version))
        passes, skips, by_policy = coverages.totals()
        return Audit(
            subject=subject,
            time=time,
            rules=rules,
            workloads=workloads,
            objects=self.objects,
            checked=checked,
            checked_by_policy=by_policy,
            passes=passes,
            skips=skips,
        )


class _Seen(Struct, gc=False):
    findings: tuple[AuditFinding, ...]
    #: None for the top-level object itself.
    members: _Members | None


def _applied(coverage: RuleResults) -> frozenset[Family]:
    return coverage.passed | coverage.skipped | coverage.found


def _current(top: Top, members: list[_Members]) -> Iterator[tuple[RuleResults, _Seen]]:
    """Pods first, and what is only predicted last.

    History counts only for the rules that have nothing newer of this workload to go by, and for what was injected into
    the pods of a workload that has none running.
    """
    members.sort(key=lambda each: (each.predicted, each.history, each.kind != "Pod", each.name))
    newer: set[Family] | None = None
    for each in members:
        coverage, findings = each.digest.coverage, each.digest.findings
        if each.history:
            if newer is None:
                live = [other for other in members if not (other.history or other.predicted)]
                digests = {*top.digests, *(other.digest for other in live)}
                newer = set().union(*(_applied(digest.coverage) for digest in digests))
                jobs = [other.digest for other in members if other.history and other.kind == "Job"]
                templated = {_where(finding) for digest in jobs for finding in digest.findings}
                # A finished Job keeps its template, so what else its pods have was added on admission.
                injected = set().union(*(_applied(job.coverage) for job in jobs)) if not live else set()
            coverage = RuleResults(coverage.passed - newer, coverage.skipped - newer, coverage.found - newer)
            findings = tuple(
                finding
                for finding in findings
                if finding.family not in newer
                or (finding.family in injected and _where(finding) not in templated and not finding.ephemeral)
            )
        yield coverage, _Seen(findings, each)


_Place: TypeAlias = tuple[Family, str, str, str, str, str]


def _where(finding: AuditFinding) -> tuple[Family, str, str]:
    return finding.family, finding.container, finding.pod_field


def _place(finding: AuditFinding) -> _Place:
    return finding.family, finding.result, finding.action, finding.container, finding.pod_field, finding.exception


def _fold(seen: list[_Seen]) -> tuple[tuple[AuditFinding, ...], tuple[PodFinding, ...]]:
    """Each violation once. One of a pod is the same as one of its template if it is in the same place.

    A place can have several, as with two hostPath volumes. Those that read the same are then paired first, so that
    what is left over is the one that was injected.
    """
    if len(seen) == 1 and seen[0].members is None:
        return seen[0].findings, ()
    known: dict[_Place, list[PodFinding]] = {}
    ordered: list[PodFinding] = []
    for each in seen:
        by_place: dict[_Place, list[AuditFinding]] = {}
        for finding in each.findings:
            by_place.setdefault(_place(finding), []).append(finding)
        origin = each.members
        for place, findings in by_place.items():
            paired, new = _pair(known.setdefault(place, []), findings)
            for pod_finding in paired:
                if origin and pod_finding.kind == origin.kind:
                    pod_finding.count += origin.count
            where = (origin.kind, origin.name, origin.count, origin.file, origin.line) if origin else ("", "", 0, "", 0)
            added = [PodFinding(finding, *where) for finding in new]
            known[place] += added
            ordered += added
    ordered.sort(key=lambda each: (each.finding.policy, each.finding.rule))
    return tuple(each.finding for each in ordered if not each.kind), tuple(each for each in ordered if each.kind)


def _pair(earlier: list[PodFinding], findings: list[AuditFinding]) -> tuple[list[PodFinding], list[AuditFinding]]:
    """The earlier pod_findings that `findings` repeat, and the findings that repeat none."""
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


class _RuleCounts:
    """Counts passes and skips once for each workload and rule. Most workloads are alike, so each sort is done once."""

    def __init__(self) -> None:
        self._merged: dict[frozenset[RuleResults], RuleResults] = {}
        self._counts: Counter[RuleResults] = Counter()

    def add(self, coverages: Iterable[RuleResults]) -> int:
        """Takes those of one workload's objects, and returns how many rules it passed."""
        parts = frozenset(coverages)
        if (merged := self._merged.get(parts)) is None:
            found = frozenset().union(*(each.found for each in parts))
            passed = frozenset().union(*(each.passed for each in parts)) - found
            skipped = frozenset().union(*(each.skipped for each in parts)) - found - passed
            merged = self._merged[parts] = RuleResults(passed, skipped, found)
        self._counts[merged] += 1
        return len(merged.passed)

    def totals(self) -> tuple[int, int, Counter[str]]:
        passes, skips, by_policy = 0, 0, Counter[str]()
        for coverage, workloads in self._counts.items():
            passes += len(coverage.passed) * workloads
            skips += len(coverage.skipped) * workloads
            by_policy.update(dict.fromkeys({policy for policy, _ in _applied(coverage)}, workloads))
        return passes, skips, by_policy
