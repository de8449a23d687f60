"""An audit as one page that needs no network. Its findings travel as data, and only ever become text nodes."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from operator import attrgetter
from typing import Final

import jinja2
from markupsafe import Markup
from msgspec import json

from webhook.audit.model import Audit, AuditFinding
from webhook.base.text import printable
from webhook.reports.model import VERDICTS

_SEVERITIES: Final = ("critical", "high", "medium", "low", "info")
#: The texts of a finding, in the order in which audit.js reads them.
_FINDING_TEXTS: Final = attrgetter(
    *("policy", "rule", "severity", "verdict", "result", "action", "message", "field", "found", "fix"),
    "compiled_rule.policy.description",
)


def render_html(audit: Audit) -> Iterator[str]:
    folder = files(__package__) / "page"
    template, style, script = ((folder / f"audit.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(text=lambda value: printable(str(value)), number="{:,}".format)
    return environment.from_string(template).generate(
        audit=audit,
        verdicts=audit.verdicts(),
        date=datetime.fromtimestamp(audit.time, UTC),
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        # No `<` means no `</script>` and no `<!--`.
        data=Markup(json.encode(_data(audit)).decode().replace("<", "\\u003c")),
    )


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"


def _data(audit: Audit) -> dict[str, object]:
    """The page's data. Each text and each finding is listed once, and referred to by its position in that list."""
    strings: dict[str, int] = {}
    findings: dict[AuditFinding, int] = {}

    def positions(*texts: str) -> list[int]:
        return [strings.setdefault(text, len(strings)) for text in texts]

    workloads = []
    for workload in audit.workloads:
        resource = workload.resource
        seen_on = positions(*(each.seen_on_all for each in workload.pod_findings))
        own = [findings.setdefault(finding, len(findings)) for finding in workload.all_findings()]
        workloads.append([*positions(resource.namespace, resource.kind, resource.name), own, seen_on])
    rows = [positions(*_FINDING_TEXTS(finding)) for finding in findings]
    texts = [*map(printable, strings)]
    return {"strings": texts, "facts": rows, "workloads": workloads, "standings": VERDICTS, "severities": _SEVERITIES}
