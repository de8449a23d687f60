"""Keeps the data of Secrets out of findings, and so out of responses, logs, annotations and reports."""

from collections.abc import Sequence
from typing import Final

from webhook.base.data import Path, dig, overlaps
from webhook.engine.display import REDACTED
from webhook.engine.plan import Plan
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule
from webhook.kube.kinds import LAST_APPLIED

_SECRET_PATHS: Final[tuple[Path, ...]] = (("data",), ("stringData",), LAST_APPLIED)


def redact(rule: Rule, plan: Plan, request: Request, findings: Sequence[Finding]) -> None:
    """Drop whatever may have come from a Secret's data, from the findings on a Secret or of a confidential rule."""
    reads = plan.reads_of(rule)
    if not rule.confidential and not any(overlaps(path, secret) for path in reads for secret in _SECRET_PATHS):
        return
    written = {step for path in reads for step in path}
    for finding in findings:
        if finding.result == "fail":
            finding.message = rule.plain_message or f"rule {rule.name} failed"
            finding.fix = rule.fix
        elif finding.result == "error":
            finding.message = "evaluation failed; the cause is withheld because the rule reads a Secret's data"
        elif finding.result == "unknown":
            finding.message = "the rule needs data that is not known"
        else:
            continue
        finding.bindings = finding.offences = None
        if finding.value is not None:
            finding.value = REDACTED
        # A computed key could itself be a secret value.
        path = finding.path[:1] if finding.path[:1] in (("data",), ("stringData",)) else finding.path
        for length, step in enumerate(path):
            if step not in written and dig(request.subject, path[: length + 1]) is None:
                path = path[:length]
                break
        finding.path = path
