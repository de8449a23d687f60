"""Gathers digests in any order, then folds those of pods, ReplicaSets and Jobs into their top-level workload."""

from collections import Counter
from collections.abc import Container, Hashable
from typing import Final

from msgspec import Struct

from webhook.audit.model import Audit, AuditFinding, Family, PodFinding, Workload
from webhook.audit.scan.digests import Digest, RuleResults
from webhook.audit.scan.owners import Key, Owner, top_of
from webhook.engine.rule import Rule
from webhook.reports.model import ObjectName

#: Stands for the name of a predicted object.
_NOT_MADE: Final = "to be made"


class _Top(Struct, gc=False):
    """An object that has no controller."""

    api_version: str
    uid: str
    file: str
    line: int
    #: More than one if it was listed in two versions, or is in two dumps.
    digests: tuple[Digest, ...]


class _Dependents(Struct, gc=False):
    """The dependents of one kind that have the same controller and the same digest."""

    owner: Owner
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
    """Collects the digests of one policy set, and makes the `Audit` of them."""

    def __init__(self) -> None:
        self.objects = 0
        self._tops: dict[Key, _Top] = {}
        self._dependents: dict[tuple[Key, str, bool, Digest], _Dependents] = {}
        #: Each predicted object, and whether it counts even if its controller turns out to have dependents running.
        self._predicted: list[tuple[_Dependents, bool]] = []

    def add_top(self, top: Owner, digest: Digest, file: str, line: int) -> None:
        if known := self._tops.get(top.key):
            known.digests += (digest,)
        else:
            self._tops[top.key] = _Top(top.api_version, top.uid, file, line, (digest,))
            self.objects += 1

    def add_dependent(self, owner: Owner, key: Key, history: bool, digest: Digest, file: str, line: int) -> None:
        self.objects += 1
        _, kind, _, name = key
        group = owner.key, kind, history, digest
        if (dependents := self._dependents.get(group)) is None:
            dependents = self._dependents[group] = _Dependents(owner, kind, history, digest)
        dependents.count += 1
        if digest.findings and (not dependents.name or name < dependents.name):
            dependents.name, dependents.file, dependents.line = name, file, line

    def add_predicted(self, maker: Owner, kind: str, always: bool, digest: Digest, file: str, line: int) -> None:
        self._predicted.append((_Dependents(maker, kind, False, digest, _NOT_MADE, file, line, predicted=True), always))

    def finish(
        self, parents: dict[Key, Owner], running: Container[Key], rules: tuple[Rule, ...], subject: str, time: float
    ) -> Audit:
        """Makes the audit. It empties the grouping as it goes, so that the two are not in memory together."""
        by_top = self._by_top(parents, running)
        checked, workloads, counts = len(self._tops), [], _RuleCounts()
        while self._tops:
            key, top = self._tops.popitem()
            current = _current(top, by_top.pop(key, []))
            digests = [*top.digests, *(each.digest for each in current)]
            passes = counts.add(frozenset([digest.rules for digest in digests]))
            if any(digest.findings for digest in digests):
                findings, pod_findings = _fold(top, [each for each in current if each.digest.findings])
                of_pods = (finding for each in current if each.kind == "Pod" for finding in each.digest.findings)
                denied = any(finding.verdict == "denied" and not finding.ephemeral for finding in of_pods)
                name = ObjectName(top.api_version, *key[1:])
                workloads.append(Workload(name, top.uid, findings, pod_findings, passes, denied, top.file, top.line))
        workloads.sort(key=lambda w: (w.resource.namespace, w.resource.kind, w.resource.name, w.resource.api_version))
        passes, skips, by_policy = counts.totals()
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

    def _by_top(self, parents: dict[Key, Owner], running: Container[Key]) -> dict[Key, list[_Dependents]]:
        """Takes out all dependents, by top-level workload. A workload that was not seen itself is added to the tops."""
        left = [each for each, always in self._predicted if always or each.owner.key not in running]
        left += self._dependents.values()
        self._predicted, self._dependents = [], {}
        by_top: dict[Key, list[_Dependents]] = {}
        unseen: dict[Key, _Top] = {}
        while left:
            dependents = left.pop()
            owner = top_of(dependents.owner, parents, self._tops)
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
    in_templates = {_subject(finding) for job in jobs for finding in job.findings}
    ran_on_jobs: set[Family] = set() if live else set().union(*(job.rules.applied for job in jobs))

    def was_injected(finding: AuditFinding) -> bool:
        return finding.family in ran_on_jobs and _subject(finding) not in in_templates and not finding.ephemeral

    for old in history:
        rules = old.digest.rules
        findings = tuple(each for each in old.digest.findings if each.family not in newer or was_injected(each))
        old.digest = Digest(findings, RuleResults(rules.passed - newer, rules.skipped - newer, rules.found - newer))
    return dependents


def _subject(finding: AuditFinding) -> tuple[Family, str, str]:
    """What a finding is about, in terms on which a template and its pods agree."""
    return finding.family, finding.container, finding.pod_field


def _fold(top: _Top, dependents: list[_Dependents]) -> tuple[tuple[AuditFinding, ...], tuple[PodFinding, ...]]:
    """The workload's own findings, and those that only its dependents have, each once.

    A pod's finding repeats its template's if it has the same subject and outcome. Several can have those in common, as
    with two hostPath volumes. The ones with equal text are then paired first, so that the injected one is left over.
    """
    if len(top.digests) == 1 and not dependents:
        return top.digests[0].findings, ()
    known: dict[Hashable, list[PodFinding]] = {}
    ordered: list[PodFinding] = []
    # While folding, the workload's own findings are those with an empty kind.
    for digest, kind, name, count, file, line in (
        *((digest, "", "", 0, "", 0) for digest in top.digests),
        *((each.digest, each.kind, each.name, each.count, each.file, each.line) for each in dependents),
    ):
        alike: dict[Hashable, list[AuditFinding]] = {}
        for finding in digest.findings:
            alike.setdefault((_subject(finding), finding.result, finding.action, finding.exception), []).append(finding)
        for key, findings in alike.items():
            repeated, new = _pair(known.setdefault(key, []), findings)
            for earlier in repeated:
                if earlier.kind == kind:
                    earlier.count += count
            added = [PodFinding(finding, kind, name, count, file, line) for finding in new]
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


class _RuleCounts:
    """Counts passes and skips once for each workload and rule. Workloads with equal results are counted together."""

    def __init__(self) -> None:
        self._merged: dict[frozenset[RuleResults], RuleResults] = {}
        self._counts: Counter[RuleResults] = Counter()

    def add(self, parts: frozenset[RuleResults]) -> int:
        """Counts a workload whose objects have these results, and returns how many rules it passed."""
        if (merged := self._merged.get(parts)) is None:
            found = frozenset().union(*(each.found for each in parts))
            passed = frozenset().union(*(each.passed for each in parts)) - found
            skipped = frozenset().union(*(each.skipped for each in parts)) - found - passed
            merged = self._merged[parts] = RuleResults(passed, skipped, found)
        self._counts[merged] += 1
        return len(merged.passed)

    def totals(self) -> tuple[int, int, Counter[str]]:
        """The passes, the skips, and by policy the number of workloads that it applied to."""
        passes, skips, by_policy = 0, 0, Counter[str]()
        for rules, workloads in self._counts.items():
            passes += len(rules.passed) * workloads
            skips += len(rules.skipped) * workloads
            by_policy.update(dict.fromkeys({policy for policy, _ in rules.applied}, workloads))
        return passes, skips, by_policy
