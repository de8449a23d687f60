"""The cluster as a dry run knows it: from the objects that it was given, and no further."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from msgspec import structs

from webhook.base.data import JSON, Object, Unknown, dig, find_unknown, format_path
from webhook.engine.lookups import ApiCall, Source, UnknownError
from webhook.engine.request import Target
from webhook.kube.kinds import KIND_OF, NAMESPACED, plural, split_api_version
from webhook.kube.versions import SINGLE_VERSION, preferred_version
from webhook.manifests.simulate.conversion import convert, preferred_of
from webhook.manifests.simulate.filling import section

#: Objects by namespace and name.
_Index: TypeAlias = dict[tuple[str, str], Object]


def if_stored(value: Object) -> Object | None:
    """The object, if it was read from a cluster."""
    return value if dig(value, ("metadata", "uid")) else None


class OfflineLookups:
    """`cluster` is what the cluster holds. For a kind that occurs in it, what is not there does not exist.

    `alongside` gives, by kind, the objects that are being applied with the one that is judged. They can be found by
    name, but they do not tell what else the cluster holds. `complete` says that `cluster` is the whole truth, for every
    kind, and that a Namespace which is not in it has no labels of its own.
    """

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
        self._namespace = namespace
        self._complete = complete
        self._now = time.time() if now is None else now
        self._indexes: dict[tuple[str, str], tuple[_Index, _Index]] = {}
        self._by_namespace: dict[tuple[str, str], dict[str, list[Object]]] = {}
        self._holes: dict[int, Unknown] = {}
        #: By group and kind, the version that the server would watch.
        self._watched: dict[tuple[str, str], str] = {}
        self._conversions: dict[tuple[int, str], Object] = {}
        #: The group, kind, namespace and name of the object being judged, which is not yet in the cluster.
        self.subject = ("", "", "", "")

    @property
    def has_holes(self) -> bool:
        """Whether any object that has been looked at so far is partly unknown."""
        return bool(self._holes)

    def now(self) -> float:
        return self._now

    def namespace(self, name: str) -> Object:
        if found := self.find("", "Namespace", "", name):
            return self._whole(found)
        if self._complete:
            metadata = {"name": name, "labels": {"kubernetes.io/metadata.name": name}}
            return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        hint = f"add its Namespace to the input: kubectl get namespace {name} -o yaml"
        raise UnknownError(f'namespace "{name}"', hint)

    def objects(self, source: Source, version: str = "") -> Sequence[Object]:
        """In `version`, or else in the one that the server would watch."""
        self._require(source.group, source.kind, f"the cluster's list of {plural(source.kind)}")
        found = self.known(source.group, source.kind, source.namespace)
        if self.subject[:2] == (source.group, source.kind):
            stored, merged = self._index(source.group, source.kind)
            new, old = merged.get(self.subject[2:]), stored.get(self.subject[2:])
            found = [item for value in found if (item := old if value is new else value)]
        if source.name:
            found = [value for value in found if value["metadata"]["name"] == source.name]
        return self._served(found, source, version)

    def get(self, source: Source, namespace: str, name: str, version: str = "") -> Object | None:
        stored, merged = self._index(source.group, source.kind)
        is_subject = self.subject == (source.group, source.kind, namespace, name)
        if found := (stored if is_subject else merged).get((namespace, name)):
            return self._served([found], source, version)[0]
        full_name = f"{namespace}/{name}" if namespace else name
        self._require(source.group, source.kind, f'{source.kind} "{full_name}"')
        return None

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        group, kind = target.group, target.kind or self.kind_of(target.group, target.resource)
        if found := self.find(group, kind, "" if target.is_namespace else namespace, name):
            return self._whole(found)
        if self._complete or (group, kind) in self._cluster:
            return None
        what = f"{target.resource}.{group}".rstrip(".") + f" {name}" + (f" -n {namespace}" if namespace else "")
        raise UnknownError(f'{target.resource} "{name}"', f"pass --cluster a file from: kubectl get {what} -o yaml")

    def call(self, call: ApiCall) -> JSON:
        from webhook.manifests.simulate.api_calls import answer

        return answer(self, call)

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        """An object if it was supplied, whether or not the cluster might have it otherwise."""
        return self._index(group, kind)[1].get((namespace, name))

    def known(self, group: str, kind: str, namespace: str = "") -> list[Object]:
        """The supplied objects of a kind, in one namespace or in all."""
        if (group, kind) not in self._by_namespace:
            lists: dict[str, list[Object]] = {"": []}
            for (place, _), value in sorted(self._index(group, kind)[1].items()):
                for key in {"", place}:
                    lists.setdefault(key, []).append(value)
            self._by_namespace[group, kind] = lists
        return self._by_namespace[group, kind].get(namespace, [])

    def definition(self, group: str, kind: str) -> Object:
        """The `spec` of a custom kind's definition; empty if it was not supplied."""
        for definition in self.known("apiextensions.k8s.io", "CustomResourceDefinition"):
            spec = section(definition, "spec")
            if spec.get("group") == group and dig(spec, ("names", "kind")) == kind:
                return spec
        return {}

    def kind_of(self, group: str, resource: str) -> str:
        """The kind that a resource holds. Empty for a custom one of which nothing was supplied."""
        if (group, resource) in KIND_OF:
            return KIND_OF[group, resource]
        for definition in self.known("apiextensions.k8s.io", "CustomResourceDefinition"):
            if definition["metadata"]["name"] == f"{resource}.{group}":
                return str(dig(definition, ("spec", "names", "kind")))
        return next((kind for known, kind in self._cluster if known == group and plural(kind) == resource), "")

    def target(self, api_version: str, kind: str, operation: str = "CREATE") -> Target:
        """With the resource name and the preferred version that the kind's definition gives."""
        target = Target.of(api_version, kind, operation)
        definition = self._custom_definition(target.group, kind)
        resource = dig(definition, ("names", "plural"))
        preferred = preferred_of(target.group, kind, definition)
        return structs.replace(
            target, resource=resource if type(resource) is str else target.resource, preferred=preferred
        )

    def converted(self, value: Object, version: str) -> Object:
        """An object in another API version. Raises `UnknownError`."""
        return convert(
            value, version, self._custom_definition(split_api_version(value["apiVersion"])[0], value["kind"])
        )

    def place(self, value: Object, group: str) -> JSON:
        """The namespace that an object goes to: empty if it is cluster-scoped, and a hole if it is hidden."""
        kind = value["kind"]
        written = dig(value, ("metadata", "namespace"))
        namespaced = NAMESPACED.get((group, kind))
        if namespaced is None:
            scope = self.definition(group, kind).get("scope")
            namespaced = scope != "Cluster" if scope else bool(written) or not kind.startswith("Cluster")
        return (written or self._namespace) if namespaced else ""

    def _custom_definition(self, group: str, kind: str) -> Object:
        return {} if (group, kind) in NAMESPACED else self.definition(group, kind)

    def _served(self, values: list[Object], source: Source, version: str) -> list[Object]:
        """TestValues objects as a look-up gets them: whole, and all in one version."""
        if self._holes:
            values = [*map(self._whole, values)]
        key = source.group, source.kind
        if key in SINGLE_VERSION:
            return values
        if key not in self._watched:
            supplied = {split_api_version(value["apiVersion"])[1] for value in self.known(*key)}
            self._watched[key] = preferred_of(*key, self._custom_definition(*key)) or preferred_version(supplied)
        version = version or self._watched[key]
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
            stored = self._indexed(self._cluster.get((group, kind), ()), group)
            self._indexes[group, kind] = stored, stored | self._indexed(self._alongside(kind), group)
        return self._indexes[group, kind]

    def _indexed(self, values: Iterable[Object], group: str) -> _Index:
        from webhook.kube.schema.decode import Flaw
        from webhook.manifests.simulate.defaults import with_defaults

        index = {}
        for written in values:
            if split_api_version(written["apiVersion"])[0] != group:
                continue
            namespace, name = self.place(written, group), dig(written, ("metadata", "name"))
            if type(namespace) is str and type(name) is str and name:
                flaws: list[Flaw] = []
                value = with_defaults(written, self, namespace, flaws, if_stored(written))
                if namespace:
                    value["metadata"]["namespace"] = namespace
                # A field of the wrong type is as good as hidden. One that is missing does no harm here.
                wrong = (
                    Unknown(f.path, f.message)
                    for f in flaws
                    if not f.unknown and dig(written, f.path) not in (None, [])
                )
                if hole := next(wrong, None) or find_unknown(value):
                    self._holes[id(value)] = hole
                index[namespace, name] = value
        return index

    def _whole(self, value: Object) -> Object:
        """Rules expect no holes in what they look up."""
        if hole := self._holes.get(id(value)):
            raise UnknownError(f'{format_path(hole.path)} of {value["kind"]} "{value["metadata"]["name"]}"', hole.hint)
        return value
