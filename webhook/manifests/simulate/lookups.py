"""The cluster as a dry run knows it: from the objects that it was given, and no further."""

import time
from collections.abc import Iterable

from msgspec import structs

from webhook.base.data import JSON, Object, Path, format_path
from webhook.engine.lookups import ApiCall, CallFailed, ImageLookups, Source, UnknownError
from webhook.engine.store import Key, Listing, Store
from webhook.engine.target import Target
from webhook.kube.kinds import SINGLE_VERSION, plural, preferred_version, split_api_version
from webhook.kube.pod_plugins import OtherObjects
from webhook.kube.selectors import NAME_LABEL
from webhook.manifests.simulate.conversion import in_version, preferred_for
from webhook.manifests.simulate.supplied import Alongside, Index, SuppliedObjects


class OfflineLookups(SuppliedObjects):
    """Look-ups that are answered from supplied objects, and raise `UnknownError` where those cannot settle the answer.

    `cluster` is what the cluster holds: of a kind that occurs in it, an object that is not there does not exist.
    `alongside` gives, by kind, the objects that are applied together with the one under review. They can be found by
    name, but do not tell what else the cluster holds. `complete` says that `cluster` is the whole truth for every kind,
    and that a Namespace which is not in it has no labels of its own.
    """

    images = ImageLookups()

    def __init__(
        self,
        cluster: Iterable[Object] = (),
        *,
        alongside: Alongside = lambda kind: (),
        namespace: str = "default",
        complete: bool = False,
        now: float | None = None,
    ) -> None:
        super().__init__(cluster, alongside, namespace)
        self.others: OtherObjects = self
        self._complete = complete
        self._now = time.time() if now is None else now
        #: By the `id` of an index, a source and a version: the objects that can be served, and the others.
        self._stores: dict[tuple[int, Source, str], tuple[Store, Index]] = {}
        self._watched_versions: dict[tuple[str, str], str] = {}
        self._conversions: dict[tuple[int, str], Object] = {}
        #: By the `id` of an object that the stores or indexes hold: that object as an item of a list.
        self._untyped: dict[int, Object] = {}
        #: The group, kind, namespace and name of the object under review, which is not yet in the cluster.
        self.subject = ("", "", "", "")

    def beside(self, alongside: Alongside, namespace: str = "") -> "OfflineLookups":
        """Look-ups in the same cluster, for objects that are applied with others. The two share what they decode."""
        other = OfflineLookups(alongside=alongside, namespace=self._namespace, complete=self._complete, now=self._now)
        other._share_cluster_of(self)
        other._subject_namespace = namespace or self._namespace
        other._stores, other.images = self._stores, self.images
        return other

    def now(self) -> float:
        return self._now

    def namespace(self, name: str) -> Object:
        if found := self.find("", "Namespace", "", name):
            return self._whole(found)
        if self._complete:
            metadata = {"name": name, "labels": {NAME_LABEL: name}}
            return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        hint = f"add its Namespace to the input: kubectl get namespace {name} -o yaml"
        raise UnknownError(f'namespace "{name}"', hint)

    def objects(self, source: Source, version: str = "") -> Listing:
        """The objects of a source in `version`, or else in the one that the server would watch."""
        self._require(source.group, source.kind, f"the cluster's list of {plural(source.kind)}")
        question = id(self._index(source.group, source.kind)[1]), source, version
        if question not in self._stores:
            self._stores[question] = self._gathered(source, version)
        store, unserved = self._stores[question]
        own = self.subject[2:] if self.subject[:2] == (source.group, source.kind) else None
        if faulty := next((value for key, value in unserved.items() if key != own), None):
            self._served([faulty], source, version)  # Raises.
        if own and (own in store.objects or own in unserved):
            return store.listing({own: self._before(source, own, version)})
        return store.listing()

    def get(self, source: Source, namespace: str, name: str, version: str = "") -> Object | None:
        stored, merged = self._index(source.group, source.kind)
        is_subject = self.subject == (source.group, source.kind, namespace, name)
        if found := (stored if is_subject else merged).get((namespace, name)):
            return self._served([found], source, version)[0]
        full_name = f"{namespace}/{name}" if namespace else name
        self._require(source.group, source.kind, f'{source.kind} "{full_name}"')
        return None

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        group, kind = target.group, target.kind or self._kind_of(target.group, target.resource)
        if found := self.find(group, kind, "" if target.is_namespace else namespace, name):
            return self._whole(found)
        if self._complete or (group, kind) in self._cluster:
            return None
        what = f"{target.resource}.{group}".rstrip(".") + f" {name}" + (f" -n {namespace}" if namespace else "")
        raise UnknownError(f'{target.resource} "{name}"', f"pass --cluster a file from: kubectl get {what} -o yaml")

    def replicas_field(self, target: Target) -> Path:
        custom = self.custom_kind(target.group, target.kind or self._kind_of(target.group, target.resource))
        return custom.replicas_field(target.version) if custom else ()

    def call(self, call: ApiCall) -> JSON:
        from webhook.manifests.simulate.api_calls import ObjectQuery  # Few runs need it, and urllib is slow to import.

        query = ObjectQuery(call)
        if not (kind := self._kind_of(query.group, query.resource)):
            hint = f"pass --cluster a file from: kubectl get {query.resource}.{query.group} -A -o yaml"
            raise UnknownError(f"the cluster's list of {query.resource}", hint)
        if not query.name:
            listed = self.objects(Source(query.group, kind, query.namespace), query.version)
            return query.listing(kind, listed.all(), self._untyped)
        if (found := self.get(Source(query.group, kind), query.namespace, query.name, query.version)) is None:
            raise CallFailed(f'{query.resource} "{query.name}" not found')
        return found

    def target(self, api_version: str, kind: str, operation: str = "CREATE") -> Target:
        """The target of a request, with the resource name and the preferred version that the kind's CRD gives."""
        target = Target.of(api_version, kind, operation)
        custom = self.custom_kind(target.group, kind)
        resource = (custom and custom.resource) or target.resource
        return structs.replace(target, resource=resource, preferred=preferred_for(target.group, kind, custom))

    def converted(self, value: Object, version: str) -> Object:
        """The object as the API server gives it in `version`. Raises `UnknownError` if only a cluster can tell."""
        return in_version(value, version, self.custom_kind(split_api_version(value["apiVersion"])[0], value["kind"]))

    def _gathered(self, source: Source, version: str) -> tuple[Store, Index]:
        """A source's objects once the input is applied, and apart from them those that `_served` refuses."""
        served, unserved = {}, {}
        for value in self.known(source.group, source.kind, source.namespace):
            key = self.identity(value)[2:]
            if source.name in ("", key[1]):
                try:
                    served[key] = self._served([value], source, version)[0]
                except UnknownError:
                    unserved[key] = value
        return Store(served), unserved

    def _before(self, source: Source, key: Key, version: str) -> Object | None:
        """An object as the cluster holds it before the input is applied."""
        old = self._index(source.group, source.kind)[0].get(key)
        return old and self._served([old], source, version)[0]

    def _served(self, values: list[Object], source: Source, version: str) -> list[Object]:
        """Supplied objects as a look-up returns them: with no unknowns, and all in one version."""
        if self.unknowns:
            values = [*map(self._whole, values)]
        key = source.group, source.kind
        if key in SINGLE_VERSION:
            return values
        if key not in self._watched_versions:
            supplied = {split_api_version(value["apiVersion"])[1] for value in self.known(*key)}
            self._watched_versions[key] = preferred_for(*key, self.custom_kind(*key)) or preferred_version(supplied)
        version = version or self._watched_versions[key]
        for value in values:
            if (id(value), version) not in self._conversions:
                self._conversions[id(value), version] = self.converted(value, version)
        return [self._conversions[id(value), version] for value in values]

    def _require(self, group: str, kind: str, what: str) -> None:
        if not (self._complete or (group, kind) in self._cluster):
            resource = f"{plural(kind)}.{group}".rstrip(".")
            raise UnknownError(what, f"pass --cluster a file from: kubectl get {resource} -A -o yaml")

    def _whole(self, value: Object) -> Object:
        """The object itself. Raises `UnknownError` if it is partly unknown, which rules do not expect of a look-up."""
        if unknown := self.unknowns.get(id(value)):
            raise UnknownError(
                f'{format_path(unknown.path)} of {value["kind"]} "{value["metadata"]["name"]}"', unknown.hint
            )
        return value
