"""What stopped the builds and the deployers of a graph, as the problems of a check."""

import os
import re
import shlex
from collections.abc import Iterator

from msgspec import structs

from webhook.base.errors import InputError, Problem
from webhook.documents.files import CHART
from webhook.manifests.repository.graph.reach import Reach
from webhook.manifests.repository.graph.survey import Survey
from webhook.manifests.repository.graph.walk import Graph
from webhook.manifests.repository.model import ChartBuild, EntryPoint, NotRenderedError, package_of
from webhook.manifests.repository.packages.kustomization import kustomization_file


def add_errors(survey: Survey, graph: Graph, reach: Reach) -> None:
    """Adds the graph's errors to the inputs. One that stops several entry points is told once, with their names."""
    stopped: dict[tuple[Problem, bool], list[str]] = {}
    for error, name, path in _errors(graph, reach):
        way_out = ""
        if isinstance(error, NotRenderedError):
            way_out = f", or leave it out with --exclude {_pattern_for(error.path or path, survey.repository.root)}"
        for problem in error.problems:
            names = stopped.setdefault((structs.replace(problem, help=problem.help + way_out), bool(way_out)), [])
            names += [name] if name else []
    for (problem, is_unseen), names in stopped.items():
        if names and not _goes_without_saying(names, problem):
            problem = structs.replace(problem, message=f"{problem.message} (for {', '.join(dict.fromkeys(names))})")
        (survey.inputs.not_rendered if is_unseen else survey.inputs.problems).append(problem)


def _goes_without_saying(names: list[str], problem: Problem) -> bool:
    """Whether a problem stops one entry point, which a reader can already tell from it."""
    folder = os.path.dirname(problem.file) or "."
    return len(names) == 1 and (names[0] == folder or problem.message.startswith(f"{names[0]} "))


def _errors(graph: Graph, reach: Reach) -> Iterator[tuple[InputError, str, str]]:
    """Each error, the name of the entry point that it stops if there is one, and the path that leads to it."""
    for node in filter(reach.includes, graph.nodes):
        point = node.point
        file = point.deployer.file if point.deployer else ""
        for error in map(_with_values_help, node.errors) if _is_bare_chart(point) else node.errors:
            yield error, node.entry.name, file if error.problems == [*point.unseen] else package_of(point.build) or file
    for asking, error in graph.refusals:
        # A deployer that cannot be followed has no sources, and its path may be what was deleted.
        if reach.includes_deployer(asking) or reach.may_have_caused(error):
            yield error, "", asking.deployer.file


def _is_bare_chart(point: EntryPoint) -> bool:
    return isinstance(point.build, ChartBuild) and point.deployer is None


def _with_values_help(error: InputError) -> InputError:
    """A chart that is kept for others to install often cannot be rendered with only its own values."""
    if isinstance(error, NotRenderedError):
        return error
    help = "if the chart needs values, give them with --values or --set, or leave it out with --exclude"
    return InputError(*(structs.replace(each, help=each.help or help) for each in error.problems))


def _pattern_for(path: str, root: str) -> str:
    """An argument for `--exclude` that matches just one path, from any working folder."""
    relative = os.path.relpath(path or root, root)
    if relative == ".":  # No pattern matches the root itself.
        relative = os.path.basename(kustomization_file(root) or (CHART if os.path.exists(f"{root}/{CHART}") else "*"))
    else:
        relative = re.sub(r"[\\*?\[]|^[!#]", r"\\\g<0>", relative)
    # Without a slash, it would match that name in every folder.
    return shlex.quote(relative if "/" in relative else f"/{relative}")
