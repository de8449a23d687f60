"""The record of the replicas' settings and policy files."""

import asyncio
from collections.abc import Callable
from typing import Final

import msgspec

from webhook.base.data import dig
from webhook.base.errors import ClusterError
from webhook.cluster.claims import CLAIMS, announced
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.mirror import only_named
from webhook.cluster.recorded import KEY, SETUP, Setup, bundled_digest, digest_of, pack, unpack
from webhook.daemon.jobs import pause, until
from webhook.documents import Document
from webhook.server.controllers.base import Controller, Replica
from webhook.server.controllers.recording.config_maps import MAX_PACKED, pause_after, watch_record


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
        self._map, self._claims = (
            watch_record(replica, SETUP, self._wake.set),
            watch_record(replica, CLAIMS, self._wake.set),
        )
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
            await asyncio.sleep(pause_after(packed))
        self._monitor.job(self._JOB, "" if fits else "the policy files are too large to record: over 1 MiB compressed")
