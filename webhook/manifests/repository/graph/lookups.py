"""The objects that have been built so far, as a deployer looks them up."""

import os
from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

from webhook.base.data import dig
from webhook.manifests.kind_index import identity
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.graph.node import Node


class DeployedObject(Struct, eq=False):
    """An object, and the node that deploys it."""

    node: Node
    manifest: Manifest
    namespace: str


#: A group and a kind, and for one object also its namespace and name.
Question: TypeAlias = tuple[str, str, str, str | None]


class NodeLookups:
    """Answers from the nodes of the asker's own cluster."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._clusters: dict[str, list[Node]] = {}
        for node in nodes:
            self._clusters.setdefault(node.entry.cluster, []).append(node)
        self._indexes: dict[tuple[str, str, str], dict[str, list[DeployedObject]]] = {}

    def answer(self, asker: Node, question: Question) -> list[DeployedObject]:
        """For one object, there are several answers if they are equally close."""
        group, kind, namespace, name = question
        index = self._index(asker.entry.cluster, group, kind)
        if name is not None:
            matches = [each for each in index.get(name, ()) if not namespace or each.namespace in ("", namespace)]
            return _nearest(asker, matches)
        by_name: dict[tuple[str, str], list[DeployedObject]] = {}
        for each_name, namesakes in index.items():
            for each in namesakes:
                by_name.setdefault((each.namespace, each_name), []).append(each)
        return [_nearest(asker, matches)[0] for matches in by_name.values()]

    def _index(self, cluster: str, group: str, kind: str) -> dict[str, list[DeployedObject]]:
        if (cluster, group, kind) not in self._indexes:
            index = self._indexes[cluster, group, kind] = {}
            for node in self._clusters.get(cluster, ()):
                for manifest in node.of_kind(group, kind):
                    *_, namespace, name = identity(manifest.named)
                    # An ExternalSecret is asked for by the name of the Secret that it makes.
                    if (
                        kind == "ExternalSecret"
                        and type(made := dig(manifest.value, ("spec", "target", "name"))) is str
                    ):
                        name = made or name
                    index.setdefault(name, []).append(DeployedObject(node, manifest, namespace))
        return self._indexes[cluster, group, kind]


def _nearest(asker: Node, matches: list[DeployedObject]) -> list[DeployedObject]:
    """Where no bootstrap folder tells clusters apart, the objects closest to the deployer are its cluster's."""
    if len(matches) < 2:
        return matches

    def closeness(each: DeployedObject) -> tuple[bool, int]:
        return each.node is asker, len(os.path.commonpath([asker.origin, each.node.origin]))

    closest = max(map(closeness, matches))
    return [each for each in matches if closeness(each) == closest]
