"""What an audit found. Workloads share their facts, and records are made only on the way out, to keep it small."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.errors import Problem
from webhook.engine.finding import Action, Result
from webhook.engine.rule import Rule
from webhook.reports.model import CLEAN, DENIED, UNDECIDED, UNUSABLE, Outcome, Record, Report, Resource

#: What a fact, or the worst fact of a workload, comes to. The worst is first.
Standing: TypeAlias = Literal["denied", "undecided", "warned", "excepted"]
STANDINGS: Final[tuple[Standing, ...]] = ("denied", "undecided", "warned", "excepted")
SEVERITIES: Final = ("critical", "high", "medium", "low", "info")
_MAX_NAMED: Final = 20


class Fact(Struct, frozen=True, gc=False):
    """A finding with nothing of its object in it, so that every object that has it can share one."""

    rule: Rule
    result: Result
    action: Action
    message: str
    field: str
    found: str
    fix: str
    container: str
    exception: str
    #: The field as it is called in a template and in its pods alike.
    spot: str
    #: It is about an ephemeral container, which a replacement pod does not have.
    ephemeral: bool
    #: An exception for `container` alone would cover it.
    about_one: bool

    @property
    def violates(self) -> bool:
        return self.result in ("fail", "error")

    @property
    def standing(self) -> Standing:
        if self.result == "skip":
            return "excepted"
        if self.action != "Deny":
            return "warned"
        return "undecided" if self.result == "unknown" else "denied"


class PodFinding(Struct, gc=False):
    """A fact of a workload's pods, ReplicaSets or Jobs that the workload itself does not have."""

    fact: Fact
    kind: str
    #: The first by name of the `count` objects that have it.
    name: str
    count: int
    file: str
    line: int


class AuditRecord(Record):
    #: The object that `field` leads into, where that is not the workload itself, and how many are like it.
    seen_on: str = ""
    seen: int = 0

    @property
    def sighted(self) -> str:
        return self.seen_on + (f" and {self.seen - 1:,} more" if self.seen > 1 else "")


class Workload(Struct, gc=False):
    """A top-level object with findings. Anything that has no pods stands for itself."""

    resource: Resource
    uid: str
    facts: tuple[Fact, ...]
    sightings: tuple[PodFinding, ...]
    passes: int
    #: One of its pods would be denied if it were created again.
    pods_denied: bool
    file: str
    line: int

    def all_facts(self) -> tuple[Fact, ...]:
        return (*self.facts, *(each.fact for each in self.sightings)) if self.sightings else self.facts

    @property
    def standing(self) -> Standing:
        return min((fact.standing for fact in self.all_facts()), key=STANDINGS.index)

    def records(self) -> list[AuditRecord]:
        """In the order of `all_facts`."""
        records = [self._record(fact, self.file, self.line) for fact in self.facts]
        for each in self.sightings:
            records.append(record := self._record(each.fact, each.file, each.line))
            record.seen_on, record.seen = f"{each.kind} {each.name}", each.count
        return records

    def outcome(self) -> Outcome:
        """For the formats of `admit check`, which have only the message to say where a fact was seen."""
        records = self.records()
        for record in records:
            if record.seen_on:
                record.message += f" (on {record.sighted})"
        return Outcome(self.resource, [*records], [], self.file, self.line)

    def _record(self, fact: Fact, file: str, line: int) -> AuditRecord:
        policy = fact.rule.policy
        named = (policy.name, fact.rule.name, fact.result, fact.action, fact.message, self.resource, fact.field)
        shown = (policy.severity, fact.found, fact.fix, fact.container, fact.exception)
        return AuditRecord(*named, *shown, file=file, line=line if file else None)


class Gap(Struct, frozen=True):
    """Something that was not audited."""

    type: Literal["kind", "data", "rule", "policy"]
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}: {self.reason}"


class ExceptionUse(Struct, omit_defaults=True):
    name: str
    state: Literal["expired", "expiring", "unused", "active"]
    #: How many findings it excuses.
    findings: int
    reason: str = ""
    #: An RFC 3339 time.
    expires: str = ""


class Change(Struct, gc=False):
    resource: Resource
    #: The policies that refuse it or, if it is freed, did.
    policies: list[str]
    #: The occasions on which it is or was refused: `rollout`, `pod replacement`, `create`.
    at: list[str]


class Impact(Struct, rename="camel"):
    newly_refused: list[Change]
    newly_undecided: list[Change]
    freed: list[Change]
    still_refused: int


class Audit(Struct, kw_only=True):
    #: The cluster or the dumps, for people.
    subject: str
    #: Seconds since 1970.
    time: float
    rules: tuple[Rule, ...]
    #: Sorted by namespace, kind and name. With an `impact`, only those that it newly refuses or leaves undecided.
    workloads: list[Workload]
    #: How many objects some rule applied to, and how many top-level ones they come to: in all, and by policy.
    objects: int
    checked: int
    checked_by_policy: Counter[str]
    #: Each once for a workload and a rule. `skips` are those of a false `when`, which have no record.
    passes: int
    skips: int
    gaps: list[Gap] = []
    #: The namespaces and objects that the webhook is never sent. They are no gaps, as nothing there can be refused.
    left_out: list[str] = []
    exceptions: list[ExceptionUse] = []
    #: Input that could not be read.
    problems: list[Problem] = []
    impact: Impact | None = None

    def __repr__(self) -> str:
        # asyncio.run takes the repr of its result, and in full that would be far larger than the audit.
        return f"<Audit of {self.subject}>"

    def records(self) -> Iterator[AuditRecord]:
        for workload in self.workloads:
            yield from workload.records()

    def summary(self) -> dict[Result, int]:
        summary: dict[Result, int] = {"pass": self.passes, "fail": 0, "error": 0, "skip": self.skips, "unknown": 0}
        for workload in self.workloads:
            for fact in workload.all_facts():
                summary[fact.result] += 1
        return summary

    def idle_policies(self) -> list[str]:
        """Those that had no object to check, which is not the same as having passed."""
        return sorted({rule.policy.name for rule in self.rules} - self.checked_by_policy.keys())

    def left_out_note(self) -> str:
        more = f" and {len(self.left_out) - _MAX_NAMED:,} more" * (len(self.left_out) > _MAX_NAMED)
        return f"Left out, because the webhook is not sent them: {', '.join(self.left_out[:_MAX_NAMED])}{more}."

    def standings(self) -> Counter[Standing]:
        return Counter(workload.standing for workload in self.workloads)

    def breakdown(self, key: Callable[[Workload, Fact], str]) -> dict[str, Counter[Standing]]:
        """By key, how many workloads have each standing as their worst. The key with the most to fix is first."""
        table: dict[str, Counter[Standing]] = {}
        for workload in self.workloads:
            worst: dict[str, int] = {}
            for fact in workload.all_facts():
                name = key(workload, fact)
                worst[name] = min(worst.get(name, len(STANDINGS)), STANDINGS.index(fact.standing))
            for name, rank in worst.items():
                if name not in table:
                    table[name] = Counter()
                table[name][STANDINGS[rank]] += 1
        return dict(sorted(table.items(), key=lambda row: ([-row[1][each] for each in STANDINGS], row[0])))

    def as_report(self, workloads: list[Workload]) -> Report:
        gaps = [Problem(f"not audited: {gap}") for gap in self.gaps]
        return Report([workload.outcome() for workload in workloads], [*self.problems, *gaps])

    def exit_status(self) -> int:
        standings = self.standings()
        if self.problems:
            return UNUSABLE
        if standings["denied"]:
            return DENIED
        return UNDECIDED if standings["undecided"] or self.gaps else CLEAN
