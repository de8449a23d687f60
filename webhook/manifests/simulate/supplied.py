"""The objects that a dry run was given, each decoded once and found by its kind, namespace and name."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self, TypeAlias

from webhook.base.data import JSON, Object, Unknown, dig, find_unknown
from webhook.engine.store import Key
from webhook.kube.kinds import KIND_OF, NAMESPACED, plural, split_api_version
from webhook.kube.schema.crd import CustomKind
from webhook.kube.schema.decode import SchemaProblem
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.filling import text_of
from webhook.manifests.simulate.plugins import FILLED_FROM_OTHERS

#: Objects by namespace and name.
Index: TypeAlias = dict[Key, Object]
#: Gives the objects of a kind that are applied together with the one under review.
Alongside: TypeAlias = Callable[[str], Iterable[Object]]


def if_stored(value: Object) -> Object | None:
    """The object, if it was read from a cluster."""
    return value if dig(value, ("metadata", "uid")) else None


class SuppliedObjects:
    """What a cluster holds, with the objects of `alongside` on top. `namespace` is for those that name none."""

    def __init__(self, cluster: Iterable[Object], alongside: Alongside, namespace: str) -> None:
        self._cluster: dict[tuple[str, str], list[Object]] = {}
        for value in cluster:
            # A list with no items, such as an IngressList, says that there are none of its kind.
            kind, empty = value["kind"], value.get("items") == []
            key = split_api_version(value["apiVersion"])[0], kind.removesuffix("List") if empty else kind
            self._cluster.setdefault(key, []).extend([] if empty else [value])
        self._alongside = alongside
        #: For a supplied object that names none, and for one under review.
        self._namespace = self._subject_namespace = namespace
        self._indexes: dict[tuple[str, str], tuple[Index, Index]] = {}
        #: By group, kind and the `id` of what they depend on: that, which keeps its `id` taken, and the indexes.
        self._shared_indexes: dict[tuple[str, str, int], tuple[object, tuple[Index, Index]]] = {}
        #: By the `id` of an index.
        self._by_namespace: dict[int, tuple[Index, dict[str, list[Object]]]] = {}
        #: By the `id` of each partly unknown object that has been looked at, its first unknown value.
        self.unknowns: dict[int, Unknown] = {}
        #: By `id` and namespace: a supplied object, which keeps its `id` taken, and what `_decoded` gives for it.
        self._decodings: dict[tuple[int, str], tuple[Object, Object, Unknown | None]] = {}

    def _share_cluster_of(self, other: Self) -> None:
        self._cluster, self._decodings, self.unknowns = other._cluster, other._decodings, other.unknowns
        self._shared_indexes, self._by_namespace = other._shared_indexes, other._by_namespace

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        """A supplied object, or None. A cluster might hold it even so."""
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

    def _index(self, group: str, kind: str) -> tuple[Index, Index]:
        """What the cluster holds of a kind, and what it will hold once the input is applied."""
        if (group, kind) not in self._indexes:
            supplied = self._alongside(kind)
            key = group, kind, id(supplied) if _stands_alone(group, kind) else id(self)
            if key not in self._shared_indexes:
                stored = self._indexed(self._cluster.get((group, kind), ()), group)
                self._shared_indexes[key] = (supplied, self), (stored, stored | self._indexed(supplied, group))
            self._indexes[group, kind] = self._shared_indexes[key][1]
        return self._indexes[group, kind]

    def _indexed(self, values: Iterable[Object], group: str) -> Index:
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


def _stands_alone(group: str, kind: str) -> bool:
    """Whether a kind's defaults depend on no other object."""
    return (group, kind) in NAMESPACED and kind not in FILLED_FROM_OTHERS
