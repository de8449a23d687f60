"""The data of the HTML report, which page/script/data.js unpacks.

Each text and each finding is listed once, and referred to by its position in that list.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Final

from webhook.audit.model import Audit, AuditFinding, ExceptionUse, Workload
from webhook.base.text import printable
from webhook.engine.rule import SEVERITIES
from webhook.reports.record import VERDICTS


def _fix(finding: AuditFinding) -> str:
    """The fix by which a finding is grouped. One that is excepted or unknown needs none, or none that is known."""
    if finding.result not in ("fail", "error"):
        return ""
    return finding.fix or "meet the rule {}/{}".format(*finding.family)


_FINDING_TEXTS: Final[dict[str, Callable[[AuditFinding], str]]] = {
    **{key: attrgetter(key) for key in ("policy", "rule", "severity", "verdict", "result")},
    **{key: attrgetter(key) for key in ("message", "container", "field", "found")},
    "advice": attrgetter("fix"),
    "fix": _fix,
    "about": attrgetter("compiled_rule.policy.description"),
}


def page_data(audit: Audit) -> dict[str, object]:
    lists = _Lists()
    return {
        "workloads": [*map(lists.workload, audit.workloads)],
        "freed": [*map(lists.workload, audit.freed)],
        "changes": [*lists.changes(audit)],
        "exceptions": [*map(lists.exception, audit.exceptions)],
        # These two come after all that adds to them.
        "findings": [*map(lists.finding, lists.findings)],
        "strings": [*map(printable, lists.strings)],
        "findingKeys": [*_FINDING_TEXTS],
        "links": _links(audit),
        "verdicts": VERDICTS,
        "severities": SEVERITIES,
    }


def _links(audit: Audit) -> dict[str, str]:
    """The link of each policy that has one. Of two compared policies with one name, the proposed one gives it."""
    current = (finding.compiled_rule for workload in audit.freed for finding in workload.all_findings())
    return {printable(rule.policy.name): rule.policy.link for rule in (*current, *audit.rules) if rule.policy.link}


class _Lists:
    """Makes the rows of the data, and gathers the texts and the findings that they refer to."""

    def __init__(self) -> None:
        self.strings: dict[str, int] = {}
        self.findings: dict[AuditFinding, int] = {}

    def _texts(self, texts: Iterable[str]) -> list[int]:
        return [self.strings.setdefault(text, len(self.strings)) for text in texts]

    def finding(self, finding: AuditFinding) -> list[object]:
        return [self._texts(text(finding) for text in _FINDING_TEXTS.values()), self._texts(finding.exceptions)]

    def workload(self, workload: Workload) -> list[object]:
        resource = workload.resource
        return [
            *self._texts((resource.namespace, resource.kind, resource.name)),
            self._texts(workload.images),
            [self.findings.setdefault(finding, len(self.findings)) for finding in workload.all_findings()],
            self._texts(each.seen_on_all for each in workload.pod_findings),
        ]

    def changes(self, audit: Audit) -> Iterator[list[object]]:
        if not (impact := audit.impact):
            return
        for word, changes, workloads in (
            ("newly refused", impact.newly_refused, audit.workloads),
            ("newly undecided", impact.newly_undecided, audit.workloads),
            ("freed", impact.freed, audit.freed),
        ):
            positions = {workload.resource: at for at, workload in enumerate(workloads)}
            yield from ([word, positions[each.resource], each.at, self._texts(each.policies)] for each in changes)

    def exception(self, use: ExceptionUse) -> list[object]:
        name, reason = self._texts((use.name, use.reason))
        policies, namespaces = self._texts(use.policies), self._texts(use.namespaces)
        return [name, use.state, use.expires[:10], use.findings, reason, policies, namespaces]
