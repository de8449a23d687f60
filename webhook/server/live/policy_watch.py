"""Loading policies from custom resources, and telling each of Admit's own whether it is in force."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from webhook.cluster import policy_resources
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.errors import ClusterError
from webhook.cluster.mirror import Mirror
from webhook.cluster.policy_resources import EXCEPTIONS, POLICIES, as_written, load_order, origin
from webhook.data import Object
from webhook.server.jobs import Jobs, until
from webhook.server.live.record import LastGood
from webhook.server.monitor import Monitor
from webhook.server.policy_store import PolicyStore
from webhook.server.settings import Settings
from webhook.text import shorten


class PolicyWatch:
    """`registered` says whether the API server has been told to send what the loaded policies match."""

    def __init__(
        self, client: Client, settings: Settings, store: PolicyStore, registered: Callable[[], bool], monitor: Monitor
    ) -> None:
        self._client = client
        self._store = store
        self._registered = registered
        self._monitor = monitor
        self._changed = asyncio.Event()
        self._loaded = asyncio.Event()
        self.last_good = LastGood(self._changed.set, monitor)
        self._mirrors = [
            Mirror(client, resource, namespace, changed=self._changed.set)
            for resource, namespace in policy_resources.collections(settings.watch, settings.kyverno_exceptions)
        ]
        #: The objects behind the store's present set; None while it is being replaced.
        self._current: list[tuple[Resource, Object]] | None = None
        #: By uid, the generation and the error last reported.
        self._reported: dict[str, tuple[int, str]] = {}
        store.after_change.append(lambda _: self._published())

    def start(self, jobs: Jobs) -> None:
        for mirror in self._mirrors:
            jobs.watch(mirror)
        jobs.start("load policy resources", self._load)
        jobs.start("write policy status", self._report)

    async def _load(self) -> None:
        while True:
            self._changed.clear()
            if all(mirror.synced for mirror in self._mirrors) and self.last_good.known():
                found = [(mirror.resource, obj) for mirror in self._mirrors for obj in mirror.items.values()]
                found.sort(key=lambda entry: load_order(entry[1]))
                good = {origin(obj): version.value for _, obj in found if (version := self.last_good.get(obj))}
                self._current = None
                await self._store.set_resources({origin(obj): as_written(obj) for _, obj in found}, good)
                self._current = found
                self._published()
            await self._changed.wait()

    def _published(self) -> None:
        if self._current is not None:
            self.last_good.remember((obj for _, obj in self._current), self._store.current.errors)
            self._loaded.set()

    async def _report(self) -> None:
        while True:
            self._loaded.clear()
            if (current := self._current) is not None:
                errors = self._store.current.errors
                await until(self._registered, 20)
                await self.last_good.saved()
                reported = {}
                for resource, obj in current:
                    if resource in (POLICIES, EXCEPTIONS):
                        uid = obj["metadata"]["uid"]
                        reported[uid] = verdict = obj["metadata"]["generation"], errors.get(origin(obj), "")
                        # Said once and not defended, so that replicas which disagree do not overwrite each other.
                        if self._reported.get(uid) != verdict:
                            await self._write(resource, obj, *verdict)
                            self._reported[uid] = verdict
                self._reported = reported
                self._monitor.job("write policy status")
            await self._loaded.wait()

    async def _write(self, resource: Resource, obj: Object, generation: int, error: str) -> None:
        condition = {
            "type": "Ready",
            "status": "False" if error else "True",
            "reason": "Invalid" if error else "Loaded",
            "message": shorten(error, 4000),
            "observedGeneration": generation,
        }
        old: Object = next(iter(obj.get("status", {}).get("conditions", ())), {})
        if condition.items() <= old.items():
            return
        # For `kubectl get`, which cannot show a default or what `extends` brings.
        rules = [rule for rule in self._store.current.policies.rules if rule.policy.file == origin(obj)]
        settings: dict[str, set[str]] = {
            "action": {rule.action for rule in rules},
            "severity": {rule.policy.severity for rule in rules},
        }
        status = {key: ",".join(sorted(values)) for key, values in settings.items() if values}
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        condition["lastTransitionTime"] = since or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        # The tests keep a slow replica from describing a later version, or another object of the same name.
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": obj["metadata"]["uid"]},
            {"op": "test", "path": "/metadata/generation", "value": generation},
            {"op": "add", "path": "/status", "value": {**status, "conditions": [condition]}},
        ]
        path = resource.path(name=obj["metadata"]["name"]) + "/status"
        try:
            await self._client.request("PATCH", path, patch, content_type="application/json-patch+json")
        except ClusterError as failure:
            if failure.status not in (404, 422):
                raise
