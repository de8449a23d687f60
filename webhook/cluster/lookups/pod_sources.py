"""Watches of the LimitRanges, ServiceAccounts and classes that give defaults to the pods of a template."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Final

from webhook.base.data import JSON, Object
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.mirror import Mirror
from webhook.daemon.jobs import Jobs
from webhook.engine.store import Store
from webhook.expr.indexes import Index
from webhook.kube.kinds import NAMESPACED, plural
from webhook.kube.pod_plugins import ACCOUNT, ACCOUNT_SETTINGS, OtherObjects

_BY_NAMESPACE: Final = Index(lambda _, obj: [obj["metadata"]["namespace"]])


class WatchedPodSources(OtherObjects):
    """A kind that cannot be listed adds nothing to a template, whose pods are still judged when they are made."""

    def __init__(self, client: Client, jobs: Jobs) -> None:
        self._client, self._jobs = client, jobs
        self._mirrors: dict[tuple[str, str], Mirror] = {}
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}

    def follow(self, kinds: Collection[tuple[str, str]]) -> None:
        """Watch these groups and kinds, and no others."""
        for key in self._tasks.keys() - kinds:
            del self._mirrors[key]
            self._tasks.pop(key).cancel()
        for key in kinds - self._tasks.keys():
            resource = Resource(key[0], "v1", key[1], plural(key[1]), NAMESPACED[key])
            self._mirrors[key] = Mirror(self._client, resource, keep=_kept)
            self._tasks[key] = self._mirrors[key].start(self._jobs)

    def settled(self) -> bool:
        """Whether each watch has its objects, or knows why it has not."""
        return all(mirror.synced or mirror.error for mirror in self._mirrors.values())

    def mirror(self, group: str, kind: str) -> Mirror | None:
        return self._mirrors.get((group, kind))

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        store = self._store(group, kind)
        return store.objects.get((namespace, name)) if store else None

    def known(self, group: str, kind: str, namespace: str = "") -> Sequence[Object]:
        if not (store := self._store(group, kind)) or not store.objects:
            return ()
        return store.listing().search([(_BY_NAMESPACE, (namespace,))]) if namespace else store.listing().all()

    def _store(self, group: str, kind: str) -> Store | None:
        mirror = self._mirrors.get((group, kind))
        return mirror.store if mirror and not mirror.forbidden else None


def _kept(obj: Object) -> Object | None:
    """An object without most of its metadata. A cluster has thousands of ServiceAccounts, and few have settings."""
    if obj["kind"] == ACCOUNT[1]:
        return {key: obj[key] for key in ACCOUNT_SETTINGS if key in obj} or None
    return obj | {"metadata": {key: obj["metadata"].get(key, "") for key in ("namespace", "name")}}
