"""JUnit XML, which every CI system shows. `admit test` builds its own cases for the same writer."""

from collections.abc import Iterable, Iterator
from typing import Literal
from xml.etree import ElementTree

from msgspec import Struct, structs

from webhook.base.errors import Problem
from webhook.base.text import count, printable
from webhook.reports.model import ObjectReport, Report
from webhook.reports.record import Record


class JunitCase(Struct, kw_only=True):
    suite: str
    name: str
    classname: str = ""
    status: Literal["passed", "failure", "error", "skipped"] = "passed"
    #: One line.
    message: str = ""
    #: Any number of lines. For a case that passed, they become its output.
    details: str = ""
    file: str = ""
    line: int = 0


def write_junit(cases: Iterable[JunitCase], name: str) -> str:
    suites: dict[str, list[JunitCase]] = {}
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


def _totals(name: str, cases: list[JunitCase]) -> dict[str, str]:
    statuses: list[str] = [case.status for case in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {key: str(statuses.count(status)) for key, status in counts.items()}
    return {"name": printable(name), "tests": str(len(cases)), **totals}


def problem_case(problem: Problem, command: str, name: str) -> JunitCase:
    """A problem as a case in error, in the suite of its file or, if it has none, of the command."""
    return JunitCase(
        suite=problem.file or command,
        name=name,
        status="error",
        message=problem.message,
        details=str(problem),
        file=problem.file,
        line=problem.line,
    )


def render_junit(report: Report) -> str:
    """A case for each object and rule. Cases fail exactly where the exit status is not 0."""
    cases = [case for each in report.objects for case in _cases(each)]
    for problem in report.problems + report.flaws:
        cases.append(problem_case(problem, "admit check", f"input at line {problem.line}" if problem.line else "input"))
    cases += [problem_case(each, "admit check", f"not rendered: {each.message}") for each in report.not_rendered]
    cases += [problem_case(each, "admit check", f"not read: {each.message}") for each in report.unread]
    for words, problems in (("not covered", report.uncovered), ("not checked", report.unchanged)):
        skipped = (problem_case(each, "admit check", f"{words}: {each.message}") for each in problems)
        cases += [structs.replace(case, status="skipped") for case in skipped]
    changed = (problem_case(each, "admit check", f"changed at admission: {each.message}") for each in report.mutations)
    cases += [structs.replace(case, status="passed", details=case.message) for case in changed]
    for words, paths in report.left_out:
        message, details = f"{count(len(paths), 'path')} {words}", "\n".join(map(printable, paths))
        cases.append(JunitCase(suite="admit check", name=words, status="skipped", message=message, details=details))
    return write_junit(cases, "admit check")


def _cases(checked: ObjectReport) -> Iterator[JunitCase]:
    by_rule: dict[str, list[Record]] = {f"{policy}/{rule}": [] for policy, rule in checked.passed}
    for record in checked.records:
        by_rule.setdefault(record.finding.rule_id, []).append(record)
    suite = checked.entry or checked.file or checked.resource.namespace or "cluster"
    for name, records in by_rule.items():
        case = JunitCase(suite=suite, classname=str(checked.resource), name=name, file=checked.file, line=checked.line)
        if records:
            findings = [record.finding for record in records]
            blocking = (
                each for wanted in ("denied", "undecided") for each in records if each.finding.verdict == wanted
            )
            if worst := next(blocking, None):
                case.status = "failure" if worst.finding.result == "fail" else "error"
            elif not any(finding.result == "fail" for finding in findings):
                case.status = "skipped"
            shown = worst or records[0]
            case.message, case.file, case.line = shown.message, shown.file, shown.line
            lines = (line for each in records for line in (f"{each.finding.result}: {each.message}", *each.details))
            case.details = "\n".join(map(printable, lines))
        yield case
