"""Watching the CRDs on which the webhook's rules depend. Discovery has no watch, and does not say what `scale` sets."""

import asyncio
from collections.abc import Callable, Collection
from typing import Final

from webhook.base.data import Path
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Mirror
from webhook.daemon.jobs import until
from webhook.kube.schema.crd import CustomKind
from webhook.server.controllers.base import Replica

_DEFINITIONS: Final = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")
#: Discovery follows a CRD a moment later, and on another API server perhaps later still.
_LOOK_AFTER_SECONDS: Final = (0, 0.3, 2)


class Definitions:
    """Keeps `ServedKinds.scaled`, and calls `changed` when the versions of a followed CRD, or their `scale`, change."""

    def __init__(self, replica: Replica, changed: Callable[[], object]) -> None:
        self._replica, self._changed = replica, changed
        self._watches: dict[str, tuple[Mirror, asyncio.Task[None]]] = {}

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
            for seconds in _LOOK_AFTER_SECONDS:
                asyncio.get_running_loop().call_later(seconds, self._changed)
