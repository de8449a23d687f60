"""The report of a run: its objects with their records, what it could not check, and its exit status."""

from collections.abc import Container, Iterable
from typing import Any, Final, Literal

from msgspec import Struct

from webhook.base.errors import Problem
from webhook.engine.rule import Result
from webhook.reports.record import ObjectName, PlainFinding, Record, Verdict

# The exit statuses.
CLEAN: Final = 0
DENIED: Final = 1
UNUSABLE: Final = 2
UNKNOWN: Final = 3


class Gap(Struct, frozen=True):
    """Something in a cluster that could not be read or decided."""

    type: Literal["kind", "data", "rule", "policy"]
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}: {self.reason}"


class Changed(Struct, frozen=True):
    """What one rule would change in an object at admission."""

    policy: str
    rule: str
    message: str


class ObjectReport(Struct):
    """All the results for one object."""

    resource: ObjectName
    records: list[Record]
    #: The rules that it passed, each as policy and rule.
    passed: list[tuple[str, str]]
    file: str = ""
    line: int = 0
    #: The API server would refuse it before any policy ran, for a reason that is among the report's `flaws`.
    invalid: bool = False
    #: The entry point that deploys it. Empty for a loose file.
    entry: str = ""
    #: How to fix it, if that was asked for, in a form that only `fix` knows.
    advice: Any = None
    #: Its records are about the object with these changes.
    changes: list[Changed] = []


class Report(Struct):
    objects: list[ObjectReport] = []
    #: Input that could not be checked.
    problems: list[Problem] = []
    #: What the API server would refuse in the objects that are marked `invalid`.
    flaws: list[Problem] = []
    #: Files that hold no Kubernetes objects.
    passed_over: list[str] = []
    #: What is deployed but could not be seen, such as a remote chart. Each says how to include or exclude it.
    not_rendered: list[Problem] = []
    #: The entry points and files that an exclusion dropped.
    excluded: list[str] = []
    #: Files in or below a kustomization's folder that nothing deploys.
    not_included: list[str] = []
    #: Objects with a pod template that no policy covers. The help of each says how to cover it.
    uncovered: list[Problem] = []
    #: What a check against a cluster needed and could not read there.
    unread: list[Problem] = []
    #: Under `--since`: errors and unrendered sources that the change does not reach, and that so do not fail it.
    unchanged: list[Problem] = []

    @property
    def records(self) -> list[Record]:
        return [record for each in self.objects for record in each.records]

    @property
    def left_out(self) -> list[tuple[str, list[str]]]:
        """Each sort of path that was not checked on purpose, in words, with its paths."""
        sorts = (("excluded", self.excluded), ("deployed by nothing", self.not_included))
        return [(words, paths) for words, paths in sorts if paths]

    @property
    def mutations(self) -> list[Problem]:
        """A note for each rule that would change an object at admission."""
        return [
            Problem(f"{each.resource}: {made.message} [{made.policy}/{made.rule}]", file=each.file, line=each.line)
            for each in self.objects
            for made in each.changes
        ]

    def summary(self) -> dict[Result, int]:
        return summarize((record.finding for record in self.records), sum(len(each.passed) for each in self.objects))

    def exit_status(self) -> int:
        verdicts = {record.finding.verdict for record in self.records}
        # An invalid object is refused either way, so its flaw need not hide a denial.
        unusable = bool(self.problems or (self.flaws and "denied" not in verdicts))
        return exit_status(verdicts, unusable=unusable, incomplete=bool(self.not_rendered or self.unread))


def summarize(findings: Iterable[PlainFinding], passes: int, skips: int = 0) -> dict[Result, int]:
    """Counts by result. `passes` and `skips` are those that have no finding, each once for an object and a rule."""
    summary: dict[Result, int] = {"pass": passes, "fail": 0, "error": 0, "skip": skips, "unknown": 0}
    for finding in findings:
        summary[finding.result] += 1
    return summary


def exit_status(verdicts: Container[Verdict], *, unusable: bool, incomplete: bool = False) -> int:
    """The exit status of a run with these verdicts. `incomplete` says that something could not be looked at."""
    if unusable:
        return UNUSABLE
    if "denied" in verdicts:
        return DENIED
    return UNKNOWN if incomplete or "undecided" in verdicts else CLEAN
