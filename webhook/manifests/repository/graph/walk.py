"""The graph of a repository: from its candidates, through their deployers, to every entry point."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Final

from webhook.base.errors import InputError, Problem
from webhook.manifests.kind_index import identity
from webhook.manifests.pieces import LOOSE, EntryContext
from webhook.manifests.repository.files.tree import folders_up_from
from webhook.manifests.repository.graph.builds import Builds
from webhook.manifests.repository.graph.candidates import Candidate, Turn
from webhook.manifests.repository.graph.following import FOLLOWERS, Asking
from webhook.manifests.repository.graph.limits import check_descent, check_loop, check_size
from webhook.manifests.repository.graph.lookups import NodeLookups
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.model import ChartBuild, EntryPoint, key_of, package_of

#: Each round gets at least one level further, unless deployers keep undoing what they look up.
_MAX_ROUNDS: Final = 200


def paths_in(lists: Iterable[Sequence[str]]) -> set[str]:
    """All their paths. The entry points of one deployer may share one long list, which is read once."""
    return set[str]().union(*{id(paths): paths for paths in lists}.values())


class Graph:
    """Builds candidates in turn, and follows deployers until nothing changes.

    What a deployer asks for can depend on objects that are built later. So every round walks the graph anew from its
    roots, with the builds and answers that it has, and what an earlier guess led to simply is not reached again.
    """

    def __init__(self, survey: Survey, builds: Builds, follow: bool) -> None:
        self._survey, self._builds, self._followers = survey, builds, FOLLOWERS if follow else {}
        self._known: dict[Hashable, Node] = {}
        self._askings: dict[Node, list[Asking]] = {}
        #: Candidates that a deployer has covered. One that is needed again stays for good.
        self._dropped: set[Candidate] = set()
        self.roots: dict[Candidate, Node] = {}
        # What the latest round found.
        self.nodes: list[Node] = []
        self.edges: list[tuple[Asking, EntryPoint, Node]] = []
        self.refusals: list[tuple[Asking, InputError]] = []
        #: The entry points that a deployer asks for and an exclusion drops.
        self.excluded: list[tuple[Asking, EntryPoint]] = []

    @property
    def points(self) -> list[EntryPoint]:
        """Every entry point that was asked for, also where it is excluded or equal to another."""
        asked = [point for _, point, _ in self.edges] + [point for _, point in self.excluded]
        return [node.point for node in self.roots.values()] + asked

    def grow(self, candidates: Sequence[Candidate]) -> None:
        """Raises `InputError` for a graph that is too large."""
        while waiting := self._uncovered(candidates):
            turn = min(each.turn for each in waiting)
            self.roots |= {each: self._root(each) for each in waiting if each.turn == turn}
            self._settle()
            while self._drop_covered_roots():
                self._settle()

    def node_of(self, point: EntryPoint, parent: EntryContext) -> Node:
        """The one node for a deployer's name and settings in a cluster. `parent` is what deploys the deployer."""
        cluster, destination = parent.cluster, point.destination or parent.destination
        settings = point.namespace, point.substitute, point.has_unknowns, point.amend, *point.unseen
        key = cluster, destination, point.name, key_of(point.build), settings
        if key not in self._known:
            self._known[key] = self._new_node(point, cluster)
            self._known[key].entry.destination = destination
        return self._known[key]

    def _new_node(self, point: EntryPoint, cluster: str) -> Node:
        entry = EntryContext(point.name, point.namespace, cluster, self._builds.sources(point.build), point=point)
        entry.amend, entry.substituted = point.amend, point.has_unknowns or point.substitute is not None
        return Node(point, entry)

    def _root(self, candidate: Candidate) -> Node:
        if candidate.point.name:
            return self._new_node(candidate.point, candidate.path if candidate.turn == Turn.BOOTSTRAP else "")
        pieces = self._survey.loose[candidate.path]
        return Node(candidate.point, LOOSE, [] if isinstance(pieces, InputError) else pieces)

    def _uncovered(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        coverers = self._coverers()
        omitted = {self._survey.real[path] for path in paths_in(point.leaves_out for point in self.points)}
        return [
            each
            for each in candidates
            if each not in self.roots
            and not any(self._covers(node, each) for node in coverers.get(each.anchor, ()))
            and (each.is_named or not omitted or omitted.isdisjoint(folders_up_from(each.anchor)))
        ]

    def _coverers(self) -> dict[str, list[Node]]:
        """By real path, the nodes that Flux or Argo CD builds from it."""
        coverers: dict[str, list[Node]] = {}
        for node in self.nodes:
            if node.point.deployer or node.entry.cluster:
                for source in node.entry.sources:
                    coverers.setdefault(source, []).append(node)
        return coverers

    def _covers(self, node: Node, candidate: Candidate) -> bool:
        build = node.point.build
        if candidate.is_named:
            return bool(package_of(build)) and self._survey.real[package_of(build)] == candidate.anchor
        # Helm reads every file in a chart's folder, but deploys none as it is.
        return isinstance(candidate.point.build, ChartBuild) or not isinstance(build, ChartBuild)

    def _drop_covered_roots(self) -> bool:
        """Leaves only the deployed form of each root that has one. Returns whether there was any."""
        coverers, before = self._coverers(), dict(self.roots)
        #: Nothing that was reached from these can be relied on until the next round.
        outdated: set[Node] = set()
        for candidate, root in before.items():
            for node in coverers.get(candidate.anchor, ()) if candidate not in self._dropped else ():
                *_, top = node.lineage()
                if node is root or top in outdated or not self._covers(node, candidate):
                    continue
                if top is not root and candidate.turn != Turn.BOOTSTRAP:
                    # A deployer from another root deploys it.
                    del self.roots[candidate]
                    self._dropped.add(candidate)
                elif top is root and not root.point.deployer and self._deployers(root) <= self._deployers(node):
                    # It deploys itself, as Flux does after a bootstrap, and perhaps with patches for its children.
                    self.roots[candidate] = node
                else:
                    continue
                outdated.add(root)
                break
        return bool(outdated)

    def _deployers(self, node: Node) -> set[tuple[str, str]]:
        """The kind and name of each deployer in a node's output."""
        identities = (identity(each.deployer.value) for each in self._askings.get(node, ()))
        return {(kind, name) for _, kind, _, name in identities}

    def _settle(self) -> None:
        for _ in range(_MAX_ROUNDS):
            before = self.nodes
            self._walk(NodeLookups(before))
            unbuilt = [node for node in self.nodes if node.pieces is None]
            if not unbuilt and before == self.nodes:
                return
            buildable = [node for node in unbuilt if node.point.buildable]
            outputs = dict(zip(buildable, self._builds.run(node.point.build for node in buildable), strict=True))
            for node in unbuilt:
                node.take(outputs.get(node))
        help = "look for a deployer whose output changes the variables or values that it reads"
        raise InputError(Problem("what the deployers ask for never settles", help, self._survey.repository.root))

    def _walk(self, lookups: NodeLookups) -> None:
        self.edges, self.refusals, self.excluded = [], [], []
        reached: dict[Node, None] = {}
        for candidate, root in self.roots.items():
            root.parent, root.origin = None, candidate.anchor
            reached[root] = None
        queue, roots = deque(reached), len(reached)
        while queue:
            for asking in self._askings_of(queue.popleft(), lookups):
                for point in self._accepted(asking, lookups):
                    child = self.node_of(point, asking.node.entry)
                    self.edges.append((asking, point, child))
                    if child not in reached:
                        child.parent, child.origin = asking.node, asking.node.origin
                        reached[child] = None
                        queue.append(child)
                        check_size(len(reached) - roots, asking.deployer)
                    elif error := check_loop(asking.node, child, asking.deployer):
                        self.refusals.append((asking, error))
        self.nodes = [*reached]

    def _askings_of(self, node: Node, lookups: NodeLookups) -> list[Asking]:
        if node.pieces is None:
            return []
        if node not in self._askings:
            self._askings[node] = [
                Asking(node, deployer, follow, self._builds, lookups)
                for kind, follow in self._followers.items()
                for deployer in node.of_kind(*kind)
            ]
        return self._askings[node]

    def _accepted(self, asking: Asking, lookups: NodeLookups) -> list[EntryPoint]:
        if self._survey.repository.is_excluded(asking.deployer.file):
            return []
        accepted = []
        for result in asking.results(lookups):
            if isinstance(result, InputError):
                self.refusals.append((asking, result))
            elif (place := package_of(result.build)) and self._survey.is_package_excluded(place):
                self.excluded.append((asking, result))
            elif error := check_descent(asking.node, result, asking.deployer):
                self.refusals.append((asking, error))
            else:
                accepted.append(result)
        return accepted
