"""The copy of a chart that helm is given: with its dependencies, and with nothing that points outside."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Set
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from webhook.base.data import JSON
from webhook.base.errors import InputError, Problem
from webhook.documents import decode
from webhook.documents.files import CHART
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.files.real_paths import without_links
from webhook.manifests.repository.model import RemoteChart
from webhook.manifests.repository.packages.chart import Chart, Dependency, parse_chart
from webhook.manifests.repository.packages.chart_files import MAX_CHART_BYTES, TOO_LARGE, chart_files, pack, unpack
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.fetch import Unrendered, fetch_chart
from webhook.manifests.repository.render.workspace import Workspace

_MAX_DEPTH: Final = 20
_MAX_CHARTS: Final = 1000
_ACTIONS: Final = re.compile(r"\{\{([^{}]*)\}\}").findall
_BRANCHES: Final = frozenset({"if", "with", "range", "ternary"})
_COMPARES: Final = re.compile(
    r"(?<![\w.$])(?:eq|ne|lt|le|gt|ge|has|contains|hasPrefix|hasSuffix|(?:mustR|r)egexMatch|semverCompare)\b"
).search
_VARIABLE: Final = re.compile(r"-?\s*(\$\w+)\s*:?=").match
_SUBCHART = re.compile(rf"(charts/[^/_.][^/]*)(?:/{CHART}|(?<=\.tgz))").fullmatch
_STANDARD_SCHEMA = re.compile(r"https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?").fullmatch


class ChartCopy(Struct):
    chart: Chart
    files: dict[str, bytes]
    #: Whether `chart.path` is a folder in the repository. If not, it stands for all of the chart's files.
    is_folder: bool
    #: By name and by alias.
    subcharts: dict[str, "ChartCopy"] = {}

    def source_of(self, name: str) -> str:
        """The file in the repository for a path in the chart, as helm spells it."""
        first, subchart, rest = [*name.split("/", 2), "", ""][:3]
        if first == "charts" and subchart in self.subcharts:
            return self.subcharts[subchart].source_of(rest)
        return os.path.normpath(os.path.join(self.chart.path, name)) if self.is_folder else self.chart.path

    def branches_on(self, keys: Set[str]) -> bool:
        """Whether a template of the chart, or of a subchart, has a condition or a loop that names one of the keys."""
        for name, data in self.files.items():
            for action in _ACTIONS(decode(data)) if name.endswith((".yaml", ".yml", ".tpl")) else ():
                words = set(re.findall(r"\w[\w-]*", action))
                if words & _BRANCHES and words & keys:
                    return True
        # One with aliases is there several times.
        return any(each.branches_on(keys) for each in {id(each): each for each in self.subcharts.values()}.values())

    def comparisons(self, keys: Set[str]) -> Iterator[tuple[str, str]]:
        """The file and key for each action that compares a value with one of the keys, or a variable set from it."""
        for name, data in self.files.items():
            names = {f".{key}": key for key in keys}
            for action in _ACTIONS(decode(data)) if name.endswith((".yaml", ".yml", ".tpl")) else ():
                for key in [names[word] for word in re.findall(r"[.$]\w++(?!\.)", action) if word in names]:
                    if _COMPARES(action):
                        yield self.source_of(name), key
                    elif variable := _VARIABLE(action):
                        names[variable[1]] = key
        for each in {id(each): each for each in self.subcharts.values()}.values():
            yield from each.comparisons(keys)

    def add_to(self, workspace: Workspace) -> str:
        """Puts its files into a new folder of the workspace, and gives that folder."""
        folder = os.path.join(workspace.folder, workspace.name_for(self.chart.path))
        workspace.unwritten |= {os.path.join(folder, name): data for name, data in self.files.items()}
        return folder


class ChartCopier:
    """Copies one chart and all below it, within one budget."""

    def __init__(self, workspace: Workspace, bounds: Bounds) -> None:
        self._workspace, self._bounds = workspace, bounds
        self._bytes = self._charts = 0

    def copy(self, chart: str | RemoteChart, place: Place | None, above: tuple[str, ...] = ()) -> ChartCopy:
        """A chart that is asked for at `place`, by the charts `above`, with the dependencies that it lacks."""
        if isinstance(chart, RemoteChart):
            package = fetch_chart(chart, place, self._workspace.options)
            return self._unpacked(package, place.document.file if place else chart.name, len(above))
        self._bounds.check(chart, place)
        if not os.path.isdir(chart):
            return self._unpacked(self._bounds.read(chart), chart, len(above))
        folder = without_links(chart)
        if place and os.path.realpath(folder) in above:
            raise mistake(place, f"{folder} depends on itself")
        files = {}
        for name in chart_files(folder, self._bounds.contains):
            file = os.path.normpath(os.path.join(folder, name))
            try:
                files[name] = self._bounds.read(file)
            except InputError as error:
                help = "if it is no part of the chart, list it in .helmignore"
                raise InputError(replace(error.problems[0], help=help)) from None
            self._spend(len(files[name]), folder)
        copy = self._confined(files, folder, True, len(above))
        unrendered, vendored = Unrendered(), set(copy.subcharts)
        for dependency in copy.chart.dependencies:
            if dependency.name not in vendored:
                with unrendered.noted():
                    self._add(copy, dependency, (*above, os.path.realpath(folder)))
        unrendered.raise_any()
        return copy

    def _add(self, copy: ChartCopy, dependency: Dependency, above: tuple[str, ...]) -> None:
        if not dependency.repository:
            raise mistake(dependency.place, f"the dependency {dependency.name} is not in charts/ and has no repository")
        folder = copy.chart.folder_of(dependency)
        remote = RemoteChart(dependency.repository, dependency.name, dependency.version)
        subchart = self.copy(folder or remote, dependency.place, above)
        # As a package, the subchart is spared the .helmignore of its parent.
        copy.files[f"charts/dependency-{len(copy.files)}.tgz"] = pack(subchart.files)
        copy.subcharts[dependency.alias or dependency.name] = subchart

    def _unpacked(self, package: bytes, file: str, depth: int) -> ChartCopy:
        files = unpack(package, file)
        files.pop(".helmignore", None)  # It was applied when the package was made.
        self._spend(sum(map(len, files.values())), file)
        return self._confined(files, file, False, depth)

    def _confined(self, files: dict[str, bytes], path: str, is_folder: bool, depth: int) -> ChartCopy:
        """The chart without schemas that refer to files or URLs, which helm would load. They change no output."""
        self._charts += 1
        if depth > _MAX_DEPTH or self._charts > _MAX_CHARTS:
            raise InputError(Problem(f"a chart may have {_MAX_CHARTS:,} subcharts, {_MAX_DEPTH} deep", "", path))
        if odd := next((name for name in files if "\\" in name), None):
            # In a package, helm would take it for a separator.
            raise InputError(Problem(f'the name "{odd}" has a backslash', "rename it, or list it in .helmignore", path))
        for name in [name for name in files if posixpath.basename(name) == "values.schema.json"]:
            if not _stands_alone(files[name]):
                del files[name]
        copy = ChartCopy(parse_chart(path, files), files, is_folder)
        for name, where in [(match[0], match[1]) for match in map(_SUBCHART, files) if match]:
            source = copy.source_of(where + "/") if is_folder else path
            if name == where:
                subchart = self._unpacked(files[name], source, depth + 1)
                files[name] = pack(subchart.files)
            else:
                inside = {n.removeprefix(where + "/"): data for n, data in files.items() if n.startswith(where + "/")}
                subchart = self._confined(inside, source, is_folder, depth + 1)
                files.update({f"{where}/{n}": data for n, data in inside.items()})
            aliases = [each.alias for each in copy.chart.dependencies if each.name == subchart.chart.name]
            copy.subcharts |= dict.fromkeys(filter(None, [subchart.chart.name, *aliases]), subchart)
        return copy

    def _spend(self, size: int, file: str) -> None:
        self._bytes += size
        if self._bytes > MAX_CHART_BYTES:
            raise InputError(Problem(TOO_LARGE, "list what is no part of it in .helmignore", file))


def _stands_alone(schema: bytes) -> bool:
    outside = []

    def note(members: list[tuple[str, JSON]]) -> None:
        for key, value in members:
            if type(value) is str and key in ("$ref", "$dynamicRef", "$recursiveRef", "$schema"):
                outside.append(not (_STANDARD_SCHEMA(value) if key == "$schema" else value.startswith("#")))

    try:
        json.loads(decode(schema), object_pairs_hook=note)
    except (ValueError, RecursionError):
        return False
    return not any(outside)
