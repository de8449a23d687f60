"""The response to a review: a denial's message, warnings and audit annotations, and the findings to log."""

from collections.abc import Sequence
from typing import Final

from msgspec import json

from webhook.base.text import printable, shorten, some_of
from webhook.engine.mode import SOFTENED, Mode
from webhook.engine.review import AdmissionResponse, Status
from webhook.engine.rule import Action, Finding
from webhook.reports.record import PlainFinding

#: For each action, in a response and in its log line. The rest are counted, and their policies named.
MAX_FINDINGS: Final = 100
_MAX_TEXT: Final = 1024
#: How many further policies the first line of a denial names.
_MOST_NAMED: Final = 3
_FIRST_FAULT_LENGTH: Final = 400
# Past 4,096 characters in all, the API server cuts each warning to 256 and drops the rest.
_WARNINGS_TOTAL: Final = 4096
WARNING_LENGTH: Final = 256


def refuse(uid: str, reason: str, code: int, action: Action, not_done: str) -> bytes:
    """The answer to a review that was not decided. An HTTP error would admit it under `failurePolicy: Ignore`."""
    message = f"the request was not {not_done}: {reason}"
    response = AdmissionResponse(uid, action != "Deny", audit_annotations={f"un{not_done}": reason})
    if action == "Deny":
        response.status = Status(code=code, message=message)
    elif action == "Warn":
        response.warnings = [message]
    return response.encode()


def answer(uid: str, findings: Sequence[Finding], mode: Mode) -> tuple[AdmissionResponse, str, list[PlainFinding]]:
    """The answer to a review with findings, the strongest action taken (empty if none), and the findings to log."""
    softened = SOFTENED[mode]
    groups: dict[Action, list[Finding]] = {}
    exceptions = set()
    for finding in findings:
        if finding.result != "skip":
            groups.setdefault(softened[finding.action], []).append(finding)
        elif finding.exception:
            exceptions.add(finding.exception)
    response = AdmissionResponse(uid, "Deny" not in groups)
    annotations = {"exceptions": ", ".join(sorted(exceptions)[:MAX_FINDINGS])} if exceptions else {}
    logged: list[PlainFinding] = []
    for action, group in groups.items():
        entries = [_entry(finding, action) for finding in group[:MAX_FINDINGS]]
        logged += entries
        if action == "Deny":
            response.status = Status(code=403, reason="Forbidden", message=_denial(group, entries))
        elif action == "Warn":
            response.warnings = _warnings(group, entries)
            annotations["warnings"] = json.encode(entries).decode()
        else:
            annotations["violations"] = json.encode(entries).decode()
    response.audit_annotations = annotations or None
    strongest = "Deny" if "Deny" in groups else "Warn" if "Warn" in groups else "Audit" if groups else ""
    return response, strongest, logged


def clean(text: str, length: int = _MAX_TEXT) -> str:
    """Text from a request as a response or the log may hold it: printable, and no longer than `length`."""
    if len(text) <= length and text.isprintable():
        return text
    return shorten(printable(text[: 2 * length]), length)


def _entry(finding: Finding, action: Action) -> PlainFinding:
    """A finding as logs and audit annotations hold it: without the value found, which may be private."""
    rule = finding.rule
    message, field, container = clean(finding.message), clean(finding.field), clean(finding.container)
    return PlainFinding(rule.policy.name, rule.name, finding.result, action, message, field, container)


def _headline(entry: PlainFinding) -> str:
    text = entry.message
    if entry.container not in text:
        text = f'container "{entry.container}": {text}'
    if entry.result != "fail":
        text = f'rule "{entry.rule}" could not be evaluated: {text}'
    return f"{entry.policy}: {text}"


def _first_line(findings: Sequence[Finding], headline: str) -> str:
    """All that `kubectl get events` shows of a denial: the first fault, and the policies of the others."""
    line = shorten(headline, _FIRST_FAULT_LENGTH)
    if others := findings[1:]:
        line += f" (and {len(others):,} more, from {clean(some_of(_policies(others), _MOST_NAMED))})"
    return line


def _denial(findings: Sequence[Finding], entries: Sequence[PlainFinding]) -> str:
    lines: list[str] = []
    linked = set()
    for position, entry in enumerate(entries):
        finding, headline = findings[position], _headline(entry)
        if not position:
            lines.append(_first_line(findings, headline))
        lines.append(f"- {headline}")
        if found := finding.found:
            lines.append(f"    {entry.field}: {clean(found)}")
        if finding.fix:
            lines.append(f"    fix: {clean(finding.fix)}")
        if (link := finding.rule.policy.link) and entry.policy not in linked:
            linked.add(entry.policy)
            lines.append(f"    see: {link}")
    if len(findings) > len(entries):
        lines.append(_more(findings[len(entries) :]))
    return "\n".join(lines)


def _warnings(findings: Sequence[Finding], entries: Sequence[PlainFinding]) -> list[str]:
    warnings: list[str] = []
    room = _WARNINGS_TOTAL - WARNING_LENGTH
    for finding, entry in zip(findings, entries, strict=False):
        text = _headline(entry)
        if finding.existing:
            text += " (as it was before this change)"
        found, link = finding.found and f" ({entry.field}: {finding.found})", finding.rule.policy.link
        for detail in (found, finding.fix and f"; fix: {finding.fix}", link and f"; see {link}"):
            if len(text) + len(detail) <= WARNING_LENGTH:
                text += clean(detail)
        text = shorten(text, WARNING_LENGTH)
        room -= len(text)
        if room < 0:
            break
        warnings.append(text)
    if len(findings) > len(warnings):
        warnings.append(shorten(_more(findings[len(warnings) :]), WARNING_LENGTH))
    return warnings


def _more(rest: Sequence[Finding]) -> str:
    return clean(f"and {len(rest):,} more, from {', '.join(_policies(rest))}")


def _policies(findings: Sequence[Finding]) -> list[str]:
    return [*{finding.rule.policy.name: None for finding in findings}]
