"""The report for people: each object that needs attention, what is wrong with it, and one line of totals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

from webhook.base.errors import Problem
from webhook.base.text import count, printable, shorten, some_of
from webhook.reports.mistakes import fold
from webhook.reports.model import ObjectReport, Report
from webhook.reports.record import Record
from webhook.reports.terminal import Paint, painter, wants_colour

_INDENT: Final = " " * 11
_MOST_PATHS: Final = 3
_FAILURE_LABELS: Final = {"Deny": "denied", "Warn": "warning", "Audit": "audit"}
#: The style of each word for a result. The totals list their words in this order.
_STYLES: Final = {
    "denied": "bold red",
    "invalid": "bold red",
    "error": "bold red",
    "warning": "bold yellow",
    "undecided": "bold magenta",
    "unknown": "bold magenta",
    "audit": "bold blue",
    "skipped": "bold cyan",
    "allowed": "bold green",
}


def render_text(report: Report, verbose: bool) -> str:
    """`verbose` lists every deployed object with the rules that it passed, and every path that was not checked."""
    paint = painter(wants_colour())
    if verbose:
        lines = [line for each in report.objects for line in object_lines(each, paint, verbose, each.entry)]
        sorts = [("passed over", report.passed_over), *report.left_out]
        if unchecked := [paint(f"{words}: {path}", "dim") for words, paths in sorts for path in paths]:
            lines += [*unchecked, ""]
    else:
        lines = [line for each in fold(report.objects) for line in object_lines(each.shown, paint, False, each.entries)]
    lines += _change_lines([each for each in report.objects if each.changes], paint)
    lines += _unseen_lines("Not rendered, and so not checked", report.not_rendered, paint)
    lines += _unseen_lines("Not read from the cluster, so its verdicts may differ", report.unread, paint)
    lines += _unseen_lines("Pod templates that no policy covers", report.uncovered, paint)
    return "\n".join(lines + summary_lines(report, paint)) + "\n"


def _change_lines(changed: Sequence[ObjectReport], paint: Paint) -> Iterator[str]:
    if changed:
        yield paint("Changed at admission, and judged with these changes:", _STYLES["warning"])
        for checked in changed:
            place = paint(_place(checked.file, checked.line), "dim")
            yield f"  {paint(str(checked.resource), 'bold')}  {place}".rstrip()
            for each in checked.changes:
                yield f"    {printable(each.message)}  {paint(f'[{each.policy}/{each.rule}]', 'dim')}"
        yield ""


def _unseen_lines(heading: str, problems: Sequence[Problem], paint: Paint) -> Iterator[str]:
    """A line for each problem. Those that have the same help stand together, above it."""
    by_help: dict[str, list[str]] = {}
    for each in dict.fromkeys(problems):
        line = f"  {printable(each.message)}  {paint(_place(each.file, each.line), 'dim')}".rstrip()
        by_help.setdefault(each.help, []).append(line)
    if problems:
        yield paint(f"{heading}:", _STYLES["warning"])
        for help, lines in by_help.items():
            yield from lines
            if help:
                yield f"    {paint('help:', 'bold green')} {printable(help)}"
        yield ""


def object_lines(checked: ObjectReport, paint: Paint, verbose: bool = False, entries: str = "") -> Iterator[str]:
    """An object's heading, its records with denials first, and a blank line. Nothing if it has no record to show."""
    records = [record for record in checked.records if verbose or not record.finding.not_applicable]
    if not (records or verbose):
        return
    yield f"{paint(str(checked.resource), 'bold')}  {paint(_place(checked.file, checked.line), 'dim')}".rstrip()
    if entries:
        yield f"  {paint('deployed by', 'dim')} {printable(entries)}"
    for record in sorted(records, key=lambda record: (record.finding.verdict != "denied", record.line)):
        yield from _record_lines(record, paint)
    if verbose:
        yield from (f"  {paint('passed  ', 'bold green')} {printable('/'.join(rule))}" for rule in checked.passed)
        if _word_for(checked) == "unchecked":
            yield f"  {paint('no rule applied', 'dim')}"
    yield ""


def _place(file: str, line: int) -> str:
    return f"{file}:{line}" if line else file


def _record_lines(record: Record, paint: Paint) -> Iterator[str]:
    finding = record.finding
    label = {"fail": _FAILURE_LABELS[finding.action], "skip": "skipped"}.get(finding.result, finding.result)
    message = printable(record.message)
    if finding.existing:
        message += " (the old object had it too)"
    elif label in ("error", "unknown") and finding.action != "Deny":
        message += f" ({finding.action})"
    yield f"  {paint(label.ljust(8), _STYLES[label])} {message}  {paint(f'[{finding.rule_id}]', 'dim')}"
    if finding.field or record.file:
        place = paint(_place(record.file, record.line), "dim") + "  " if record.file else ""
        found = f": {paint(finding.found, 'bold')}" if finding.found else ""
        yield f"{_INDENT}{place}{printable(finding.field)}{found}".rstrip()
    if record.values:
        yield f"{_INDENT}{paint(f'value set at {_place(*record.values)}', 'dim')}"
    if finding.fix and label != "skipped":
        yield f"{_INDENT}{paint('fix:', 'bold green')} {printable(finding.fix)}"
    if finding.link and label != "skipped":
        yield f"{_INDENT}{paint('see:', 'bold green')} {finding.link}"
    if record.explanation:
        width = max((len(value) for _, value in record.explanation if len(value) <= 30), default=0)
        for text, value in record.explanation:
            yield f"{_INDENT}| {paint(value.ljust(width), 'bold')} <- {printable(' '.join(text.split()))}"


def _word_for(checked: ObjectReport) -> str:
    """The word under which the totals count an object."""
    verdicts = [record.finding.verdict for record in checked.records]
    if "denied" in verdicts:
        return "denied"
    if checked.invalid:
        return "invalid"
    if "undecided" in verdicts:
        return "undecided"
    applied = checked.passed or not all(record.finding.not_applicable for record in checked.records)
    return "allowed" if applied else "unchecked"


def summary_lines(report: Report, paint: Paint) -> list[str]:
    """The totals, and a line for each sort of input that was not checked."""
    words = [_word_for(each) for each in report.objects]
    totals = Counter(words)
    lines = []
    kinds = {each.resource.kind for each, word in zip(report.objects, words, strict=True) if word == "unchecked"}
    named = ", ".join(shorten(kind, 40) for kind in sorted(kinds)[:4])
    others = f" and {count(len(kinds) - 4, 'more kind')}" if len(kinds) > 4 else ""
    unchecked = f"{count(totals['unchecked'], 'object')} ({named}{others})"
    if len(words) > totals["unchecked"]:
        parts = [paint(f"{totals[word]:,} {word}", style) for word, style in _STYLES.items() if totals[word]]
        line = f"{count(len(words), 'object')}: {', '.join(parts)}."
        results = ", ".join(f"{number:,} {result}" for result, number in report.summary().items() if number)
        lines.append(f"{line} {paint(f'Results: {results}.', 'dim')}" if results else line)
        if kinds:
            lines.append(printable(f"No rule applied to {unchecked}."))
    elif kinds:
        lines.append(paint(f"No rule applied to {unchecked}, so nothing was checked.", _STYLES["warning"]))
    if changed := sum(bool(each.changes) for each in report.objects):
        lines.append(f"{count(changed, 'object')} would be changed at admission.")
    if report.passed_over:
        lines.append(f"Passed over {count(len(report.passed_over), 'file')} with no Kubernetes objects.")
    for reason, paths in report.left_out:
        lines.append(printable(f"{count(len(paths), 'path')} {reason}: {some_of(paths, _MOST_PATHS)}."))
    if report.uncovered:
        lines.append(f"No policy covers {count(len(report.uncovered), 'pod template')}.")
    if report.unchanged:
        lines.append(f"Let through {count(len(report.unchanged), 'problem')} that the change does not reach.")
    if report.not_rendered:
        lines.append(paint(f"{count(len(report.not_rendered), 'source')} not rendered.", _STYLES["unknown"]))
    if problems := len(report.problems) + len(report.flaws):
        lines.append(paint(f"{count(problems, 'error')} in the input.", _STYLES["error"]))
    return lines
