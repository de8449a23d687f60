"""The JSON that `check` and `audit` print."""

import re

import msgspec

from webhook.base.data import JSON, Object
from webhook.reports.model import Report

# JSON escapes only the first 32 control characters. These others also act on a terminal.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def to_json(value: JSON) -> str:
    """Indented JSON that is safe to print."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    if not text.isascii() or "\x7f" in text:
        text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text + "\n"


def render_json(report: Report, **extra: JSON) -> str:
    """`extra` becomes further top-level keys."""
    document: Object = {"results": report.records, "summary": report.summary()}
    if problems := report.problems + report.flaws:
        document["problems"] = [
            {"message": problem.message, "help": problem.help, "file": problem.file, "line": problem.line}
            for problem in problems
        ]
    if report.passed_over:
        document["passedOver"] = report.passed_over
    return to_json(document | extra)
