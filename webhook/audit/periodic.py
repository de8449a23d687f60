"""The scan as a process of its own, which repeats it, exports metrics and keeps policy reports current."""

import asyncio
import gc
import time
import traceback
from collections import Counter as Multiset
from contextlib import closing
from typing import Final

import uvloop
from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Gauge

from webhook.audit.model import EXCEPTION_STATES, Audit
from webhook.audit.output.report_sync import ReportSync
from webhook.audit.run import Auditor, AuditSettings
from webhook.base.errors import ClusterError, InputError, Problem
from webhook.cluster.client import Client
from webhook.daemon.jobs import Jobs
from webhook.daemon.listener import Server, bind
from webhook.daemon.log import Log
from webhook.daemon.monitor import Monitor
from webhook.installation.policies import IN_FORCE, Installed, require_rules, select
from webhook.kube.workloads import POD_PATHS
from webhook.loading.loaded import Linted
from webhook.reports.record import VERDICTS

#: How long after a failed or doubtful scan the next begins. It doubles up to the usual interval.
_FIRST_RETRY_SECONDS: Final = 10


class Schedule(Struct, kw_only=True):
    """The options of `admit audit --every`."""

    #: Seconds from the end of one scan to the start of the next.
    every: float
    host: str
    monitor_port: int | None
    #: The policy reports to write: a key of `FLAVOURS`, `auto` or `none`.
    reports: str
    instance: str


def run_periodically(settings: AuditSettings, schedule: Schedule) -> None:
    linted: Linted = {}
    # A broken file stops the start.
    files = select(settings.policies, Installed(), settings.skip_unsupported, linted=linted)
    if not settings.watch:
        require_rules(*files)
    with closing(Log()) as log:
        uvloop.run(_serve(settings, schedule, log, linted))


async def _serve(settings: AuditSettings, schedule: Schedule, log: Log, linted: Linted) -> None:
    monitor = Monitor(log)
    jobs = Jobs(monitor)
    server = Server(monitor)
    async with settings.cluster.client() as client:
        if schedule.monitor_port is not None:
            server.listen_for_monitoring(bind(schedule.host, schedule.monitor_port))
        jobs.start("audit", _Scans(client, settings, schedule, monitor, linted).run)
        try:
            await server.serve()
        finally:
            await jobs.stop()
    log.event("stopped")


class _Scans:
    def __init__(
        self, client: Client, settings: AuditSettings, schedule: Schedule, monitor: Monitor, linted: Linted
    ) -> None:
        self._client, self._settings, self._schedule, self._monitor = client, settings, schedule, monitor
        self._metrics = _Metrics(monitor.registry)
        self._warned: set[Problem] = set()
        self._linted = linted
        #: The last scan may have used old policies: after an upgrade it starts before the webhook has the new ones.
        self._is_doubtful = False

    async def run(self) -> None:
        retry = _FIRST_RETRY_SECONDS
        while True:
            try:
                error = await self._scan()
            except Exception as failure:  # The next scan may do better, and meanwhile the metrics must be served.
                error = str(failure) if isinstance(failure, ClusterError | InputError) else traceback.format_exc()
                self._metrics.scans.labels("failed").inc()
            self._monitor.job("audit", error)
            gc.collect()  # Compiled policies hold cycles, and the command makes collections rare.
            repeats = error or self._is_doubtful
            await asyncio.sleep(min(retry, self._schedule.every) if repeats else self._schedule.every)
            retry = min(retry * 2, 2**20) if repeats else _FIRST_RETRY_SECONDS

    async def _scan(self) -> str:
        """Scans once and publishes the findings. Returns why they were not published, or else an empty string."""
        metrics, schedule, started = self._metrics, self._schedule, time.monotonic()
        auditor = Auditor(self._settings, self._warn, allow_empty=True, linted=self._linted)
        audit, discovery, unlisted = await auditor.cluster(self._client)
        self._is_doubtful = any((gap.type, gap.name) == ("policy", IN_FORCE) for gap in audit.gaps)
        unread = [str(gap) for gap in audit.gaps if gap.type in ("kind", "data")]
        # If a kind of workload was not listed, findings would seem to have been fixed or to have changed owner.
        usable = unlisted.isdisjoint(POD_PATHS)
        sync, flavour = ReportSync(self._client, discovery, schedule.instance, self._settings.namespace), ""
        if usable and schedule.reports != "none":
            try:
                flavour = await sync.run(audit, schedule.reports, unlisted)
            except ClusterError as error:
                sync.error = str(error)
            self._monitor.job("policy reports", sync.error)
        if usable:
            metrics.show_findings(audit)
        if not unread:
            metrics.last_success.set(audit.time)
        for verb, number in sync.writes.items():
            metrics.writes.labels(verb).inc(number)
        for each in ("kind", "data", "rule", "policy"):
            metrics.gaps.labels(each).set(sum(gap.type == each for gap in audit.gaps))
        metrics.duration.set(seconds := time.monotonic() - started)
        metrics.scans.labels("partial" if unread else "complete").inc()
        self._monitor.policies.set(len({rule.policy.name for rule in audit.rules}))
        self._monitor.log.event(
            "audit_finished",
            seconds=round(seconds, 3),
            objects=audit.objects,
            workloads=audit.checked,
            standings=dict(audit.verdicts()),
            not_audited=[str(gap) for gap in audit.gaps],
            reports=flavour,
            writes=dict(sync.writes),
        )
        return "" if usable else "; ".join(unread)

    def _warn(self, warning: Problem) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._monitor.log.event("policy_warning", warning=str(warning))


class _Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"admit_audit_{name}", help, labels, registry=registry)

        self._violations = gauge(
            "violations", "Findings that are not excepted.", "policy", "namespace", "severity", "action", "result"
        )
        self._workloads = gauge("workloads", "Top-level workloads, by their worst finding.", "standing")
        self._exceptions = gauge("exceptions", "Exceptions, by state.", "state")
        self.gaps = gauge("not_audited", "Kinds, data, rules and policies that the last scan left out.", "type")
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
