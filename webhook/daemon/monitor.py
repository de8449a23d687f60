"""How the process is doing: the health, readiness and metrics routes, and the metrics that are not about reviews."""

import time
from collections.abc import Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from webhook.daemon.log import Log


class Monitor:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        #: By name, what must hold before the replica is ready. Once all have, it stays ready until it drains:
        #: an API server that is away must not take every replica out of service.
        self.conditions: dict[str, Callable[[], object]] = {}
        self.draining = False
        #: When a probe was first told that the replica is ready.
        self.reported_ready: float | None = None
        gauge, counter = partial(Gauge, registry=registry), partial(Counter, registry=registry)
        self.connections = gauge("admit_connections", "Open connections to the webhook's port.")
        self.dropped = counter("admit_connections_dropped", "Connections that Admit ended, by reason.", ["reason"])
        self.certificate_expiry = gauge(
            "admit_certificate_expiry_timestamp_seconds", "When the served leaf, and its CA, expire.", ["certificate"]
        )
        self.policies = gauge("admit_policies", "Policies in force.")
        self.rejected = gauge("admit_policy_resources_rejected", "Custom resources whose latest version did not load.")
        self.missing_data = gauge(
            "admit_policies_missing_data", "1 for each policy that needs objects which Admit cannot read.", ["policy"]
        )
        self._reloads = counter("admit_reloads", "Loads of policies and of certificates.", ["what", "result"])
        self._healthy = gauge("admit_healthy", "Whether the last attempt of a background job succeeded.", ["job_name"])
        self._faults: dict[str, str] = {}

    def reloaded(self, what: str, error: str = "", healthy: bool = True, **fields: object) -> None:
        """Count and log one load of policies or of a certificate."""
        self._reloads.labels(what, "failure" if error else "success").inc()
        self._healthy.labels(what).set(healthy and not error)
        if error:
            self.log.event(f"{what}_rejected", error=error, **fields)
        else:
            self.log.event(f"{what}_loaded", **fields)

    def job(self, name: str, error: str = "") -> None:
        """Record the latest outcome of a job that repeats. Only a change is logged."""
        self._healthy.labels(name).set(not error)
        if error and error != self._faults.get(name):
            self.log.event("job_failed", job=name, error=error)
        elif not error and self._faults.get(name):
            self.log.event("job_recovered", job=name)
        self._faults[name] = error

    def failing(self, name: str) -> bool:
        return bool(self._faults.get(name))

    def job_ended(self, name: str) -> None:
        if self._faults.pop(name, None) is not None:
            self._healthy.remove(name)

    def waiting_for(self) -> list[str]:
        """The names of the conditions that keep the replica from being ready."""
        missing = [name for name, holds in self.conditions.items() if not holds()]
        if not missing:
            self.conditions = {}
        return missing

    def routes(self) -> list[Route]:
        async def health(request: Request) -> Response:
            return PlainTextResponse("ok\n")

        async def readiness(request: Request) -> Response:
            if self.draining:
                return PlainTextResponse("draining\n", 503)
            if missing := self.waiting_for():
                return PlainTextResponse(f"waiting for {', '.join(missing)}\n", 503)
            self.reported_ready = self.reported_ready or time.monotonic()
            return PlainTextResponse("ok\n")

        async def metrics(request: Request) -> Response:
            return Response(generate_latest(self.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

        return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", metrics)]
