"""What an audit found. To keep it small, workloads share equal findings, and records are made only for output."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Final, Literal, TypeAlias, get_args

from msgspec import Struct, field

from webhook.base.errors import Problem
from webhook.base.text import some_of
from webhook.engine.rule import Rule
from webhook.reports.model import Gap, ObjectReport, exit_status
from webhook.reports.record import VERDICTS, ObjectName, PlainFinding, Record, Verdict

#: A policy's name and a rule's. It is the same for a rule on Pods and the rules that Kyverno derives from that one.
Family: TypeAlias = tuple[str, str]

#: The most pressing is first.
ExceptionState: TypeAlias = Literal["expired", "expiring", "unused", "active"]
EXCEPTION_STATES: Final = get_args(ExceptionState)

_MAX_NAMED: Final = 20


class AuditFinding(PlainFinding, frozen=True, gc=False, kw_only=True):
    """A finding, with what an audit needs to group it with others and to write an exception for it."""

    compiled_rule: Rule
    family: Family
    #: The field from the top of the pod and without list positions, so that a template and its pods agree on it.
    pod_field: str
    #: It is about an ephemeral container, which a replacement pod does not have.
    ephemeral: bool
    #: An exception for `container` alone would cover it.
    about_one: bool
    #: The names in `exception`. Several of Kyverno's exceptions can cover one finding together.
    exceptions: tuple[str, ...]
    #: Mutation would put it right. An exception for it would prevent that.
    mended: bool = False
    #: If exceptions are to be written, what `scan/narrowing.py` needs to narrow one to it.
    offences: tuple[bytes, ...] = ()


class PodFinding(Record, gc=False):
    """The record of a finding that a workload's pods, ReplicaSets or Jobs have, and the workload itself does not."""

    finding: AuditFinding
    #: The kind of the objects that have it. `seen_on` is the first of them by name.
    kind: str = ""


class Workload(Struct, gc=False):
    """A top-level object that has findings. An object that has no pods, such as a Service, is its own workload."""

    resource: ObjectName
    uid: str
    findings: tuple[AuditFinding, ...]
    pod_findings: tuple[PodFinding, ...]
    passes: int
    #: One of its pods would be denied if it were created again.
    pods_denied: bool
    file: str
    line: int
    #: Those of its template and of its current pods, if the scan kept images.
    images: tuple[str, ...] = ()
    #: If exceptions are to be written, each finding of its dependents, even one that repeats another but for a value.
    unfolded: tuple[AuditFinding, ...] = ()

    def all_findings(self) -> tuple[AuditFinding, ...]:
        return (*self.findings, *(each.finding for each in self.pod_findings)) if self.pod_findings else self.findings

    @property
    def verdict(self) -> Verdict:
        return min((finding.verdict for finding in self.all_findings()), key=VERDICTS.index)

    def records(self) -> list[Record]:
        own = (Record(finding, self.resource, self.file, self.line) for finding in self.findings)
        return [*own, *self.pod_findings]

    def report(self) -> ObjectReport:
        """The workload as the formats of `admit check` take it."""
        return ObjectReport(self.resource, self.records(), [], self.file, self.line)


class ExceptionUse(Struct, omit_defaults=True):
    name: str
    state: ExceptionState
    #: How many findings it excuses.
    findings: int
    reason: str = ""
    #: An RFC 3339 time.
    expires: str = ""
    policies: tuple[str, ...] = ()
    #: Globs for the only namespaces in which it can apply. Empty if it may apply in any.
    namespaces: tuple[str, ...] = ()


class VerdictChange(Struct, gc=False):
    """A workload whose verdict the proposed policies would change."""

    resource: ObjectName
    #: The policies that refuse it or, if it is freed, did.
    policies: list[str]
    #: The occasions on which it is or was refused: `rollout`, `pod replacement`, `create`.
    at: list[str]


class Impact(Struct, rename="camel"):
    newly_refused: list[VerdictChange]
    newly_undecided: list[VerdictChange]
    freed: list[VerdictChange]
    still_refused: int


class Compared(Struct):
    """The policies of one side of an impact."""

    #: The files, folders and bundled sets that were named, and what was read from the cluster.
    sources: list[str]
    policies: list[str]


class Audit(Struct):
    """The result of one audit, from which every output is made."""

    #: What was audited: the cluster's address or the names of the dumps.
    subject: str
    #: Seconds since 1970.
    time: float
    rules: tuple[Rule, ...]
    #: Sorted by namespace, kind and name. With an `impact`, only those that it newly refuses or leaves undecided.
    workloads: list[Workload] = []
    #: How many objects some rule applied to, and how many workloads those belong to, in all and by policy.
    objects: int = 0
    checked: int = 0
    checked_by_policy: Counter[str] = field(default_factory=Counter)
    #: Passes, and skips by a false `when`. Neither has a record, and each counts once for a workload and a rule.
    passes: int = 0
    skips: int = 0
    gaps: list[Gap] = []
    #: The namespaces and objects that the webhook is never sent. They are no gaps, as nothing there can be refused.
    left_out: list[str] = []
    exceptions: list[ExceptionUse] = []
    #: Input that could not be read.
    problems: list[Problem] = []
    impact: Impact | None = None
    #: With an `impact`, the current policies and the proposed ones.
    compared: tuple[Compared, Compared] | None = None
    #: With an `impact`, the workloads that it frees, with their findings by the current policies.
    freed: list[Workload] = []

    def __repr__(self) -> str:
        # asyncio.run takes the repr of its result, and in full that would be far larger than the audit.
        return f"<Audit of {self.subject}>"

    def findings(self) -> Iterator[AuditFinding]:
        return (finding for workload in self.workloads for finding in workload.all_findings())

    def idle_policies(self) -> list[str]:
        """The policies that had no object to check, which is not the same as having passed."""
        return sorted({rule.policy.name for rule in self.rules} - self.checked_by_policy.keys())

    def left_out_note(self) -> str:
        return f"Left out, because the webhook is not sent them: {some_of(self.left_out, _MAX_NAMED)}."

    def verdicts(self) -> Counter[Verdict]:
        return Counter(workload.verdict for workload in self.workloads)

    def breakdown(self, key: Callable[[Workload, AuditFinding], str]) -> dict[str, Counter[Verdict]]:
        """For each value of `key`, the workloads counted by their worst verdict. The worst rows come first."""
        table: dict[str, Counter[Verdict]] = defaultdict(Counter)
        for workload in self.workloads:
            worst_last = sorted(workload.all_findings(), key=lambda finding: -VERDICTS.index(finding.verdict))
            for name, verdict in {key(workload, finding): finding.verdict for finding in worst_last}.items():
                table[name][verdict] += 1
        return dict(sorted(table.items(), key=lambda row: ([-row[1][each] for each in VERDICTS], row[0])))

    def exit_status(self) -> int:
        return exit_status(self.verdicts(), unusable=bool(self.problems), incomplete=bool(self.gaps))
