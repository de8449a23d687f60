"""A run of tests as text, JSON and JUnit."""

from collections.abc import Iterator
from itertools import groupby

from webhook.base.text import count, printable
from webhook.reports.json import problem_json, to_json
from webhook.reports.terminal import Paint, painter, wants_colour
from webhook.testing.results import RuleCoverage, Run

_MAX_GAPS = 20


def render(run: Run, output: str, verbose: bool) -> str:
    if output == "text":
        return _text(run, painter(wants_colour()), verbose)
    return _json(run) if output == "json" else _junit(run)


def _text(run: Run, paint: Paint, verbose: bool) -> str:
    marks = {True: paint("ok  ", "green"), False: paint("FAIL", "bold red")}
    lines = []
    for (file, suite), group in groupby(run.cases, lambda case: (case.file, case.suite)):
        cases = list(group)
        failed = sum(not case.passed for case in cases)
        total = f"{failed} of {count(len(cases), 'case')} failed" if failed else count(len(cases), "case")
        lines.append(f"{marks[not failed]} {paint(suite, 'bold')}  {total}  {paint(file, 'dim')}")
        for case in cases:
            if verbose or not case.passed:
                place = paint(f"{case.file}:{case.line}", "dim")
                lines.append(f"  {marks[case.passed]} {printable(case.name)}  {place}")
            for failure in case.failures:
                first, *rest = map(printable, failure.split("\n"))
                # The lines of a broken case are a problem's, which have their own indentation.
                indent = "" if case.broken else "  "
                lines += [f"       {first}", *(f"       {indent}{line}" for line in rest)]
    if lines:
        lines += ["", *_coverage_lines(run, paint, verbose)]
    totals = [paint(f"{len(run.cases) - run.failed:,} passed", "green")]
    totals += [paint(f"{run.failed:,} failed", "red")] if run.failed else []
    errors = f" {paint(count(len(run.errors), 'error') + ' in the files.', 'red')}" if run.errors else ""
    lines.append(f"{count(len(run.cases), 'case')}: {', '.join(totals)}.{errors}" if run.cases else "No case ran.")
    return "\n".join(lines) + "\n"


def _gap(rule: RuleCoverage) -> str:
    return f"no case makes {rule.policy}/{rule.rule} {' or '.join(rule.missing)}"


def _coverage_summary(run: Run) -> str:
    summary = f"Coverage: {run.coverage.percent:g}% of {count(len(run.coverage.rules), 'rule')}"
    return f"{summary}, below the minimum of {run.min_coverage:g}%." if run.lacks_coverage else f"{summary}."


def _coverage_lines(run: Run, paint: Paint, verbose: bool) -> Iterator[str]:
    if run.coverage.percent is None:
        return
    yield paint(_coverage_summary(run), "red" if run.lacks_coverage else "")
    gaps = [rule for rule in run.coverage.rules if rule.missing]
    for rule in gaps if verbose else gaps[:_MAX_GAPS]:
        yield f"  {printable(_gap(rule))}  {paint(f'{rule.file}:{rule.line}', 'dim')}"
    if len(gaps) > _MAX_GAPS and not verbose:
        yield f"  and {len(gaps) - _MAX_GAPS:,} more, which --verbose lists"


def _json(run: Run) -> str:
    cases = [{"test": case.suite, **_fields(case, "name", "file", "line", "passed", "failures")} for case in run.cases]
    rules = [_fields(rule, "policy", "rule", "file", "line", "missing") for rule in run.coverage.rules]
    return to_json(
        {
            "cases": cases,
            "summary": {"passed": len(cases) - run.failed, "failed": run.failed},
            "coverage": {"percent": run.coverage.percent, "minimum": run.min_coverage, "rules": rules},
            "problems": [{"level": each.level, **problem_json(each)} for each in run.problems],
        }
    )


def _fields(value: object, *names: str) -> dict[str, object]:
    return {name: getattr(value, name) for name in names}


def _junit(run: Run) -> str:
    """The report has a failure or an error exactly when the exit status is not 0."""
    from webhook.reports.junit import JunitCase, problem_case, write_junit  # Saves other formats importing XML.

    cases = [
        JunitCase(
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
        cases.append(problem_case(problem, "admit test", f"line {problem.line}" if problem.line else "input"))
    if run.min_coverage is not None and run.coverage.percent is not None:
        coverage = JunitCase(suite="admit test", name="coverage", message=_coverage_summary(run))
        coverage.status = "failure" if run.lacks_coverage else "passed"
        coverage.details = "\n".join(_gap(rule) for rule in run.coverage.rules if rule.missing)
        cases.append(coverage)
    return write_junit(cases, "admit test")
