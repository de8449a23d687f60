"""Telling each of Admit's own policy resources whether it is in force."""

import asyncio
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.base.text import shorten
from webhook.cluster.discovery import Resource
from webhook.cluster.policy_resources import EXCEPTIONS, POLICIES, origin
from webhook.daemon.jobs import pause, until
from webhook.engine.rule import Rule
from webhook.loading.compile import MUTATION_IS_OFF
from webhook.loading.loaded import Loaded
from webhook.server.controllers.base import Controller, Replica
from webhook.server.controllers.policy_needs import PolicyNeeds
from webhook.server.controllers.recording.last_good import LastGood
from webhook.server.controllers.registration.reconcile import Registration
from webhook.server.controllers.registration.refusals import REFUSED

#: The resources that get a status, by `apiVersion` and `kind`. Kyverno's are left to Kyverno.
_OURS: Final = {(resource.api_version, resource.kind): resource for resource in (POLICIES, EXCEPTIONS)}
_JOB: Final = "write policy status"


class PolicyStatus(Controller):
    """Writes one status at a time: policies before exceptions, of each the latest first, and refused ones last."""

    def __init__(
        self, replica: Replica, registration: Registration | None, needs: PolicyNeeds, last_good: LastGood
    ) -> None:
        super().__init__(replica)
        self._registration, self._needs, self._last_good = registration, needs, last_good
        self._loaded = Loaded()
        #: By origin: the objects behind `_loaded`, the rules of each policy, and the uid and status last reported.
        self._objects: dict[Resource, dict[str, Object]] = {POLICIES: {}, EXCEPTIONS: {}}
        self._rules: dict[str, list[Rule]] = {}
        self._reported: dict[str, tuple[str, Object, Object]] = {}
        #: The origins whose condition may have changed, in the order of that.
        self._due: dict[Resource, dict[str, None]] = {POLICIES: {}, EXCEPTIONS: {}}
        #: Those whose status the cluster has refused to take, the longest ago first.
        self._refused: dict[str, Resource] = {}
        needs.changed.listen(self._look_at_policies)
        if registration:
            registration.gaps_changed.listen(self._look_at_policies)
        replica.jobs.start(_JOB, self._run)

    def follow(self, loaded: Loaded, objects: Mapping[str, Object], gone: Collection[str]) -> None:
        """Take note of a set, with the resources that it may treat otherwise than the last, and those that are gone."""
        if loaded.policies.every_rule != self._loaded.policies.every_rule:
            self._rules = {status.document.file: status.rules for status in loaded.statuses if status.rules}
        self._loaded = loaded
        for key in gone:
            self._reported.pop(key, None)
            self._refused.pop(key, None)
            for each in _OURS.values():
                self._objects[each].pop(key, None)
                self._due[each].pop(key, None)
        for key, obj in objects.items():
            if resource := _OURS.get((obj["apiVersion"], obj["kind"])):
                self._objects[resource][key] = obj
                self._due[resource].pop(key, None)
                self._due[resource][key] = None
        self._wake.set()

    def _look_at_policies(self) -> None:
        self._due[POLICIES] |= dict.fromkeys(self._objects[POLICIES])
        self._wake.set()

    def _settled(self) -> bool:
        """Whether the API server has been told to send what the policies match, and their needs have been checked."""
        return self._needs.current and (self._registration is None or self._registration.current)

    async def _run(self) -> None:
        waited_for = None
        while True:
            while due := self._take_next():
                resource, key = due
                obj, rules, loaded = self._objects[resource][key], self._rules.get(key, []), self._loaded
                if loaded is not waited_for:
                    await until(self._settled, 20)
                    await self._last_good.saved()
                    waited_for = loaded
                try:
                    await self._report(resource, obj, rules, self._condition(obj, rules, loaded))
                except ClusterError as error:
                    self._put_back(resource, key, error)
                    raise
                await asyncio.sleep(0)  # Thousands that need no write must not hold up reviews.
            self._monitor.job(_JOB)
            await pause(self._wake, None)

    def _take_next(self) -> tuple[Resource, str] | None:
        for resource, keys in self._due.items():
            if keys:
                return resource, keys.popitem()[0]
        key = next(iter(self._refused), None)
        return None if key is None else (self._refused.pop(key), key)

    def _put_back(self, resource: Resource, key: str, error: ClusterError) -> None:
        """A failed write is tried again after the others of its kind. A refusal may last, so it waits for them all."""
        if key not in self._objects[resource]:
            return
        if error.status in REFUSED:
            self._refused[key] = resource
        else:
            self._due[resource] = {key: None, **self._due[resource]}

    async def _report(self, resource: Resource, obj: Object, rules: list[Rule], condition: Object) -> None:
        """Write a status only when it changes here, so that replicas which disagree do not fight."""
        settings = _settings(rules)
        key, report = origin(obj), (obj["metadata"]["uid"], settings, condition)
        if self._reported.get(key) != report:
            await self._write(resource, obj, settings, condition)
            if key in self._objects[resource]:
                self._reported[key] = report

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

    async def _write(self, resource: Resource, obj: Object, settings: Object, condition: Object) -> None:
        stored = obj.get("status", {})
        old: Object = next(iter(stored.get("conditions", ())), {})
        if condition.items() <= old.items() and settings.items() <= stored.items():
            return
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        condition = {**condition, "lastTransitionTime": since or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        # The `test` steps keep a slow replica from describing a later version, or a new object of that name.
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": obj["metadata"]["uid"]},
            {"op": "test", "path": "/metadata/generation", "value": condition["observedGeneration"]},
            {"op": "add", "path": "/status", "value": {**settings, "conditions": [condition]}},
        ]
        path = resource.path(name=obj["metadata"]["name"]) + "/status"
        try:
            await self._client.request("PATCH", path, patch, content_type="application/json-patch+json")
        except ClusterError as failure:
            if failure.status not in (404, 422):
                raise


def _settings(rules: list[Rule]) -> Object:
    """A policy's actions and severity, for `kubectl get`, which cannot show a default or what `extends` brings."""
    settings: dict[str, set[str]] = {
        "action": {rule.action for rule in rules} | {o.action for r in rules for o in r.overrides if o.action},
        "severity": {rule.policy.severity for rule in rules},
    }
    return {key: ",".join(sorted(values)) for key, values in settings.items() if values}
