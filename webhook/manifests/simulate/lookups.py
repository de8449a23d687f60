"""The cluster as a dry run knows it: from the objects that it was given, and no further."""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeAlias

from msgspec import structs

from webhook.base.data import JSON, Object, Unknown, dig, find_unknown, format_path
from webhook.engine.lookups import ApiCall, CallFailed, ImageLookups, Source, UnknownError
from webhook.engine.store import Key, Listing, Store
from webhook.engine.target import Target
from webhook.kube.kinds import (
    AUTOSCALER,
    KIND_OF,
    NAMESPACED,
    SINGLE_VERSION,
    join_api_version,
    plural,
    preferred_version,
    split_api_version,
)
from webhook.kube.schema.crd import CustomKind
from webhook.kube.schema.decode import SchemaProblem
from webhook.kube.selectors import NAME_LABEL
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.filling import text_of
from webhook.manifests.simulate.plugins import FILLED_FROM_OTHERS

#: Objects by namespace and name.
_Index: TypeAlias = dict[Key, Object]


def if_stored(value: Object) -> Object | None:
    """The object, if it was read from a cluster."""
    return value if dig(value, ("metadata", "uid")) else None


class OfflineLookups:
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
        alongside: Callable[[str], Iterable[Object]] = lambda kind: (),
        namespace: str = "default",
        complete: bool = False,
        now: float | None = None,
    ) -> None:
        self._cluster: dict[tuple[str, str], list[Object]] = {}
        for value in cluster:
            # A list with no items, such as an IngressList, says that there are none of its kind.
            kind, empty = value["kind"], value.get("items") == []
            key = split_api_version(value["apiVersion"])[0], kind.removesuffix("List") if empty else kind
            self._cluster.setdefault(key, []).extend([] if empty else [value])
        self._alongside = alongside
        #: For a supplied object that names none, and for one under review.
        self._namespace = self._subject_namespace = namespace
        self._complete = complete
        self._now = time.time() if now is None else now
        self._indexes: dict[tuple[str, str], tuple[_Index, _Index]] = {}
        #: By group, kind and the `id` of what they depend on: that, which keeps its `id` taken, and the indexes.
        self._shared_indexes: dict[tuple[str, str, int], tuple[object, tuple[_Index, _Index]]] = {}
        #: By the `id` of an index.
        self._by_namespace: dict[int, tuple[_Index, dict[str, list[Object]]]] = {}
        #: By the `id` of an index, a source and a version: the objects that can be served, and the others.
        self._stores: dict[tuple[int, Source, str], tuple[Store, _Index]] = {}
        #: By the `id` of each partly unknown object that has been looked at, its first unknown value.
        self.unknowns: dict[int, Unknown] = {}
        self._watched_versions: dict[tuple[str, str], str] = {}
        self._conversions: dict[tuple[int, str], Object] = {}
        #: By `id` and namespace: a supplied object, which keeps its `id` taken, and what `_decoded` gives for it.
        self._decodings: dict[tuple[int, str], tuple[Object, Object, Unknown | None]] = {}
        #: The group, kind, namespace and name of the object under review, which is not yet in the cluster.
        self.subject = ("", "", "", "")

    def beside(self, alongside: Callable[[str], Iterable[Object]], namespace: str = "") -> "OfflineLookups":
        """Look-ups in the same cluster, for objects that are applied with others. The two share what they decode."""
        other = OfflineLookups(alongside=alongside, namespace=self._namespace, complete=self._complete, now=self._now)
        other._subject_namespace = namespace or self._namespace
        other._cluster, other._decodings, other.unknowns = self._cluster, self._decodings, self.unknowns
        other._shared_indexes, other._by_namespace = self._shared_indexes, self._by_namespace
        other._stores = self._stores
        other.images = self.images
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

    def call(self, call: ApiCall) -> JSON:
        from webhook.manifests.simulate.api_calls import ObjectQuery  # Few runs need it, and urllib is slow to import.

        query = ObjectQuery(call)
        if not (kind := self._kind_of(query.group, query.resource)):
            hint = f"pass --cluster a file from: kubectl get {query.resource}.{query.group} -A -o yaml"
            raise UnknownError(f"the cluster's list of {query.resource}", hint)
        if not query.name:
            return query.listing(kind, self.objects(Source(query.group, kind, query.namespace), query.version).all())
        if (found := self.get(Source(query.group, kind), query.namespace, query.name, query.version)) is None:
            raise CallFailed(f'{query.resource} "{query.name}" not found')
        return found

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        """A supplied object, or None. Unlike `get`, this does not ask whether the cluster might hold it anyway."""
        return self._index(group, kind)[1].get((namespace, name))

    def known(self, group: str, kind: str, namespace: str = "") -> list[Object]:
        """The supplied objects of a kind, in one namespace or in all."""
        index = self._index(group, kind)[1]
        if id(index) not in self._by_namespace:
            lists: dict[str, list[Object]] = {"": []}
            for (place, _), value in sorted(index.items()):
                for key in {"", place}:
                    lists.setdefault(key, []).append(value)
            self._by_namespace[id(index)] = index, lists
        return self._by_namespace[id(index)][1].get(namespace, [])

    def custom_kind(self, group: str, kind: str) -> CustomKind | None:
        return None if (group, kind) in NAMESPACED else self._custom_kinds.get((group, kind))

    def target(self, api_version: str, kind: str, operation: str = "CREATE") -> Target:
        """The target of a request, with the resource name and the preferred version that the kind's CRD gives."""
        target = Target.of(api_version, kind, operation)
        custom = self.custom_kind(target.group, kind)
        resource = (custom and custom.resource) or target.resource
        return structs.replace(target, resource=resource, preferred=_preferred(target.group, kind, custom))

    def converted(self, value: Object, version: str) -> Object:
        """The object as the API server gives it in `version`. Raises `UnknownError` if only a cluster can tell."""
        (group, own), kind = split_api_version(value["apiVersion"]), value["kind"]
        wanted, custom = join_api_version(group, version), self.custom_kind(group, kind)
        if (group, kind) == AUTOSCALER:
            from webhook.manifests.simulate.autoscaler import V1, V2, to_v1, to_v2  # Most checks have none.

            if {value["apiVersion"], wanted} <= {V1, V2}:
                # Even its own version is reached through v2, which rewrites the annotations.
                return to_v2(value) if wanted == V2 else to_v1(to_v2(value))
        if version == own:
            return value
        hint = f"write the object as {wanted}"
        if not custom:
            if (group, kind) not in NAMESPACED:
                hint += f", or pass --cluster the CustomResourceDefinition of {kind}"
        elif missing := {own, version}.difference(custom.served):
            hint = f"the CustomResourceDefinition of {kind} does not serve {' or '.join(sorted(missing))}"
        elif not custom.has_conversion_webhook:
            return {**value, "apiVersion": wanted}
        else:
            hint = f"only its conversion webhook can tell: {hint}"
        raise UnknownError(f"the {kind} as {wanted}", hint)

    def place(self, value: Object, group: str, default: str = "") -> JSON:
        """The namespace that an object goes to, which may be unknown. Empty for a cluster-scoped object."""
        kind = value["kind"]
        written = dig(value, ("metadata", "namespace"))
        namespaced = NAMESPACED.get((group, kind))
        if namespaced is None:
            scope = (custom := self.custom_kind(group, kind)) and custom.scope
            namespaced = scope != "Cluster" if scope else bool(written) or not kind.startswith("Cluster")
        return (written or default or self._subject_namespace) if namespaced else ""

    def identity(self, value: Object) -> tuple[str, str, str, str]:
        """An object's group, kind, namespace and name. The last two are empty where they are unknown."""
        group = split_api_version(value["apiVersion"])[0]
        return group, value["kind"], text_of(self.place(value, group)), text_of(dig(value, ("metadata", "name")))

    @cached_property
    def _custom_kinds(self) -> dict[tuple[str, str], CustomKind]:
        crds = reversed(self.known("apiextensions.k8s.io", "CustomResourceDefinition"))
        return {(each.group, each.kind): each for each in map(CustomKind, crds)}

    def _kind_of(self, group: str, resource: str) -> str:
        """The kind that a resource holds. Empty for a custom one of which nothing was supplied."""
        declared = (key[1] for key, each in self._custom_kinds.items() if (key[0], each.resource) == (group, resource))
        guessed = (kind for known, kind in self._cluster if known == group and plural(kind) == resource)
        return KIND_OF.get((group, resource)) or next(declared, "") or next(guessed, "")

    def _gathered(self, source: Source, version: str) -> tuple[Store, _Index]:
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
            self._watched_versions[key] = _preferred(*key, self.custom_kind(*key)) or preferred_version(supplied)
        version = version or self._watched_versions[key]
        for value in values:
            if (id(value), version) not in self._conversions:
                self._conversions[id(value), version] = self.converted(value, version)
        return [self._conversions[id(value), version] for value in values]

    def _require(self, group: str, kind: str, what: str) -> None:
        if not (self._complete or (group, kind) in self._cluster):
            resource = f"{plural(kind)}.{group}".rstrip(".")
            raise UnknownError(what, f"pass --cluster a file from: kubectl get {resource} -A -o yaml")

    def _index(self, group: str, kind: str) -> tuple[_Index, _Index]:
        """What the cluster holds of a kind, and what it will hold once the input is applied."""
        if (group, kind) not in self._indexes:
            supplied = self._alongside(kind)
            key = group, kind, id(supplied) if _stands_alone(group, kind) else id(self)
            if key not in self._shared_indexes:
                stored = self._indexed(self._cluster.get((group, kind), ()), group)
                self._shared_indexes[key] = (supplied, self), (stored, stored | self._indexed(supplied, group))
            self._indexes[group, kind] = self._shared_indexes[key][1]
        return self._indexes[group, kind]

    def _indexed(self, values: Iterable[Object], group: str) -> _Index:
        index = {}
        for written in values:
            if split_api_version(written["apiVersion"])[0] != group:
                continue
            namespace, name = self.place(written, group, self._namespace), dig(written, ("metadata", "name"))
            if type(namespace) is str and type(name) is str and name:
                value, unknown = self._decoded(written, group, namespace)
                if unknown:
                    self.unknowns[id(value)] = unknown
                index[namespace, name] = value
        return index

    def _decoded(self, written: Object, group: str, namespace: str) -> tuple[Object, Unknown | None]:
        """A supplied object with its defaults, and its first unknown value."""
        if earlier := self._decodings.get((id(written), namespace)):
            return earlier[1:]
        problems: list[SchemaProblem] = []
        value = with_defaults(written, self, namespace, problems, if_stored(written))
        if namespace:
            value["metadata"]["namespace"] = namespace
        # A field of the wrong type counts as unknown. One that is missing does no harm here.
        wrong = [p for p in problems if not p.unknown_name and dig(written, p.path) not in (None, [])]
        unknown = Unknown(wrong[0].path, wrong[0].message) if wrong else find_unknown(value)
        if _stands_alone(group, written["kind"]):
            self._decodings[id(written), namespace] = written, value, unknown
        return value, unknown

    def _whole(self, value: Object) -> Object:
        """The object itself. Raises `UnknownError` if it is partly unknown, which rules do not expect of a look-up."""
        if unknown := self.unknowns.get(id(value)):
            raise UnknownError(
                f'{format_path(unknown.path)} of {value["kind"]} "{value["metadata"]["name"]}"', unknown.hint
            )
        return value


def _stands_alone(group: str, kind: str) -> bool:
    """Whether a kind's defaults depend on no other object."""
    return (group, kind) in NAMESPACED and kind not in FILLED_FROM_OTHERS


def _preferred(group: str, kind: str, custom: CustomKind | None) -> str:
    """The version that a cluster prefers for a kind. Empty where that is not known."""
    return "v2" if (group, kind) == AUTOSCALER else preferred_version(custom.served if custom else ())
