"""Watching the CRDs on which the webhook's rules depend. Discovery has no watch, and does not say what `scale` sets."""

import asyncio
import time
from collections.abc import Collection
from typing import Final

from webhook.base.data import Path
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Changes, Mirror
from webhook.daemon.jobs import until
from webhook.kube.schema.crd import CustomKind
from webhook.server.controllers.base import Replica

_DEFINITIONS: Final = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")
#: Discovery follows a CRD a moment later, and on another API server perhaps later still.
_LOOK_AGAIN_SECONDS: Final = (0.02, 0.3, 2)
_JOB: Final = "follow CRDs"


class Definitions:
    """Keeps `ServedKinds` in step with the CRDs: its discovery with all, and `scaled` with those that are followed."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._watches: dict[str, tuple[Mirror, asyncio.Task[None]]] = {}
        self._watch_of_all: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        replica.jobs.start(_JOB, self._rediscover)

    def notice_all(self, wanted: bool) -> None:
        """Start or stop reading discovery whenever any CRD comes, changes or goes."""
        if wanted and not self._watch_of_all:
            changes = Changes(self._replica.client, _DEFINITIONS, changed=self._changed.set)
            self._watch_of_all = changes.start(self._replica.jobs)
        elif self._watch_of_all and not wanted:
            self._watch_of_all.cancel()
            self._watch_of_all = None

    async def _rediscover(self) -> None:
        """Read discovery after each change, and a few times more. A failed read is made again when the job restarts."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            for seconds in (*_LOOK_AGAIN_SECONDS, 0):
                started = time.monotonic()
                try:
                    await self._replica.served.refresh()
                except ClusterError:
                    self._changed.set()
                    raise
                self._replica.jobs.monitor.job(_JOB)
                # While CRDs come by the thousand, this leaves most of the time to reviews.
                await asyncio.sleep(2 * (time.monotonic() - started))
                await until(self._changed.is_set, seconds)
                if self._changed.is_set():
                    break

    async def follow(self, names: Collection[str]) -> None:
        """Watch these CRDs and no others. Gives new watches a moment, so that a policy is Ready with all its rules."""
        for name in self._watches.keys() - names:
            self._watches.pop(name)[1].cancel()
        new = [Mirror(self._replica.client, _DEFINITIONS, "", name, self._read) for name in {*names} - {*self._watches}]
        self._watches |= {mirror.name: (mirror, mirror.start(self._replica.jobs)) for mirror in new}
        await until(lambda: all(mirror.synced or mirror.error for mirror in new), 1)

    def _read(self) -> None:
        scaled: dict[tuple[str, str, str], Path] = {}
        for crd in (crd for mirror, _ in self._watches.values() for crd in mirror.items.values()):
            # These can take megabytes.
            crd["metadata"].pop("annotations", None)
            for version in crd["spec"]["versions"]:
                version.pop("schema", None)
            kind = CustomKind(crd)
            scaled |= {(kind.group, kind.resource, version): kind.replicas_field(version) for version in kind.served}
        served = self._replica.served
        if scaled != served.scaled:
            served.scaled = scaled
            served.changed.send()
