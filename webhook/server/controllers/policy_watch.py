"""Loading policies from custom resources, and telling each of Admit's own whether it is in force."""

import asyncio
from datetime import UTC, datetime
from typing import Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.base.text import shorten
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Mirror
from webhook.cluster.policy_resources import EXCEPTIONS, POLICIES, as_written, collections, in_load_order, origin
from webhook.daemon.jobs import until
from webhook.engine.rule import Rule
from webhook.loading.compile import MUTATION_IS_OFF, Loaded
from webhook.server.controllers.base import Controller, Replica
from webhook.server.controllers.policy_needs import PolicyNeeds
from webhook.server.controllers.record import LastGood
from webhook.server.controllers.registration.reconcile import Registration

#: The resources that get a status, by `apiVersion` and `kind`. Kyverno's are left to Kyverno.
_OURS: Final = {(resource.api_version, resource.kind): resource for resource in (POLICIES, EXCEPTIONS)}


class PolicyWatch(Controller):
    def __init__(self, replica: Replica, registration: Registration | None, needs: PolicyNeeds) -> None:
        super().__init__(replica)
        self._store, self._registration, self._needs = replica.store, registration, needs
        self._status_due = asyncio.Event()
        self._last_good = LastGood(replica, self._wake.set)
        settings = replica.settings
        self._mirrors = [
            Mirror(self._client, resource, namespace, changed=self._wake.set)
            for resource, namespace in collections(settings.watch, settings.kyverno_exceptions)
        ]
        #: The objects behind the store's present set; None while it is being replaced.
        self._current: list[Object] | None = None
        #: By uid, the condition last reported.
        self._reported: dict[str, Object] = {}
        needs.changed.listen(self._status_due.set)
        if registration:
            registration.gaps_changed.listen(self._status_due.set)
        replica.store.changed.listen(self._published)
        for mirror in self._mirrors:
            mirror.start(replica.jobs)
        replica.jobs.start("load policy resources", self._load)
        replica.jobs.start("write policy status", self._report)

    async def _load(self) -> None:
        while True:
            self._wake.clear()
            if all(mirror.synced for mirror in self._mirrors) and self._last_good.known():
                found = in_load_order(obj for mirror in self._mirrors for obj in mirror.items.values())
                good = {origin(obj): version.value for obj in found if (version := self._last_good.get(obj))}
                self._current = None
                await self._store.set_resources({origin(obj): as_written(obj) for obj in found}, good)
                self._current = found
                self._published()
            await self._wake.wait()

    def _published(self) -> None:
        if self._current is not None:
            self._last_good.remember(self._current, self._store.current.errors, self._store.current.bases)
            self._status_due.set()

    def _settled(self) -> bool:
        """Whether the API server has been told to send what the policies match, and their needs have been checked."""
        return self._needs.current and (self._registration is None or self._registration.current)

    async def _report(self) -> None:
        while True:
            self._status_due.clear()
            if (current := self._current) is not None:
                loaded = self._store.current
                await until(self._settled, 20)
                await self._last_good.saved()
                rules = {status.document.file: status.rules for status in loaded.statuses}
                reported = {}
                for obj in current:
                    if resource := _OURS.get((obj["apiVersion"], obj["kind"])):
                        uid, own = obj["metadata"]["uid"], rules.get(origin(obj), [])
                        reported[uid] = condition = self._condition(obj, own, loaded)
                        # Written only when it changes here, so that replicas which disagree do not fight.
                        if self._reported.get(uid) != condition:
                            await self._write(resource, obj, own, condition)
                            self._reported[uid] = condition
                self._reported = reported
                self._monitor.job("write policy status")
            await self._status_due.wait()

    def _condition(self, obj: Object, rules: list[Rule], loaded: Loaded) -> Object:
        """The Ready condition of a resource. Its reason is that of the gravest fault, and its message has them all."""
        error = loaded.errors.get(origin(obj))
        if error and origin(obj) in loaded.accepted:
            error = f"this version does not load, so the last one that did stays in force:\n{error}"
        names = sorted({rule.policy.name for rule in rules})
        gaps = self._registration.gaps if self._registration else {}
        remarks = [self._needs.remarks[name] for name in names if name in self._needs.remarks]
        faults = {
            "Invalid": [error] if error else [],
            "NotRegistered": [gaps[name] for name in names if name in gaps],
            "MissingData": [text for each in remarks for text in each.missing],
            "MutationOff": [MUTATION_IS_OFF for rule in rules if rule.mutates and not self._replica.settings.mutate],
        }
        reason = next((reason for reason, texts in faults.items() if texts), "Loaded")
        texts = [text for texts in faults.values() for text in texts] or [t for each in remarks for t in each.notes]
        return {
            "type": "Ready",
            "status": "True" if reason == "Loaded" else "False",
            "reason": reason,
            "message": shorten("\n".join(dict.fromkeys(texts)), 4000),
            "observedGeneration": obj["metadata"]["generation"],
        }

    async def _write(self, resource: Resource, obj: Object, rules: list[Rule], condition: Object) -> None:
        old: Object = next(iter(obj.get("status", {}).get("conditions", ())), {})
        if condition.items() <= old.items():
            return
        # For `kubectl get`, which cannot show a default or what `extends` brings.
        settings: dict[str, set[str]] = {
            "action": {rule.action for rule in rules} | {o.action for r in rules for o in r.overrides if o.action},
            "severity": {rule.policy.severity for rule in rules},
        }
        status = {key: ",".join(sorted(values)) for key, values in settings.items() if values}
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        condition = {**condition, "lastTransitionTime": since or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        # The `test` steps keep a slow replica from describing a later version, or a new object of that name.
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": obj["metadata"]["uid"]},
            {"op": "test", "path": "/metadata/generation", "value": condition["observedGeneration"]},
            {"op": "add", "path": "/status", "value": {**status, "conditions": [condition]}},
        ]
        path = resource.path(name=obj["metadata"]["name"]) + "/status"
        try:
            await self._client.request("PATCH", path, patch, content_type="application/json-patch+json")
        except ClusterError as failure:
            if failure.status not in (404, 422):
                raise
