"""The report of `admit lint`, and its formats."""

from collections import Counter
from typing import Final

from msgspec import Struct

from webhook.base.errors import Problem
from webhook.base.text import count, printable
from webhook.reports.github import annotation
from webhook.reports.json import problem_json, to_json
from webhook.reports.model import CLEAN, DENIED, UNUSABLE
from webhook.reports.terminal import Paint, painter, wants_colour

_STYLES: Final = {"error": "bold red", "warning": "bold yellow"}
#: Stands for the check in a problem that keeps a document from loading.
_NO_CHECK: Final = "invalid"
#: By Kyverno verdict, in the order of the report, its words and their colour.
_VERDICTS: Final = {
    "unchanged": ("runs unchanged", "green"),
    "partial": ("runs in part", "yellow"),
    "unsupported": ("does not run", "red"),
    "invalid": ("is invalid", "red"),
}


class KyvernoSupport(Struct, rename="camel"):
    """How much of one Kyverno document Admit can run. Its JSON form is a promise to users."""

    kind: str
    name: str
    file: str
    line: int
    #: A key of `_VERDICTS`.
    verdict: str
    #: By rule, the features to blame. The name is empty if it is the whole document.
    left_out: dict[str, list[str]]


class LintReport(Struct):
    #: Why something does not load.
    unusable: list[Problem] = []
    #: What the checks found.
    notes: list[Problem] = []
    policies: int = 0
    exceptions: int = 0
    kyverno: list[KyvernoSupport] = []

    @property
    def problems(self) -> list[Problem]:
        distinct = dict.fromkeys([*self.unusable, *self.notes])
        return sorted(distinct, key=lambda each: (each.file, each.line, each.column))

    def count(self, level: str) -> int:
        return sum(problem.level == level for problem in self.problems)

    def exit_status(self, strict: bool) -> int:
        if self.unusable:
            return UNUSABLE
        return DENIED if self.count("error") or (strict and self.notes) else CLEAN


def render(report: LintReport, output: str) -> str:
    if output == "text":
        return _text(report, painter(wants_colour()))
    return _json(report) if output == "json" else _github(report)


def _text(report: LintReport, paint: Paint) -> str:
    blocks = [problem.text(paint(f"{problem.level}:", _STYLES[problem.level])) for problem in report.problems]
    if report.kyverno:
        blocks.append("\n".join(_kyverno_lines(report, paint)))
    return "\n\n".join([*blocks, _summary(report)]) + "\n"


def _kyverno_lines(report: LintReport, paint: Paint) -> list[str]:
    lines = []
    for each in sorted(report.kyverno, key=lambda each: list(_VERDICTS).index(each.verdict)):
        words, colour = _VERDICTS[each.verdict]
        features = ", ".join(dict.fromkeys(feature for found in each.left_out.values() for feature in found))
        detail = printable(f"{each.kind} {each.name}  {each.file}{f'  (needs {features})' if features else ''}")
        lines.append(f"{paint(words.ljust(14), colour)}  {detail}")
    totals = Counter(each.verdict for each in report.kyverno)
    others = [f"{totals[key]:,} {key}" for key in ("partial", "unsupported", "invalid") if totals[key]]
    unchanged = f"Kyverno: {totals['unchanged']:,} of {len(report.kyverno):,} run unchanged"
    return [*lines, "", ", ".join([unchanged, *others])]


def _summary(report: LintReport) -> str:
    checked = count(report.policies, "policy", "policies")
    if report.exceptions:
        checked += f" and {count(report.exceptions, 'exception')}"
    found = [count(number, level) for level in ("error", "warning") if (number := report.count(level))]
    return f"{checked}: {', '.join(found) or 'no problems'}"


def _json(report: LintReport) -> str:
    problems = [
        {"check": p.check or _NO_CHECK, "level": p.level, **problem_json(p), "column": p.column}
        for p in report.problems
    ]
    summary = {
        "policies": report.policies,
        "exceptions": report.exceptions,
        "errors": report.count("error"),
        "warnings": report.count("warning"),
    }
    return to_json({"problems": problems, "kyverno": report.kyverno, "summary": summary})


def _github(report: LintReport) -> str:
    lines = [annotation(p.level, p.file, p.line, p.check or _NO_CHECK, p.message, p.help) for p in report.problems]
    return "\n".join([*lines, _summary(report)]) + "\n"
