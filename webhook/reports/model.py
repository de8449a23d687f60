"""The one record of a result, and the report that gathers them and gives the exit status."""

from collections.abc import Iterable
from typing import Final, Self

from msgspec import Struct, field

from webhook.base.errors import Problem
from webhook.engine.decide import Decision
from webhook.engine.finding import Action, Finding, Result
from webhook.engine.request import Request

CLEAN: Final = 0
DENIED: Final = 1
UNUSABLE: Final = 2
UNDECIDED: Final = 3


class Resource(Struct, frozen=True, rename="camel", gc=False):
    api_version: str
    kind: str
    #: Empty for a cluster-scoped object.
    namespace: str
    name: str

    @classmethod
    def of(cls, request: Request) -> Self:
        target = request.target
        namespace = "" if target.kind == "Namespace" else request.namespace
        api_version = f"{target.group}/{target.version}" if target.group else target.version
        return cls(api_version, target.kind or target.resource, namespace, request.name)

    def __str__(self) -> str:
        name = self.name or "(no name)"
        return f"{self.kind} {self.namespace}/{name}" if self.namespace else f"{self.kind} {name}"


class Record(Struct, omit_defaults=True, rename="camel"):
    """One result other than a pass. Its JSON form is a promise to users; fields with a default are left out at it."""

    policy: str
    rule: str
    result: Result
    action: Action
    message: str
    resource: Resource
    field: str
    severity: str
    #: The value of the field, as short text with secrets left out.
    found: str = ""
    fix: str = ""
    container: str = ""
    #: The exception that made this a `skip`.
    exception: str = ""
    #: The old object of the update had the same violation.
    existing: bool = False
    file: str = ""
    #: None without a file; 0 where the object was rendered from the file, and so has no line in it.
    line: int | None = None
    #: Each part of the rule's expression, and its value.
    explanation: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, finding: Finding, resource: Resource, file: str = "", line: int | None = None) -> Self:
        rule = finding.rule
        return cls(
            rule.policy.name,
            rule.name,
            finding.result,
            finding.action,
            finding.message,
            resource,
            finding.field,
            rule.policy.severity,
            finding.found,
            finding.fix,
            finding.container,
            finding.exception,
            finding.existing,
            file,
            line,
        )

    @property
    def name(self) -> str:
        return f"{self.policy}/{self.rule}"

    @property
    def denies(self) -> bool:
        return self.action == "Deny" and self.result in ("fail", "error")

    @property
    def undecided(self) -> bool:
        """It might deny: the input cannot tell."""
        return self.action == "Deny" and self.result == "unknown"

    @property
    def not_applicable(self) -> bool:
        """The rule's own condition skipped it, which is no news."""
        return self.result == "skip" and not (self.exception or self.existing)

    @property
    def details(self) -> list[str]:
        """The lines that follow the message."""
        lines = [f"{self.field}: {self.found}"] if self.found else []
        return [*lines, f"fix: {self.fix}"] if self.fix and self.result != "skip" else lines


class Outcome(Struct):
    """All the results for one object."""

    resource: Resource
    records: list[Record]
    #: The rules that it passed, each as policy and rule.
    passed: list[tuple[str, str]]
    file: str = ""
    line: int = 0
    #: The API server would refuse it before any policy ran, for a reason that is among the report's problems.
    invalid: bool = False

    @classmethod
    def of(cls, decision: Decision, resource: Resource, records: list[Record] | None = None) -> Self:
        """`records` replaces the plain records of the decision's findings."""
        if records is None:
            records = [Record.of(finding, resource) for finding in decision.findings]
        passed = [(rule.policy.name, rule.name) for rule in decision.plan.rules if rule not in decision.by_rule]
        return cls(resource, records, passed)


class Report(Struct):
    outcomes: list[Outcome] = field(default_factory=list)
    #: Input that could not be judged.
    problems: list[Problem] = field(default_factory=list)
    #: Why the outcomes marked `invalid` are so.
    flaws: list[Problem] = field(default_factory=list)
    #: Files that hold no Kubernetes objects.
    passed_over: list[str] = field(default_factory=list)

    @property
    def records(self) -> list[Record]:
        return [record for outcome in self.outcomes for record in outcome.records]

    def summary(self) -> dict[Result, int]:
        return summarize(self.records, sum(len(outcome.passed) for outcome in self.outcomes))

    def exit_status(self) -> int:
        if self.problems:
            return UNUSABLE
        status = exit_status(self.records)
        # Such an object is refused either way, so its flaw need not hide a denial.
        return UNUSABLE if self.flaws and status != DENIED else status


def summarize(records: Iterable[Record], passes: int) -> dict[Result, int]:
    """A pass counts once for each object and rule; the other results count once for each record."""
    summary: dict[Result, int] = {"pass": passes, "fail": 0, "error": 0, "skip": 0, "unknown": 0}
    for record in records:
        summary[record.result] += 1
    return summary


def exit_status(records: Iterable[Record]) -> int:
    status = CLEAN
    for record in records:
        if record.denies:
            return DENIED
        if record.undecided:
            status = UNDECIDED
    return status
