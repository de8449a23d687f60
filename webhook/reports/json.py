"""The JSON that commands print. The form of a record and of a problem is a promise to users."""

import re
from collections.abc import Iterator

import msgspec

from webhook.base.data import JSON, Object
from webhook.base.errors import Problem
from webhook.reports.model import Report
from webhook.reports.record import Record

# JSON escapes only the first 32 control characters. These others also act on a terminal.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def to_json(value: JSON) -> str:
    """Indented JSON that is safe to print."""
    return _indented(value, "\n") + "\n"


def stream_json(document: Object) -> Iterator[str]:
    """The text of `to_json` in parts. A top-level value may be an iterator, which becomes a list an item at a time."""
    for number, (key, value) in enumerate(document.items()):
        yield f',\n  "{key}": ' if number else f'{{\n  "{key}": '
        if isinstance(value, Iterator):
            is_empty = True
            for item in value:
                yield ("[\n    " if is_empty else ",\n    ") + _indented(item, "\n    ")
                is_empty = False
            yield "[]" if is_empty else "\n  ]"
        else:
            yield _indented(value, "\n  ")
    yield "\n}\n"


def _indented(value: JSON, newline: str) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    if not text.isascii() or "\x7f" in text:
        text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.replace("\n", newline)


def record_json(record: Record) -> Object:
    finding = record.finding
    document: Object = {key: getattr(finding, key) for key in ("policy", "rule", "result", "action", "message")}
    document.update(resource=record.resource, field=finding.field, severity=finding.severity)
    for key in ("found", "fix", "link", "container", "exception", "existing"):
        if value := getattr(finding, key):
            document[key] = value
    if record.file:
        document["file"], document["line"] = record.file, record.line
    if record.values:
        document["values"] = {"file": record.values[0], "line": record.values[1]}
    if record.entry:
        document["entry"] = record.entry
    for key, value in (("explanation", record.explanation), ("seenOn", record.seen_on), ("seen", record.seen)):
        if value:
            document[key] = value
    return document


def problem_json(problem: Problem) -> Object:
    return {"message": problem.message, "help": problem.help, "file": problem.file, "line": problem.line}


def render_json(report: Report) -> str:
    document: Object = {"results": [*map(record_json, report.records)], "summary": report.summary()}
    if problems := report.problems + report.flaws:
        document["problems"] = [*map(problem_json, problems)]
    optional: Object = {
        "mutations": [
            {**msgspec.to_builtins(change), "resource": each.resource, "file": each.file, "line": each.line}
            for each in report.objects
            for change in each.changes
        ],
        "passedOver": report.passed_over,
        "notRendered": [*map(problem_json, report.not_rendered)],
        "unread": [*map(problem_json, report.unread)],
        "unchanged": [*map(problem_json, report.unchanged)],
        "excluded": report.excluded,
        "notIncluded": report.not_included,
        "uncovered": [*map(problem_json, report.uncovered)],
    }
    return to_json(document | {key: value for key, value in optional.items() if value})
