"""The report for people: each object that needs attention, what is wrong with it, and one line of totals."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Final, TypeAlias

import click

from webhook.base.text import count, printable, shorten
from webhook.reports.model import Outcome, Record, Report

#: Escapes text, and colours it.
Paint: TypeAlias = Callable[[str, str], str]

_INDENT: Final = " " * 11
_COLOURS: Final = {
    "denied": "red",
    "invalid": "red",
    "error": "red",
    "warning": "yellow",
    "undecided": "magenta",
    "unknown": "magenta",
    "audit": "blue",
    "skipped": "cyan",
    "allowed": "green",
}


def _plain(text: str, style: str) -> str:
    return printable(text)


@cache
def _code(style: str) -> str:
    # For False, click would write the code that ends both bold and dim.
    bold, dim = style not in ("dim", "") or None, style == "dim" or None
    return click.style("", _COLOURS.get(style), bold=bold, dim=dim, reset=False)


def _coloured(text: str, style: str) -> str:
    return f"{_code(style)}{printable(text)}\x1b[0m"


def render_text(report: Report, *, colour: bool = False, verbose: bool = False) -> str:
    """`verbose` also lists the objects and rules that passed, and the files that were passed over."""
    paint = _coloured if colour else _plain
    lines: list[str] = []
    for outcome in report.outcomes:
        records = [record for record in outcome.records if verbose or not record.not_applicable]
        if not (records or verbose):
            continue
        place = _place(outcome.file, outcome.line)
        lines.append(f"{paint(str(outcome.resource), 'bold')}  {paint(place, 'dim')}".rstrip())
        for record in sorted(records, key=lambda record: (not record.denies, record.line or 0)):
            lines += _record(record, paint)
        if verbose:
            lines += [f"  {paint('passed  ', 'allowed')} {printable('/'.join(rule))}" for rule in outcome.passed]
            if _verdict(outcome) == "unchecked":
                lines.append(f"  {paint('no rule applied', 'dim')}")
        lines.append("")
    if verbose and report.passed_over:
        lines += [*(paint(f"passed over: {file}", "dim") for file in report.passed_over), ""]
    return "\n".join(lines + summary_lines(report, paint)) + "\n"


def _place(file: str, line: int | None) -> str:
    return f"{file}:{line}" if line else file


def _record(record: Record, paint: Paint) -> list[str]:
    if record.result == "fail":
        label = {"Deny": "denied", "Warn": "warning", "Audit": "audit"}[record.action]
    else:
        label = "skipped" if record.result == "skip" else record.result
    note = ""
    if record.existing:
        note = " (the old object had it too)"
    elif label in ("error", "unknown") and record.action != "Deny":
        note = f" ({record.action})"
    lines = [f"  {paint(label.ljust(8), label)} {printable(record.message)}{note}  {paint(f'[{record.name}]', 'dim')}"]
    if record.field or record.file:
        place = paint(_place(record.file, record.line), "dim") + "  " if record.file else ""
        found = f": {paint(record.found, 'bold')}" if record.found else ""
        lines.append(f"{_INDENT}{place}{printable(record.field)}{found}".rstrip())
    if record.fix and label != "skipped":
        lines.append(f"{_INDENT}{paint('fix:', 'allowed')} {printable(record.fix)}")
    if record.explanation:
        width = max((len(value) for _, value in record.explanation if len(value) <= 30), default=0)
        for text, value in record.explanation:
            lines.append(f"{_INDENT}| {paint(value.ljust(width), 'bold')} <- {printable(' '.join(text.split()))}")
    return lines


def _verdict(outcome: Outcome) -> str:
    if any(record.denies for record in outcome.records):
        return "denied"
    if outcome.invalid:
        return "invalid"
    if any(record.undecided for record in outcome.records):
        return "undecided"
    applied = outcome.passed or not all(record.not_applicable for record in outcome.records)
    return "allowed" if applied else "unchecked"


def summary_lines(report: Report, paint: Paint = _plain) -> list[str]:
    verdicts = [_verdict(outcome) for outcome in report.outcomes]
    totals = Counter(verdicts)
    lines = []
    objects = count(len(verdicts), "object")
    kinds = {o.resource.kind for o, verdict in zip(report.outcomes, verdicts, strict=True) if verdict == "unchecked"}
    named = ", ".join(shorten(kind, 40) for kind in sorted(kinds)[:4])
    others = f" and {count(len(kinds) - 4, 'more kind')}" if len(kinds) > 4 else ""
    unchecked = f"{count(totals['unchecked'], 'object')} ({named}{others})"
    if len(verdicts) > totals["unchecked"]:
        parts = [paint(f"{totals[word]:,} {word}", word) for word in _COLOURS if totals[word]]
        results = ", ".join(f"{number:,} {result}" for result, number in report.summary().items() if number)
        lines.append(f"{objects}: {', '.join(parts)}." + (f" {paint(f'Results: {results}.', 'dim')}" * bool(results)))
        if kinds:
            lines.append(printable(f"No rule applied to {unchecked}."))
    elif kinds:
        lines.append(paint(f"No rule applied to {unchecked}, so nothing was checked.", "warning"))
    if report.passed_over:
        lines.append(f"Passed over {count(len(report.passed_over), 'file')} with no Kubernetes objects.")
    if problems := len(report.problems) + len(report.flaws):
        lines.append(paint(f"{count(problems, 'error')} in the input.", "error"))
    return lines
