"""From the graph of a repository to the inputs of a check: what is judged, and what is named as left out."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final

from webhook.base.errors import InputError
from webhook.documents import decode, read_bytes
from webhook.manifests.kind_index import identity
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import Piece, claims_an_object, name_to_print
from webhook.manifests.repository.graph.builds import Builds
from webhook.manifests.repository.graph.candidates import Candidate, Candidates, Turn
from webhook.manifests.repository.graph.errors import add_errors
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.graph.reach import Reach
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.graph.walk import Graph, paths_in
from webhook.manifests.repository.model import FilesBuild, Renderer, RenderOptions, values_files

#: Kinds that bear on the verdicts of other entry points, even for a policy that looks nothing up by name.
_AMBIENT_KIND: Final = re.compile(r"""kind["']?\s*:\s*["']?(?:Namespace|LimitRange|\w+Class)\b""").search


def add_deployed(
    survey: Survey, options: RenderOptions, follow: bool, renderer: Renderer | None, progress: Callable[[str], None]
) -> None:
    """Adds to the survey's inputs what its repository deploys. Raises `InputError` for a graph that is too large."""
    builds = Builds(survey, options, renderer, progress)
    candidates, reach = Candidates(survey, builds, follow), Reach(survey)

    def is_needed(candidate: Candidate) -> bool:
        build = candidate.point.build
        if candidate.turn != Turn.REST or isinstance(build, FilesBuild):
            return True
        return reach.includes_sources(build, builds.sources(build)) or candidates.mention(build, _AMBIENT_KIND)

    needed = [*filter(is_needed, candidates.found)]
    graph = Graph(survey, builds, follow)
    graph.grow(needed)
    # A deployer that only a build gives can show that an address was mistaken. The builds are kept.
    while (graph.edges or graph.refusals or graph.excluded) and survey.repository.identity.reconsider():
        graph = Graph(survey, builds, follow)
        graph.grow(needed)
    reach.spread(graph)
    _name_entries(graph)
    survey.inputs.entries |= {node.entry.name for node in graph.nodes}
    _add_pieces(survey, graph, reach)
    add_errors(survey, graph, reach)
    survey.inputs.excluded += [point.name for asking, point in graph.excluded if reach.includes_deployer(asking)]
    _add_left_out(survey, graph, builds, candidates)


def _name_entries(graph: Graph) -> None:
    """Adds to a deployer's name what tells it from its namesakes: its cluster, else its file, else a number."""
    deployed = [node for node in graph.nodes if node.point.deployer]
    for node in deployed:
        if node.entry.cluster:
            node.entry.name += f" in {name_to_print(node.entry.cluster)}"
    named = [node for node in graph.nodes if not node.is_loose]
    counts = Counter(node.entry.name for node in named)
    # Namesakes may come from one base, so they are named after their parents, which come first.
    for node in deployed:
        if counts[node.entry.name] > 1 and node.point.deployer:
            node.entry.name += f" from {(node.parent and node.parent.entry.name) or node.point.deployer.file}"
    counts.clear()
    for node in named:
        counts[name := node.entry.name] += 1
        node.entry.name += f" ({counts[name]})" if counts[name] > 1 else ""


def _add_pieces(survey: Survey, graph: Graph, reach: Reach) -> None:
    inputs, is_excluded = survey.inputs, survey.repository.is_excluded
    settings = _settings_files(survey, graph)
    for node in sorted(graph.nodes, key=lambda node: node.origin.split(os.sep)):
        build = node.point.build
        if node.is_loose and isinstance(build, FilesBuild):
            # Values may well have a `kind`, and are no broken object for that.
            if node.origin not in settings or any("apiVersion" in piece.chunk.text for piece in node.pieces or ()):
                survey.add_loose(build.files[0])
            continue
        is_reached = reach.includes(node)
        for piece in _not_overridden(node, graph):
            file = piece.chunk.file
            if not is_reached:
                inputs.unjudged.append(piece)
            elif is_excluded(file):
                inputs.unjudged.append(piece)
                survey.exclude(file)
            else:
                inputs.pieces.append(piece)
                if isinstance(build, FilesBuild):
                    inputs.optional.add(file)


def _settings_files(survey: Survey, graph: Graph) -> set[str]:
    """The real paths of the files that give values to charts, or parameters to deployers."""
    paths = paths_in(each for point in graph.points for each in (point.reads, values_files(point.build)))
    return {survey.real[path] for path in paths - survey.named}


def _not_overridden(node: Node, graph: Graph) -> list[Piece]:
    def identities(piece: Piece) -> Iterator[tuple[str, ...]]:
        return (identity(each.named, piece.entry.namespace) for each in piece.read() if isinstance(each, Manifest))

    later = [graph.node_of(point, node.entry) for point in node.point.overridden_by]
    taken = {each for other in later for piece in other.pieces or () for each in identities(piece)}
    if not taken:
        return node.pieces or []
    return [piece for piece in node.pieces or () if not ((own := set(identities(piece))) and own <= taken)]


def _add_left_out(survey: Survey, graph: Graph, builds: Builds, candidates: Candidates) -> None:
    """Names the manifests that nothing deploys: those below a kustomization, and those that a deployer omits."""
    read = candidates.of_excluded.union(
        *(node.entry.sources for node in graph.nodes),
        *(builds.sources(point.build) for _, point in graph.excluded),
        (each.anchor for each in graph.roots),
        _settings_files(survey, graph),
    )
    omitted = [each.path for each in candidates.found if each.point.name and each.anchor not in read]
    survey.inputs.not_included += map(name_to_print, filter(survey.has_changed, omitted))
    for file in [*survey.below_kustomizations, *survey.loose]:
        if survey.real[file] not in read and survey.has_changed(file):
            with contextlib.suppress(InputError):  # Nothing needs it.
                if not claims_an_object(decode(read_bytes(file))):
                    survey.inputs.optional.add(name_to_print(file))
                    continue
            survey.inputs.not_included.append(name_to_print(file))
