"""Asking deployers for their entry points, given the objects that have been built so far."""

import os
from collections.abc import Iterable, Sequence
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.base.errors import InputError
from webhook.manifests.kind_index import identity
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository import argo, flux
from webhook.manifests.repository.graph import installers
from webhook.manifests.repository.graph.builds import Builds
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.model import EntryPoint, Follow

FOLLOWERS: Final[dict[tuple[str, str], Follow]] = {**flux.FOLLOWERS, **argo.FOLLOWERS, **installers.FOLLOWERS}


class DeployedObject(Struct, eq=False):
    """An object, and the node that deploys it."""

    node: Node
    manifest: Manifest
    namespace: str


#: A group and a kind, and for one object also its namespace and name.
_Question: TypeAlias = tuple[str, str, str, str | None]


class NodeLookups:
    """The objects of some nodes, as deployers look them up."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._clusters: dict[str, list[Node]] = {}
        for node in nodes:
            self._clusters.setdefault(node.entry.cluster, []).append(node)
        self._indexes: dict[tuple[str, str, str], dict[str, list[DeployedObject]]] = {}

    def answer(self, asker: Node, question: _Question) -> list[DeployedObject]:
        group, kind, namespace, name = question
        index = self._index(asker.entry.cluster, group, kind)
        if name is not None:
            matches = [each for each in index.get(name, ()) if not namespace or each.namespace in ("", namespace)]
            return [_nearest(asker, matches)] if matches else []
        by_name: dict[tuple[str, str], list[DeployedObject]] = {}
        for each_name, namesakes in index.items():
            for each in namesakes:
                by_name.setdefault((each.namespace, each_name), []).append(each)
        return [_nearest(asker, matches) for matches in by_name.values()]

    def _index(self, cluster: str, group: str, kind: str) -> dict[str, list[DeployedObject]]:
        if (cluster, group, kind) not in self._indexes:
            index = self._indexes[cluster, group, kind] = {}
            for node in self._clusters.get(cluster, ()):
                for manifest in node.of_kind(group, kind):
                    *_, namespace, name = identity(manifest.named)
                    index.setdefault(name, []).append(DeployedObject(node, manifest, namespace))
        return self._indexes[cluster, group, kind]


def _nearest(asker: Node, matches: list[DeployedObject]) -> DeployedObject:
    """Where no bootstrap folder tells clusters apart, the object that is closest to the deployer is its cluster's."""
    if len(matches) == 1:
        return matches[0]

    def closeness(each: DeployedObject) -> tuple[bool, int]:
        return each.node is asker, len(os.path.commonpath([asker.origin, each.node.origin]))

    return max(matches, key=closeness)


class Asking:
    """One deployer: what it asks for, and what it looked up to get there. It is the `Deployed` of its follower."""

    def __init__(self, node: Node, deployer: Manifest, follow: Follow, builds: Builds, lookups: NodeLookups) -> None:
        self.repository, self.options = builds.repository, builds.options
        self.node, self.deployer, self._follow, self._lookups = node, deployer, follow, lookups
        self._answers: dict[_Question, list[DeployedObject]] = {}
        self._results: Sequence[EntryPoint | InputError] | None = None

    @property
    def consulted(self) -> list[DeployedObject]:
        return [each for answer in self._answers.values() for each in answer]

    def results(self, lookups: NodeLookups) -> Sequence[EntryPoint | InputError]:
        """Follows the deployer, unless the look-ups still give every answer that it got the last time."""
        self._lookups = lookups
        if self._results is None or any(self._is_outdated(question) for question in self._answers):
            self._answers = {}
            try:
                self._results = self._follow(self.deployer, self)
            except InputError as error:
                self._results = [error]
        return self._results

    def find(self, group: str, kind: str, namespace: str, name: str) -> Manifest | None:
        return next(iter(self._ask((group, kind, namespace, name))), None)

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        return self._ask((group, kind, "", None))

    def _ask(self, question: _Question) -> list[Manifest]:
        if question not in self._answers:
            self._answers[question] = self._lookups.answer(self.node, question)
        return [each.manifest for each in self._answers[question]]

    def _is_outdated(self, question: _Question) -> bool:
        now, before = self._lookups.answer(self.node, question), self._answers[question]
        return [id(each.manifest) for each in now] != [id(each.manifest) for each in before]
