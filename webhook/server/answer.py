"""The AdmissionReview that goes back, and the entries of the log line for it."""

from collections.abc import Sequence
from typing import Final, Literal, TypeAlias

from msgspec import Struct, json

from webhook.base.data import Object
from webhook.base.text import count, printable, shorten
from webhook.engine.finding import Action, Finding

Mode: TypeAlias = Literal["enforce", "warn", "audit"]

#: For each action, in a response and in its log line. The rest are counted, and their policies named.
MAX_FINDINGS: Final = 100
_MAX_TEXT: Final = 1024
# Past 4,096 characters in all, the API server cuts each warning to 256 and drops the rest.
_WARNINGS_TOTAL: Final = 4096
_WARNING_LENGTH: Final = 256

SOFTENED: Final[dict[Mode, dict[Action, Action]]] = {
    "enforce": {"Deny": "Deny", "Warn": "Warn", "Audit": "Audit"},
    "warn": {"Deny": "Warn", "Warn": "Warn", "Audit": "Audit"},
    "audit": {"Deny": "Audit", "Warn": "Audit", "Audit": "Audit"},
}
_HEAD: Final = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":'
_ALLOWED: Final = _HEAD + b'{"uid":%b,"allowed":true}}'
_encode: Final = json.Encoder().encode


class Entry(Struct, gc=False, omit_defaults=True):
    """A finding as logs and audit annotations hold it: without the value found, which may be private."""

    policy: str
    rule: str
    result: str
    action: str
    message: str
    field: str = ""
    container: str = ""


def allow(uid: str) -> bytes:
    return _ALLOWED % _encode(uid)


def refuse(uid: str, reason: str, code: int, action: Action) -> bytes:
    """For a request that could not be judged. An HTTP error would admit it under `failurePolicy: Ignore`."""
    message = f"the request was not checked: {reason}"
    response: Object = {"uid": uid, "allowed": action != "Deny", "auditAnnotations": {"unchecked": reason}}
    if action == "Deny":
        response["status"] = {"code": code, "message": message}
    elif action == "Warn":
        response["warnings"] = [message]
    return _HEAD + _encode(response) + b"}"


def answer(uid: str, findings: Sequence[Finding], mode: Mode) -> tuple[bytes, str, list[Entry]]:
    """The body, the strongest action taken (empty if none), and what to log."""
    softened = SOFTENED[mode]
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.result != "skip":
            groups.setdefault(softened[finding.action], []).append(finding)
        elif finding.exception:
            groups.setdefault("", []).append(finding)
    response: Object = {"uid": uid, "allowed": "Deny" not in groups}
    annotations = {}
    logged: list[Entry] = []
    for action, group in groups.items():
        if not action:
            annotations["exceptions"] = ", ".join(sorted({finding.exception for finding in group})[:MAX_FINDINGS])
            continue
        entries = [_entry(finding, action) for finding in group[:MAX_FINDINGS]]
        logged += entries
        if action == "Deny":
            response["status"] = {"code": 403, "reason": "Forbidden", "message": _denial(group, entries)}
            continue
        if action == "Warn":
            response["warnings"] = _warnings(group, entries)
        annotations["warnings" if action == "Warn" else "violations"] = _encode(entries).decode()
    if annotations:
        response["auditAnnotations"] = annotations
    strongest = "Deny" if "Deny" in groups else "Warn" if "Warn" in groups else "Audit" if "Audit" in groups else ""
    return _HEAD + _encode(response) + b"}", strongest, logged


def _clean(text: str) -> str:
    return (
        text if len(text) <= _MAX_TEXT and text.isprintable() else shorten(printable(text[: 2 * _MAX_TEXT]), _MAX_TEXT)
    )


def _entry(finding: Finding, action: str) -> Entry:
    rule = finding.rule
    message, field, container = _clean(finding.message), _clean(finding.field), _clean(finding.container)
    return Entry(rule.policy.name, rule.name, finding.result, action, message, field, container)


def _headline(entry: Entry) -> str:
    text = entry.message
    if entry.container not in text:
        text = f'container "{entry.container}": {text}'
    if entry.result != "fail":
        text = f'rule "{entry.rule}" could not be evaluated: {text}'
    return f"{entry.policy}: {text}"


def _denial(findings: Sequence[Finding], entries: Sequence[Entry]) -> str:
    lines = [count(len(findings), "policy violation")]
    for finding, entry in zip(findings, entries, strict=False):
        lines.append(f"- {_headline(entry)}")
        if found := finding.found:
            lines.append(f"    {entry.field}: {_clean(found)}")
        if finding.fix:
            lines.append(f"    fix: {_clean(finding.fix)}")
    if len(findings) > len(entries):
        lines.append(_more(findings[len(entries) :]))
    return "\n".join(lines)


def _warnings(findings: Sequence[Finding], entries: Sequence[Entry]) -> list[str]:
    warnings: list[str] = []
    room = _WARNINGS_TOTAL - _WARNING_LENGTH
    for finding, entry in zip(findings, entries, strict=False):
        text = _headline(entry) + " (as it was before this change)" * finding.existing
        for detail in (finding.found and f" ({entry.field}: {finding.found})", finding.fix and f"; fix: {finding.fix}"):
            if len(text) + len(detail) <= _WARNING_LENGTH:
                text += _clean(detail)
        text = shorten(text, _WARNING_LENGTH)
        room -= len(text)
        if room < 0:
            break
        warnings.append(text)
    if len(findings) > len(warnings):
        warnings.append(shorten(_more(findings[len(warnings) :]), _WARNING_LENGTH))
    return warnings


def _more(rest: Sequence[Finding]) -> str:
    policies = dict.fromkeys(finding.rule.policy.name for finding in rest)
    return _clean(f"and {len(rest):,} more, from {', '.join(policies)}")
