"""JUnit XML, which every CI system shows. `admit test` builds its own cases for the same writer."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias
from xml.etree import ElementTree

from msgspec import Struct

from webhook.base.text import printable
from webhook.reports.model import Outcome, Record, Report

Status: TypeAlias = Literal["passed", "failure", "error", "skipped"]


class Case(Struct, kw_only=True):
    suite: str
    name: str
    classname: str = ""
    status: Status = "passed"
    #: One line, and any number of lines. The details of a case that passed become its output.
    message: str = ""
    details: str = ""
    file: str = ""
    line: int = 0


def write_junit(cases: Iterable[Case], name: str) -> str:
    suites: dict[str, list[Case]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case)
    root = ElementTree.Element("testsuites", _totals(name, [case for suite in suites.values() for case in suite]))
    for suite_name, suite in suites.items():
        parent = ElementTree.SubElement(root, "testsuite", _totals(suite_name, suite))
        for case in suite:
            attributes = {"name": case.name, "classname": case.classname or case.suite, "file": case.file}
            attributes["line"] = str(case.line or "")
            element = ElementTree.SubElement(parent, "testcase", {k: printable(v) for k, v in attributes.items() if v})
            # XML cannot hold most control characters, even escaped.
            details = "\n".join(map(printable, case.details.split("\n")))
            if case.status != "passed":
                ElementTree.SubElement(element, case.status, message=printable(case.message)).text = details
            elif details:
                ElementTree.SubElement(element, "system-out").text = details
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _totals(name: str, cases: list[Case]) -> dict[str, str]:
    statuses = [case.status for case in cases]
    counts: dict[str, Status] = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {key: str(statuses.count(status)) for key, status in counts.items()}
    return {"name": printable(name), "tests": str(len(cases)), **totals}


def render_junit(report: Report, name: str = "admit check") -> str:
    """A case for each object and rule. Cases fail exactly where the exit status is not 0."""
    cases = [case for outcome in report.outcomes for case in _cases(outcome)]
    cases += [
        Case(
            suite=problem.file or name,
            name=f"input at line {problem.line}" if problem.line else "input",
            status="error",
            message=problem.message,
            details=str(problem),
            file=problem.file,
            line=problem.line,
        )
        for problem in report.problems + report.flaws
    ]
    return write_junit(cases, name)


def _cases(outcome: Outcome) -> Iterator[Case]:
    by_rule: dict[str, list[Record]] = {f"{policy}/{rule}": [] for policy, rule in outcome.passed}
    for record in outcome.records:
        by_rule.setdefault(record.name, []).append(record)
    for name, records in by_rule.items():
        first = max(records, key=lambda record: (record.denies, record.undecided), default=None)
        yield Case(
            suite=outcome.file or outcome.resource.namespace or "cluster",
            classname=str(outcome.resource),
            name=name,
            status=_status(first, records) if first else "passed",
            message=first.message if first else "",
            details="\n".join(printable(line) for r in records for line in (f"{r.result}: {r.message}", *r.details)),
            file=outcome.file,
            line=(first and first.line) or outcome.line,
        )


def _status(worst: Record, records: list[Record]) -> Status:
    if worst.denies or worst.undecided:
        return "failure" if worst.result == "fail" else "error"
    return "passed" if any(record.result == "fail" for record in records) else "skipped"
