"""What `admit lint` prints."""

from collections import Counter
from typing import Final

import click

from webhook.base.errors import Problem
from webhook.base.text import count, printable
from webhook.lint.files import Outcome
from webhook.lint.notes import Note

_VERDICTS: Final = {
    "unchanged": ("runs unchanged", "green"),
    "partial": ("runs in part", "yellow"),
    "unsupported": ("does not run", "red"),
    "invalid": ("is invalid", "red"),
}


def render_text(outcome: Outcome, colour: bool = False) -> str:
    blocks = [show_problem(problem, colour) for problem in outcome.problems]
    if outcome.kyverno:
        blocks.append("\n".join(_kyverno_lines(outcome, colour)))
    return "\n\n".join([*blocks, _summary(outcome)]) + "\n"


def show_problem(problem: Problem, colour: bool) -> str:
    text = str(problem)
    if colour:
        label = f"{problem.level}:"
        text = text.replace(label, click.style(label, "red" if problem.level == "error" else "yellow", bold=True), 1)
    return text


def _kyverno_lines(outcome: Outcome, colour: bool) -> list[str]:
    lines = []
    for each in sorted(outcome.kyverno, key=lambda each: list(_VERDICTS).index(each.verdict)):
        words, shade = _VERDICTS[each.verdict]
        features = ", ".join(dict.fromkeys(feature for found in each.left_out.values() for feature in found))
        detail = printable(f"{each.kind} {each.name}  {each.file}{f'  (needs {features})' if features else ''}")
        lines.append(f"{click.style(words.ljust(14), shade) if colour else words.ljust(14)}  {detail}")
    totals = Counter(each.verdict for each in outcome.kyverno)
    others = [f"{totals[key]:,} {key}" for key in ("partial", "unsupported", "invalid") if totals[key]]
    return [
        *lines,
        "",
        ", ".join([f"Kyverno: {totals['unchanged']:,} of {len(outcome.kyverno):,} run unchanged", *others]),
    ]


def _summary(outcome: Outcome) -> str:
    checked = count(outcome.policies, "policy", "policies")
    if outcome.exceptions:
        checked += f" and {count(outcome.exceptions, 'exception')}"
    found = [count(number, level) for level in ("error", "warning") if (number := outcome.count(level))]
    return f"{checked}: {', '.join(found) or 'no problems'}"


def _check(problem: Problem) -> str:
    return problem.check if isinstance(problem, Note) else "invalid"


def render_json(outcome: Outcome) -> str:
    from webhook.reports.json import to_json

    keys = ("level", "message", "help", "file", "line", "column")
    problems = [{"check": _check(each), **{key: getattr(each, key) for key in keys}} for each in outcome.problems]
    summary = {
        "policies": outcome.policies,
        "exceptions": outcome.exceptions,
        "errors": outcome.count("error"),
        "warnings": outcome.count("warning"),
    }
    return to_json({"problems": problems, "kyverno": outcome.kyverno, "summary": summary})


def render_github(outcome: Outcome) -> str:
    from webhook.reports.github import annotation

    lines = [annotation(p.level, p.file, p.line, _check(p), p.message, p.help) for p in outcome.problems]
    return "\n".join([*lines, _summary(outcome)]) + "\n"
