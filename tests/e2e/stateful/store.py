"""The objects that one scenario has put into the cluster."""

from tests.e2e.stateful.objects import NAME_PREFIXES, NAMESPACE, NAMESPACES

_OLD_OBJECTS = 4


def _plain(obj):
    obj["metadata"].pop("managedFields", None)
    return obj


class Store:
    """Objects are kept in the order of their creation, so that generated names do not change what a seed picks."""

    def __init__(self, cluster):
        self.cluster = cluster
        self._created = []

    def fill(self, rng, kinds):
        """Create the objects that predate the policies, many of which will break them. Returns their manifests."""
        manifests = [NAMESPACE.new(rng, {"name": name}, rng.choice([0, 1, 2])) for name in NAMESPACES]
        for kind in kinds:
            for number in range(0 if kind is NAMESPACE else _OLD_OBJECTS):
                metadata = {"name": f"{rng.choice(NAME_PREFIXES)}{number}", "namespace": rng.choice(NAMESPACES)}
                manifests.append(kind.new(rng, metadata, rng.choice([0, 3, 6, 9])))
        for manifest in manifests:
            self.add(self.cluster.create(manifest))
        return manifests

    def add(self, obj):
        self._created.append(obj)

    def _of(self, kind):
        return [obj for obj in self._created if obj["kind"] == kind.name]

    def count(self, kind):
        return len(self._of(kind))

    def names(self, kind):
        return [obj["metadata"]["name"] for obj in self._of(kind)]

    def pick(self, rng, kind):
        """The path and present state of one object, in any served version."""
        path = self.cluster.path({**rng.choice(self._of(kind)), "apiVersion": rng.choice(kind.api_versions)})
        return path, _plain(self.cluster.get(path))

    def namespace_of(self, obj):
        if obj["kind"] == NAMESPACE.name:
            return obj
        return _plain(self.cluster.get(f"/api/v1/namespaces/{obj['metadata']['namespace']}"))

    def preview(self, write):
        """What the write would store if Admit let it. The API server drops or fills in parts of what is sent."""
        response = write.send(self.cluster, dry_run=True)
        assert response.ok, f"the API server itself refuses this write: {response.text}"
        return write.wanted if write.road == "scale" else _plain(response.json)

    def clear(self):
        for obj in reversed(self._created):
            self.cluster.delete(obj)
            if obj["kind"] == NAMESPACE.name:
                # No controller runs to remove the finalizer.
                path = self.cluster.path(obj)
                response = self.cluster.request("PUT", f"{path}/finalize", {**self.cluster.get(path), "spec": {}})
                assert response.ok, response.text
