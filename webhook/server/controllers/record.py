"""Writing the record of what is in force, in the formats of `cluster/recorded.py`, and restarting from it."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from typing import Final

import msgspec

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.claims import CLAIMS, announced
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.mirror import only_named
from webhook.cluster.policy_resources import as_written
from webhook.cluster.recorded import KEY, LAST_GOOD, SETUP, Setup, Version, bundled_digest, digest_of, pack, unpack
from webhook.daemon.jobs import pause, until
from webhook.documents import Document
from webhook.loading.loaded import Loaded
from webhook.server.controllers.base import Controller, Replica, SharedObject

#: A ConfigMap holds 1 MiB, which is this much in base64.
MAX_PACKED: Final = 1_390_000
#: A replica pauses after each write, so as to write no more bytes a second than this.
_PACKED_PER_SECOND: Final = 128_000
_SHORTEST_PAUSE: Final = 0.2
#: A status waits for the record, but not for a pause that has longer than this to go.
_PAUSE_WORTH_WAITING: Final = 0.5
#: With more resources than this, new exceptions and deletions are gathered for a while, and recorded in one write.
_MANY: Final = 200
_GATHERING_PER_RESOURCE: Final = 0.01
_LONGEST_GATHERING: Final = 60


async def recorded_setup(replica: Replica) -> Setup | None:
    """The recorded setup, if it has this replica's `-p`. Other sources could lack a policy, or bring one back."""
    only = only_named(f"{replica.configuration}{SETUP}")
    try:
        found = await replica.client.request("GET", CONFIG_MAPS.path(replica.namespace), params=only)
    except ClusterError:
        return None
    setup = unpack(dig(found, ("items", 0)), Setup)
    return setup if setup and setup.sources == replica.settings.policies else None


class SetupRecord(Controller):
    """Records a replica's settings and policy files. `announce` puts their digest in its claim.

    Replicas differ during a rollout. So that they do not fight, one writes its setup when that changes, and after that
    only if no running replica has the recorded one.
    """

    _JOB: Final = "record policy files"

    def __init__(self, replica: Replica, announce: Callable[[str], object]) -> None:
        super().__init__(replica)
        self._store, self._announce = replica.store, announce
        self._map, self._claims = _watch(replica, SETUP, self._wake.set), _watch(replica, CLAIMS, self._wake.set)
        self._written = ""
        replica.store.changed.listen(self._wake.set)
        replica.jobs.start(self._JOB, self._run)

    async def _run(self) -> None:
        await until(lambda: self._store.complete, None)
        while True:
            files = self._store.files
            digest, packed = await asyncio.to_thread(self._describe, files, self._store.contents)
            self._announce(digest)
            while files is self._store.files:
                await self._reconcile(digest, packed)
                await pause(self._wake, None)

    def _describe(self, files: list[Document], contents: tuple[str, ...]) -> tuple[str, str]:
        settings = self._replica.settings
        setup = Setup(
            mode=settings.mode,
            mutate=settings.mutate,
            skip_unsupported=settings.skip_unsupported,
            watch=settings.watch,
            kyverno_exceptions=settings.kyverno_exceptions,
            sources=settings.policies,
            files=[(document.file, document.value) for document in files],
            contents=contents,
            bundled=bundled_digest(),
        )
        setup.digest = digest_of(msgspec.json.encode(setup))
        return setup.digest, pack(setup)

    async def _reconcile(self, digest: str, packed: str) -> None:
        seen, running = self._map.read(), announced(self._claims.read())
        # Until its claim shows the digest, the others would take what it writes for a setup that nobody has.
        if not self._map.synced or digest not in running:
            return
        recorded, fits = unpack(seen, Setup), len(packed) <= MAX_PACKED
        if recorded and recorded.digest == digest:
            self._written = digest
        elif self._written != digest or not recorded or recorded.digest not in running:
            if await self._map.write(seen, {"binaryData": {KEY: packed if fits else None}}):
                self._written = digest
            await asyncio.sleep(_pause_after(packed))
        self._monitor.job(self._JOB, "" if fits else "the policy files are too large to record: over 1 MiB compressed")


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
            self._map = shared = _watch(replica, LAST_GOOD, lambda: self._read(shared))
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
        seconds = _pause_after(packed or "")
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


def _watch(replica: Replica, suffix: str, changed: Callable[[], object]) -> SharedObject:
    name = replica.configuration + suffix
    shared = SharedObject(replica.client, CONFIG_MAPS, replica.namespace, name, changed)
    shared.start(replica.jobs)
    return shared


def _pause_after(packed: str) -> float:
    return max(_SHORTEST_PAUSE, len(packed) / _PACKED_PER_SECOND)
