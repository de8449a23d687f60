"""GitHub Actions workflow commands, which show as annotations on a pull request's lines."""

from typing import Final

from msgspec import structs

from webhook.base.text import printable
from webhook.reports.mistakes import fold
from webhook.reports.model import Report
from webhook.reports.terminal import painter
from webhook.reports.text import summary_lines

_LEVELS: Final = {"Deny": "error", "Warn": "warning", "Audit": "notice"}


def render_github(report: Report) -> str:
    lines = [
        annotation("error", problem.file, problem.line, "unusable input", problem.message, problem.help)
        for problem in report.problems + report.flaws
    ]
    for mistakes in fold(report.objects):
        for record in mistakes.shown.records:
            finding = record.finding
            if finding.result != "skip":
                title = finding.rule_id if finding.result == "fail" else f"{finding.rule_id} ({finding.result})"
                message = f"{record.resource}: {record.message}"
                details = structs.replace(record, entry=mistakes.entries).details if record.entry else record.details
                lines.append(annotation(_LEVELS[finding.action], record.file, record.line, title, message, *details))
    notes = (
        ("warning", "not rendered", report.not_rendered),
        ("warning", "not read", report.unread),
        ("notice", "not checked", report.unchanged),
        ("notice", "not covered", report.uncovered),
        ("notice", "changed at admission", report.mutations),
    )
    for level, title, problems in notes:
        lines += [annotation(level, each.file, each.line, title, each.message, each.help) for each in problems]
    summary = summary_lines(report, painter(colour=False))
    # The runner also obeys an older form of command, anywhere in a line.
    return "\n".join(lines + [line.replace("##[", "## [") for line in summary]) + "\n"


def annotation(level: str, file: str, line: int, title: str, *message: str) -> str:
    """One workflow command. Each part of `message` that is not empty becomes a line of the annotation."""
    properties = {"file": file, "line": str(line or ""), "title": title}
    written = ",".join(
        f"{key}={_escape(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items() if value
    )
    return f"::{level} {written}::{'%0A'.join(_escape(part) for part in message if part)}"


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")
