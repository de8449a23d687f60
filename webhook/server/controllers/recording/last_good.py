"""The record of the version of each policy resource that last loaded, which stands in for a broken edit."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from typing import Final

from webhook.base.data import Object
from webhook.cluster.policy_resources import as_written
from webhook.cluster.recorded import KEY, LAST_GOOD, Version, pack, unpack
from webhook.daemon.jobs import pause, until
from webhook.loading.loaded import Loaded
from webhook.server.controllers.base import Controller, Replica, SharedObject
from webhook.server.controllers.recording.config_maps import MAX_PACKED, pause_after, watch_record

#: A status waits for the record, but not for a pause that has longer than this to go.
_PAUSE_WORTH_WAITING: Final = 0.5
#: With more resources than this, new exceptions and deletions are gathered for a while, and recorded in one write.
_MANY: Final = 200
_GATHERING_PER_RESOURCE: Final = 0.01
_LONGEST_GATHERING: Final = 60


class LastGood(Controller):
    """The last version that loaded of each policy resource. `changed` is called when that may have changed.

    With `--webhook-config` the replicas share it through a ConfigMap, and agree on the highest generation of each.
    """

    _JOB: Final = "record policy resources"

    def __init__(self, replica: Replica, changed: Callable[[], object]) -> None:
        super().__init__(replica)
        self._changed = changed
        self._map: SharedObject | None = None
        #: By uid, the versions that this replica has loaded, and those in the ConfigMap.
        self._own: dict[str, Version] = {}
        self._recorded: dict[str, Version] = {}
        #: How often `_own` has changed, and how many of those changes have been dealt with.
        self._changes = self._saved = 0
        #: The number of the last change that must not be left to gather.
        self._urgent = 0
        self._paused_until = 0.0
        #: The origins that were broken when `remember` was last called.
        self._standing_in: set[str] = set()
        if replica.configuration:
            self._map = shared = watch_record(replica, LAST_GOOD, lambda: self._read(shared))
            replica.jobs.start(self._JOB, lambda: self._run(shared))

    def _read(self, shared: SharedObject) -> None:
        self._recorded = unpack(shared.read(), dict[str, Version]) or {}
        self._wake.set()
        self._changed()

    def known(self) -> bool:
        """Whether the record has been read. A server whose RBAC does not let it goes on without."""
        return self._map is None or self._map.synced or self._map.forbidden

    def get(self, obj: Object) -> Version | None:
        uid = obj["metadata"]["uid"]
        versions = filter(None, (self._own.get(uid), self._recorded.get(uid)))
        return max(versions, key=lambda version: version.generation, default=None)

    def remember(self, objects: Mapping[str, Object], deleted: Collection[str], loaded: Loaded) -> None:
        """Note which versions of some resources, given by origin, have loaded, and forget the `deleted` uids.

        What a policy extends is kept with it. To lose a new exception is fail-safe, so that alone is not urgent.
        """
        changed, urgent = bool(deleted), not self._changes
        for uid in deleted:
            self._own.pop(uid, None)
        bases = loaded.bases if any(obj["kind"] == "Policy" for obj in objects.values()) else {}
        for key, obj in objects.items():
            uid, generation = obj["metadata"]["uid"], obj["metadata"]["generation"]
            version = known = self.get(obj)
            if key not in loaded.errors and (known is None or known.generation <= generation):
                version = Version(generation, as_written(obj) | bases.get(key, {}))
            if version and version != self._own.get(uid):
                self._own[uid], changed = version, True
                urgent |= not _is_exception(version) or known not in (None, version)
            elif version and key in loaded.errors and uid not in self._recorded and key not in self._standing_in:
                urgent = True
        self._standing_in = set(loaded.errors)
        if changed or urgent:
            self._changes += 1
            if urgent or len(self._own) <= _MANY:
                self._urgent = self._changes
            self._wake.set()
            self._changed()

    async def saved(self) -> None:
        """Waits until what is urgent is in the record, unless that cannot be written, or not soon."""
        urgent = self._urgent

        def done() -> bool:
            paused = self._paused_until - time.monotonic() > _PAUSE_WORTH_WAITING
            return self._saved >= urgent or paused or self._monitor.failing(self._JOB)

        if self._map and self._map.synced:
            await until(done, 20)

    async def _run(self, shared: SharedObject) -> None:
        while True:
            if shared.synced:
                await self._reconcile(shared)
            await pause(self._wake, None)
            if len(self._own) > _MANY:
                await self._gather(min(len(self._own) * _GATHERING_PER_RESOURCE, _LONGEST_GATHERING))

    async def _gather(self, seconds: float) -> None:
        """Wait so long, or until a change is urgent."""
        end = time.monotonic() + seconds
        while self._saved >= self._urgent and (left := end - time.monotonic()) > 0:
            await pause(self._wake, left)

    async def _reconcile(self, shared: SharedObject) -> None:
        seen, recorded, changes = shared.read(), self._recorded, self._changes
        ahead = {
            uid: version
            for uid, version in self._own.items()
            if uid not in recorded or recorded[uid].generation < version.generation
        }
        # A replica removes entries only after a change of its own, or those that watch other kinds would fight.
        wanted = dict(self._own) if changes > self._saved else recorded | ahead
        if wanted == recorded:
            self._saved = changes
            self._monitor.job(self._JOB)
            return
        packed, fault = await asyncio.to_thread(pack_what_fits, wanted)
        if await shared.write(seen, {"binaryData": {KEY: packed}}):
            self._saved = changes
            self._monitor.job(self._JOB, fault)
        seconds = pause_after(packed or "")
        self._paused_until = time.monotonic() + seconds
        await asyncio.sleep(seconds)


def pack_what_fits(versions: dict[str, Version]) -> tuple[str | None, str]:
    """The packed record, and a message if it is incomplete. Exceptions are dropped first, which is fail-safe."""
    if len(packed := pack(dict(sorted(versions.items())))) <= MAX_PACKED:
        return packed, ""
    policies = {uid: each for uid, each in sorted(versions.items()) if not _is_exception(each)}
    fault = "the last good versions of {} will not outlive a restart: they are over 1 MiB compressed"
    if len(packed := pack(policies)) <= MAX_PACKED:
        return packed, fault.format("exceptions")
    return None, fault.format("policy resources")


def _is_exception(version: Version) -> bool:
    return version.value.get("kind") == "PolicyException"
