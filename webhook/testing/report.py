"""A run of tests as text, JSON and JUnit."""

from collections.abc import Iterator
from itertools import groupby

import click

from webhook.base.text import count, printable
from webhook.testing.coverage import RuleCoverage
from webhook.testing.results import Run

_MAX_GAPS = 20


def render_text(run: Run, *, verbose: bool = False) -> str:
    """With colours, which `click.echo` takes out again for a pipe."""
    lines = []
    for (file, suite), group in groupby(run.cases, lambda case: (case.file, case.suite)):
        cases = list(group)
        failed = sum(not case.passed for case in cases)
        total = f"{failed} of {count(len(cases), 'case')} failed" if failed else count(len(cases), "case")
        lines.append(f"{_mark(not failed)} {_paint(suite, bold=True)}  {total}  {_paint(file, dim=True)}")
        for case in cases:
            if verbose or not case.passed:
                place = _paint(f"{case.file}:{case.line}", dim=True)
                lines.append(f"  {_mark(case.passed)} {printable(case.name)}  {place}")
            for failure in case.failures:
                first, *rest = map(printable, failure.split("\n"))
                lines += [f"       {first}", *(f"{' ' * (7 if case.broken else 9)}{line}" for line in rest)]
    if lines:
        lines += ["", *_coverage_lines(run, verbose)]
    totals = [_paint(f"{len(run.cases) - run.failed:,} passed", fg="green")]
    totals += [_paint(f"{run.failed:,} failed", fg="red")] if run.failed else []
    errors = f" {_paint(count(len(run.errors), 'error') + ' in the files.', fg='red')}" if run.errors else ""
    lines.append(f"{count(len(run.cases), 'case')}: {', '.join(totals)}.{errors}" if run.cases else "No case ran.")
    return "\n".join(lines) + "\n"


def _paint(text: str, fg: str | None = None, bold: bool | None = None, dim: bool | None = None) -> str:
    return click.style(printable(text), fg=fg, bold=bold, dim=dim)


def _mark(passed: bool) -> str:
    return _paint("ok  ", fg="green") if passed else _paint("FAIL", fg="red", bold=True)


def _gap(rule: RuleCoverage) -> str:
    return f"no case makes {rule.policy}/{rule.rule} {' or '.join(rule.missing)}"


def _coverage_summary(run: Run) -> str:
    summary = f"Coverage: {run.coverage.percent:g}% of {count(len(run.coverage.rules), 'rule')}"
    return f"{summary}, below the minimum of {run.min_coverage:g}%." if run.lacks_coverage else f"{summary}."


def _coverage_lines(run: Run, verbose: bool) -> Iterator[str]:
    if run.coverage.percent is None:
        return
    yield _paint(_coverage_summary(run), fg="red" if run.lacks_coverage else None)
    gaps = [rule for rule in run.coverage.rules if rule.missing]
    for rule in gaps if verbose else gaps[:_MAX_GAPS]:
        yield f"  {printable(_gap(rule))}  {_paint(f'{rule.file}:{rule.line}', dim=True)}"
    if len(gaps) > _MAX_GAPS and not verbose:
        yield f"  and {len(gaps) - _MAX_GAPS:,} more, which --verbose lists"


def render_json(run: Run) -> str:
    from webhook.reports.json import to_json

    cases = [
        {
            "test": case.suite,
            "name": case.name,
            "file": case.file,
            "line": case.line,
            "passed": case.passed,
            "failures": case.failures,
        }
        for case in run.cases
    ]
    rules = [
        {"policy": rule.policy, "rule": rule.rule, "file": rule.file, "line": rule.line, "missing": rule.missing}
        for rule in run.coverage.rules
    ]
    problems = [
        {"level": each.level, "message": each.message, "help": each.help, "file": each.file, "line": each.line}
        for each in run.problems
    ]
    return to_json(
        {
            "cases": cases,
            "summary": {"passed": len(cases) - run.failed, "failed": run.failed},
            "coverage": {"percent": run.coverage.percent, "minimum": run.min_coverage, "rules": rules},
            "problems": problems,
        }
    )


def render_junit(run: Run) -> str:
    """Something fails in it exactly where the exit status is not 0."""
    from webhook.reports.junit import Case, write_junit

    cases = [
        Case(
            suite=case.suite,
            name=case.name,
            status="passed" if case.passed else "error" if case.broken else "failure",
            message="".join(case.failures[:1]).partition("\n")[0],
            details="\n".join(case.failures),
            file=case.file,
            line=case.line,
        )
        for case in run.cases
    ]
    for problem in run.errors:
        name = f"line {problem.line}" if problem.line else "input"
        broken = Case(suite=problem.file or "admit test", name=name, status="error", message=problem.message)
        broken.details, broken.file, broken.line = str(problem), problem.file, problem.line
        cases.append(broken)
    if run.min_coverage is not None and run.coverage.percent is not None:
        coverage = Case(suite="admit test", name="coverage", message=_coverage_summary(run))
        coverage.status = "failure" if run.lacks_coverage else "passed"
        coverage.details = "\n".join(_gap(rule) for rule in run.coverage.rules if rule.missing)
        cases.append(coverage)
    return write_junit(cases, "admit test")
