"""The scan as a process of its own, which repeats it, exports metrics and keeps policy reports current."""

import asyncio
import gc
import time
import traceback
from typing import Final

import uvloop
from msgspec import Struct
from starlette.applications import Starlette

from webhook.audit.output.metrics import AuditMetrics
from webhook.audit.output.report_sync import ReportSync
from webhook.audit.policies import Installed, require_rules, select
from webhook.audit.run import Auditor, AuditSettings
from webhook.base.errors import ClusterError, InputError, Problem
from webhook.cluster.client import Client
from webhook.daemon.http import Server, uvicorn_config
from webhook.daemon.jobs import Jobs
from webhook.daemon.listener import Listener, bind
from webhook.daemon.log import Log
from webhook.daemon.monitor import Monitor
from webhook.kube.workloads import POD_PATHS

#: How long after a failed scan the next begins. It doubles up to the usual interval.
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
    files = select(settings.policies, Installed(), settings.skip_unsupported)  # A broken file stops the start.
    if not settings.watch:
        require_rules(files)
    log = Log()
    try:
        uvloop.run(_serve(settings, schedule, log))
    finally:
        log.close()


async def _serve(settings: AuditSettings, schedule: Schedule, log: Log) -> None:
    monitor = Monitor(log)
    jobs = Jobs(monitor)
    server = Server(uvicorn_config(Starlette(routes=monitor.routes()), 0), monitor)
    listeners = []
    async with settings.cluster.client() as client:
        if schedule.monitor_port is not None:
            sock = bind(schedule.host, schedule.monitor_port)
            listeners.append(Listener(sock, server.config, server.server_state, monitor.dropped, capacity=100))
        server.servers = listeners  # type: ignore[assignment]
        jobs.start("audit", _Scans(client, settings, schedule, monitor).run)
        try:
            await server.serve()
        finally:
            await jobs.stop()
    log.event("stopped")


class _Scans:
    """The job that repeats the scan, sooner after a failure."""

    def __init__(self, client: Client, settings: AuditSettings, schedule: Schedule, monitor: Monitor) -> None:
        self._client, self._settings, self._schedule, self._monitor = client, settings, schedule, monitor
        self._metrics = AuditMetrics(monitor.registry)
        self._warned: set[Problem] = set()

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
            await asyncio.sleep(min(retry, self._schedule.every) if error else self._schedule.every)
            retry = min(retry * 2, 2**20) if error else _FIRST_RETRY_SECONDS

    async def _scan(self) -> str:
        """Scans once and publishes the findings. Returns why they were not published, or else an empty string."""
        metrics, schedule, started = self._metrics, self._schedule, time.monotonic()
        audit, discovery, unlisted = await Auditor(self._settings, self._warn, allow_empty=True).cluster(self._client)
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
        metrics.show_gaps(audit)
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
