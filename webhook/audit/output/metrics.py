"""The Prometheus metrics of the periodic audit."""

from collections import Counter as Multiset

from prometheus_client import CollectorRegistry, Counter, Gauge

from webhook.audit.model import EXCEPTION_STATES, Audit
from webhook.reports.model import VERDICTS


class AuditMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"admit_audit_{name}", help, labels, registry=registry)

        self._violations = gauge(
            "violations", "Findings that are not excepted.", "policy", "namespace", "severity", "action", "result"
        )
        self._workloads = gauge("workloads", "Top-level workloads, by their worst finding.", "standing")
        self._exceptions = gauge("exceptions", "Exceptions, by state.", "state")
        self._gaps = gauge("not_audited", "Kinds, data, rules and policies that the last scan left out.", "type")
        self._objects = gauge("objects", "Objects that a rule applied to.")
        self.duration = gauge("scan_duration_seconds", "How long the last scan took, with its reports.")
        self.last_success = gauge(
            "last_success_timestamp_seconds", "When the last scan that could read everything began; 0 before the first."
        )
        self.scans = Counter("admit_audit_scans", "Scans, by result.", ["result"], registry=registry)
        self.writes = Counter("admit_audit_report_writes", "Writes of policy reports.", ["verb"], registry=registry)
        for result in ("complete", "partial", "failed"):
            self.scans.labels(result)
        for verb in ("create", "update", "delete", "failed"):
            self.writes.labels(verb)

    def show_gaps(self, audit: Audit) -> None:
        for each in ("kind", "data", "rule", "policy"):
            self._gaps.labels(each).set(sum(gap.type == each for gap in audit.gaps))

    def show_findings(self, audit: Audit) -> None:
        violations = Multiset(
            (finding.policy, workload.resource.namespace, finding.severity, finding.action, finding.result)
            for workload in audit.workloads
            for finding in workload.all_findings()
            if finding.result != "skip"
        )
        self._violations.clear()
        for labels, number in violations.items():
            self._violations.labels(*labels).set(number)
        verdicts = audit.verdicts()
        for verdict in VERDICTS:
            self._workloads.labels(verdict).set(verdicts[verdict])
        self._workloads.labels("clean").set(audit.checked - len(audit.workloads))
        for state in EXCEPTION_STATES:
            self._exceptions.labels(state).set(sum(use.state == state for use in audit.exceptions))
        self._objects.set(audit.objects)
