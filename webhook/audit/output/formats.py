"""The report of `admit audit` in the format that `-o` names. To start quickly, only that format is imported."""

from collections.abc import Iterable

from webhook.audit.model import Audit
from webhook.audit.output.policy_reports import FLAVOURS, policy_report
from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.reports.json import problem_json, record_json, stream_json
from webhook.reports.model import Report, summarize
from webhook.reports.record import VERDICTS


def render(audit: Audit, output: str, verbose: bool, instance: str) -> Iterable[str]:
    """The report in parts. `instance` names the installation that policy reports are labelled with."""
    if output in FLAVOURS:
        reports = (policy_report(each, FLAVOURS[output], instance, audit.time) for each in audit.workloads)
        return stream_json({"apiVersion": "v1", "kind": "List", "items": reports})
    if output == "json":
        return stream_json(_as_json(audit))
    if output == "csv":
        from webhook.audit.output.csv import render_csv

        return render_csv(audit)
    if output == "sarif":
        from webhook.reports.sarif import render_sarif

        problems = [*audit.problems, *(Problem(f"not audited: {gap}") for gap in audit.gaps)]
        return [render_sarif(Report([workload.report() for workload in audit.workloads], problems), audit.rules)]
    if output == "html":
        from webhook.audit.output.html import render_html

        return render_html(audit)
    from webhook.audit.output.text import render_audit_text

    return render_audit_text(audit, verbose)


def _as_json(audit: Audit) -> Object:
    """The results are made one at a time, as they are written: their text can be far larger than the audit."""
    verdicts = audit.verdicts()
    return {
        "results": (record_json(record) for workload in audit.workloads for record in workload.records()),
        "summary": summarize(audit.findings(), audit.passes, audit.skips),
        **({"problems": [*map(problem_json, audit.problems)]} if audit.problems else {}),
        "complete": not (audit.gaps or audit.problems),
        "notAudited": audit.gaps,
        "leftOut": audit.left_out,
        "objects": audit.objects,
        "workloads": {"checked": audit.checked} | {str(each): verdicts[each] for each in VERDICTS},
        "idlePolicies": audit.idle_policies(),
        "exceptions": audit.exceptions,
        **({"impact": audit.impact} if audit.impact else {}),
    }
