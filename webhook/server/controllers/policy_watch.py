"""Loading policies from custom resources, with work only for those that an event can bear on."""

import asyncio
from collections.abc import Mapping
from typing import Final

from webhook.base.data import Object
from webhook.cluster.mirror import Mirror
from webhook.cluster.policy_resources import EXCEPTIONS, as_written, collections, load_order, origin
from webhook.daemon.jobs import pause
from webhook.loading.loaded import Loaded
from webhook.server.controllers.base import Controller, Replica
from webhook.server.controllers.policy_needs import PolicyNeeds
from webhook.server.controllers.policy_status import PolicyStatus
from webhook.server.controllers.recording.last_good import LastGood
from webhook.server.controllers.registration.reconcile import Registration

#: A load glances at every resource. Resting this long for each lets events gather, so that n of them take linear time.
_REST_PER_RESOURCE: Final = 20e-6


class PolicyWatch(Controller):
    def __init__(self, replica: Replica, registration: Registration | None, needs: PolicyNeeds) -> None:
        super().__init__(replica)
        self._store = replica.store
        self._last_good = LastGood(replica, self._wake.set)
        self._status = PolicyStatus(replica, registration, needs, self._last_good)
        settings = replica.settings
        #: Each mirror, with its items as they were last loaded.
        self._mirrors: dict[Mirror, dict[tuple[str, str], Object]] = {
            Mirror(self._client, resource, namespace, changed=self._wake.set): {}
            for resource, namespace in collections(settings.watch, settings.kyverno_exceptions)
        }
        #: The set that those gave, the same objects by origin, and the `load_order` of each, sorted.
        self._loaded = Loaded()
        self._objects: dict[str, Object] = {}
        self._order: list[tuple[str, str]] = []
        replica.store.changed.listen(self._wake.set)
        for mirror in self._mirrors:
            mirror.start(replica.jobs)
        replica.jobs.start("load policy resources", self._run)

    async def _run(self) -> None:
        while True:
            if all(mirror.synced for mirror in self._mirrors) and self._last_good.known():
                await self._load()
                await asyncio.sleep(len(self._objects) * _REST_PER_RESOURCE)
            await pause(self._wake, None)

    async def _load(self) -> None:
        mirrors = {mirror: dict(mirror.items) for mirror in self._mirrors}
        changed: dict[str, Object] = {}
        gone: list[str] = []
        for mirror, items in mirrors.items():
            before = self._mirrors[mirror]
            changed |= {origin(obj): obj for key, obj in items.items() if before.get(key) is not obj}
            gone += [origin(obj) for key, obj in before.items() if key not in items]
        replaced = [self._objects[key] for key in (*gone, *changed) if key in self._objects]
        order = self._reordered({*map(load_order, replaced)}, {*map(load_order, changed.values())})
        objects = self._objects | changed
        for key in gone:
            del objects[key]

        # An exception of Admit's that has loaded stays so until it changes, or the files take its name.
        others = (obj for mirror, items in mirrors.items() if mirror.resource != EXCEPTIONS for obj in items.values())
        unsure = {origin(obj): obj for obj in others} | changed | _broken(self._store.current, objects)
        good = {key: version.value for key, obj in unsure.items() if (version := self._last_good.get(obj))}
        written = {key: as_written(obj) for key, obj in changed.items()}
        await self._store.set_resources([key for _, key in order], written, good)

        earlier, loaded = self._loaded, self._store.current
        self._mirrors, self._objects, self._order, self._loaded = mirrors, objects, order, loaded
        affected = changed | _broken(loaded, objects)
        if loaded.policies.every_rule != earlier.policies.every_rule or loaded.errors != earlier.errors:
            affected = unsure | _broken(earlier, objects) | affected
        deleted = _uids(replaced) - _uids([*changed.values()])
        self._last_good.remember(affected, deleted, loaded)
        self._status.follow(loaded, affected, gone)

    def _reordered(self, old: set[tuple[str, str]], new: set[tuple[str, str]]) -> list[tuple[str, str]]:
        if old == new:
            return self._order
        return sorted([*(each for each in self._order if each not in old), *new] if old else [*self._order, *new])


def _broken(loaded: Loaded, objects: Mapping[str, Object]) -> dict[str, Object]:
    return {key: objects[key] for key in loaded.errors if key in objects}


def _uids(objects: list[Object]) -> set[str]:
    return {obj["metadata"]["uid"] for obj in objects}
