"""An audit as JSON, written a record at a time: the whole text can be far larger than the audit."""

from collections.abc import Iterator

from webhook.audit.model import Audit
from webhook.base.data import Object
from webhook.reports.json import problem_json, record_json, stream_json
from webhook.reports.model import VERDICTS


def render_audit_json(audit: Audit) -> Iterator[str]:
    document: Object = {"results": map(record_json, audit.records()), "summary": audit.summary()}
    if audit.problems:
        document["problems"] = [*map(problem_json, audit.problems)]
    verdicts = audit.verdicts()
    document.update(
        complete=not (audit.gaps or audit.problems),
        notAudited=audit.gaps,
        leftOut=audit.left_out,
        objects=audit.objects,
        workloads={"checked": audit.checked} | {str(each): verdicts[each] for each in VERDICTS},
        idlePolicies=audit.idle_policies(),
        exceptions=audit.exceptions,
    )
    if audit.impact:
        document["impact"] = audit.impact
    return stream_json(document)
