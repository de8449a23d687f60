"""What rules and defaults see in a check against a cluster: what it holds, with the input applied."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Final

from webhook.base.data import JSON, Object
from webhook.check.live.reader import Address, ClusterReader
from webhook.cluster.mirror import key_of
from webhook.engine.lookups import ApiCall, Source, UnknownError
from webhook.engine.store import Key, Listing, Store
from webhook.kube.kinds import NAMESPACED, split_api_version
from webhook.kube.schema.crd import CustomKind
from webhook.manifests import OfflineLookups
from webhook.manifests.simulate.apply import applied
from webhook.manifests.simulate.supplied import Alongside, Index

#: The kinds that the API server's admission plugins list to fill in defaults.
_SOURCES_OF_DEFAULTS: Final = ("IngressClass", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass")


class ClusterLookups(OfflineLookups):
    """The base class knows the input, and this adds the cluster. Defaults do without what cannot be read."""

    def __init__(self, reader: ClusterReader, alongside: Alongside, namespace: str) -> None:
        super().__init__(alongside=self._as_applied, namespace=namespace, complete=True, now=reader.now)
        self._reader, self._written = reader, alongside
        self._stored_kind = cache(self._read_kind)

    def address_of(self, value: Object) -> Address | None:
        """Where the cluster would have a manifest's object, in the manifest's version."""
        return self._reader.address(*self.identity(value), split_api_version(value["apiVersion"])[1])

    def namespace(self, name: str) -> Object:
        if super().find("", "Namespace", "", name):
            return super().namespace(name)
        if found := self._reader.stored(self._reader.address("", "Namespace", "", name)):
            return found
        raise UnknownError(f'namespace "{name}"', "the cluster has none of that name: add it to the input, or pass -n")

    def get(self, source: Source, namespace: str, name: str, version: str = "") -> Object | None:
        written = super().get(source, namespace, name, version)
        return written or self._reader.stored(self._reader.address(source.group, source.kind, namespace, name))

    def call(self, call: ApiCall) -> JSON:
        if call.method != "GET":
            raise UnknownError(f"the answer to {call.method} {call.path}", "a check only reads: try --dry-run=server")
        return self._reader.ask(lambda cluster: cluster.call(call))

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        if (written := super().find(group, kind, namespace, name)) or type(name) is not str:
            return written
        with contextlib.suppress(UnknownError):
            return self._reader.stored(self._reader.address(group, kind, namespace, name))
        return None

    def known(self, group: str, kind: str, namespace: str = "") -> list[Object]:
        written = super().known(group, kind, namespace)
        if kind in _SOURCES_OF_DEFAULTS and self._reader.resource(group, kind):
            with contextlib.suppress(UnknownError):
                return _overlaid(self._listed(Source(group, kind, namespace)), written)
        return written

    def custom_kind(self, group: str, kind: str) -> CustomKind | None:
        return (
            None if (group, kind) in NAMESPACED else super().custom_kind(group, kind) or self._stored_kind(group, kind)
        )

    def _gathered(self, source: Source, version: str) -> tuple[Store, Index]:
        stored = {key_of(each): each for each in self._listed(source)}
        written, unserved = super()._gathered(source, version)
        return Store(stored | written.objects), unserved

    def _before(self, source: Source, key: Key, version: str) -> Object | None:
        return self._listed(source).get(key)

    def _listed(self, source: Source) -> Listing:
        return self._reader.ask(lambda cluster: cluster.objects(source))

    def _read_kind(self, group: str, kind: str) -> CustomKind | None:
        resource = self._reader.resource(group, kind)
        crd = resource and self.find("apiextensions.k8s.io", "CustomResourceDefinition", "", str(resource))
        return CustomKind(crd) if crd else None

    def _as_applied(self, kind: str) -> Iterator[Object]:
        """The input's objects of a kind. A Namespace, say, keeps the labels that an administrator gave it."""
        for written in self._written(kind):
            stored = None
            with contextlib.suppress(UnknownError):
                stored = self._reader.stored(self.address_of(written))
            yield applied(written, stored) if stored else written


def _overlaid(stored: Iterable[Object], written: Sequence[Object]) -> list[Object]:
    if not written:
        return [*stored]
    return [each for _, each in sorted({key_of(each): each for each in (*stored, *written)}.items())]
