"""Which entry points a set of changed files reaches."""

import os
from collections.abc import Iterable
from typing import Final

from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.tree import folders_up_from
from webhook.manifests.repository.graph.following import Asking
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.graph.walk import Graph
from webhook.manifests.repository.model import Build, ChartBuild, FilesBuild, NotRenderedError, values_files

#: A kustomization's `replacements` copy from these into other objects.
_SHARED_KINDS: Final = ("ConfigMap", "Secret")


class Reach:
    """What the changed files of a survey reach. Where the whole repository is checked, that is everything."""

    def __init__(self, survey: Survey) -> None:
        self._real, self._changed = survey.real, survey.changed
        deleted = [path for path in survey.changed or () if not os.path.lexists(path)]
        self._lost_a_file = {folder for path in deleted for folder in folders_up_from(path)}
        #: The nodes whose deployer may ask for something else than before.
        self._redefined: set[Node] = set()
        self._with_new_settings: dict[Node, bool] = {}

    def spread(self, graph: Graph) -> None:
        """Carries the changes from deployers, and from what they look up, to their entry points."""
        if self._changed is None:
            return
        # The entry points of one deployer may share one long list.
        reads = {id(point.reads): point.reads for _, point, _ in graph.edges}
        hits = {key for key, paths in reads.items() if self._any_changed(paths)}
        self._redefined = {child for _, point, child in graph.edges if id(point.reads) in hits}
        edges = [(asking, child) for asking, _, child in graph.edges if child is not asking.node]
        while more := {child for by, child in edges if child not in self._redefined and self.includes_deployer(by)}:
            self._redefined |= more

    def includes_sources(self, build: Build, sources: frozenset[str]) -> bool:
        if self._changed is None or not sources.isdisjoint(self._changed):
            return True
        return self._any_changed(values_files(build)) or self._lost_part(build, sources)

    def includes(self, node: Node) -> bool:
        return node in self._redefined or self.includes_sources(node.point.build, node.entry.sources)

    def includes_deployer(self, asking: Asking) -> bool:
        objects = [(asking.node, asking.deployer), *((each.node, each.manifest) for each in asking.consulted)]
        return self._changed is None or any(self._includes_object(node, manifest) for node, manifest in objects)

    def may_have_caused(self, error: InputError) -> bool:
        """Whether a deletion may be why a deployer cannot be followed."""
        if not isinstance(error, NotRenderedError):
            return bool(self._lost_a_file)
        end = os.path.normpath(f"/{error.missing.lstrip('/')}")
        return bool(error.missing) and any(path.endswith(end) for path in self._lost_a_file)

    def _includes_object(self, node: Node, manifest: Manifest) -> bool:
        if self._any_changed([manifest.file]) or node in self._redefined:
            return True
        if node not in self._with_new_settings:
            self._with_new_settings[node] = not node.is_loose and self._has_new_settings(node)
        return self._with_new_settings[node]

    def _has_new_settings(self, node: Node) -> bool:
        """Whether a change can affect any object of a node, as a patch can, and not just those in the changed file."""
        build, sources = node.point.build, node.entry.sources
        if isinstance(build, FilesBuild) or not self.includes_sources(build, sources):
            return False
        if isinstance(build, ChartBuild):
            return True
        plain = {self._real[piece.chunk.file] for piece in node.pieces or ()}
        plain -= {self._real[each.file] for kind in _SHARED_KINDS for each in node.of_kind("", kind)}
        return not (sources - plain).isdisjoint(self._changed or ())

    def _lost_part(self, build: Build, sources: frozenset[str]) -> bool:
        """Whether a file was deleted from a folder that the build reads. Nothing tells whether the build read it."""
        if isinstance(build, FilesBuild):
            return False
        return not self._lost_a_file.isdisjoint(sources)

    def _any_changed(self, paths: Iterable[str]) -> bool:
        return self._changed is None or any(self._real[path] in self._changed for path in paths)
