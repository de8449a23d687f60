"""The places in a repository that are entry points unless a deployer turns out to cover them."""

import os
from collections.abc import Callable, Iterator
from enum import IntEnum

from msgspec import Struct

from webhook.base.errors import InputError
from webhook.documents import read_bytes
from webhook.manifests.pieces import IN_FOLDERS, name_to_print
from webhook.manifests.repository.files.reading import parse_unquoted, text_or_empty
from webhook.manifests.repository.flux import bootstrap
from webhook.manifests.repository.graph.builds import Builds
from webhook.manifests.repository.graph.survey import PACKAGED, Survey, mentions_deployer
from webhook.manifests.repository.model import (
    Build,
    ChartBuild,
    EntryPoint,
    FilesBuild,
    KustomizeBuild,
    RenderOptions,
    Values,
)
from webhook.manifests.repository.packages.chart import read_chart, values_of
from webhook.manifests.repository.packages.kustomization import readable_kustomization


class Turn(IntEnum):
    """The order in which candidates are built. Each is likely to cover some of the later ones, which saves a build."""

    BOOTSTRAP = 0
    FILE_WITH_DEPLOYERS = 1
    PACKAGE_WITH_DEPLOYERS = 2
    REST = 3


class Candidate(Struct, eq=False):
    point: EntryPoint
    #: Its folder or file.
    path: str
    turn: Turn
    #: The real path by which a build that reads it covers it.
    anchor: str
    is_named: bool = False


class Candidates:
    """The candidates of a survey. With `follow`, bootstrap folders are among them."""

    def __init__(self, survey: Survey, builds: Builds, follow: bool) -> None:
        self._survey, self._builds = survey, builds
        self._texts_match: dict[tuple[Callable[[str], object], str], bool] = {}
        self.found: list[Candidate] = []
        #: The real paths of what the excluded candidates read.
        self.of_excluded: set[str] = set()
        #: The real paths of what some kustomization reads.
        self.included: set[str] = set()
        for folder, file in survey.bootstraps.items() if follow else ():
            try:
                point = bootstrap(folder, survey.repository)
            except InputError as error:
                survey.inputs.problems += error.problems
            else:
                self._add(Candidate(point, folder, Turn.BOOTSTRAP, survey.real[file]))
        for path, build in [*self._kustomizations(), *self._charts()]:
            turn = Turn.PACKAGE_WITH_DEPLOYERS if follow and self.mention(build, mentions_deployer) else Turn.REST
            point = EntryPoint(name=name_to_print(path), build=build)
            self._add(Candidate(point, path, turn, survey.real[path], path in survey.named))
        for file in survey.loose:
            if file in survey.named or survey.real[file] not in self.included:
                turn = Turn.FILE_WITH_DEPLOYERS if file in survey.with_deployers else Turn.REST
                point = EntryPoint(name="", build=FilesBuild([file]))
                self.found.append(Candidate(point, file, turn, survey.real[file], file in survey.named))

    def mention(self, build: Build, matches: Callable[[str], object]) -> bool:
        """Whether the text of any manifest or template that a build reads satisfies `matches`."""
        for source in self._builds.sources(build):
            if (matches, source) not in self._texts_match:
                is_text = source.endswith(IN_FOLDERS) and os.path.isfile(source)
                text = text_or_empty(source) if is_text and self._survey.repository.contains(source) else ""
                self._texts_match[matches, source] = bool(matches(text))
            if self._texts_match[matches, source]:
                return True
        return False

    def _add(self, candidate: Candidate) -> None:
        if not self._survey.is_package_excluded(candidate.path):
            self.found.append(candidate)
            return
        sources = self._builds.sources(candidate.point.build)
        self.of_excluded |= sources
        if self._survey.changed is None or not sources.isdisjoint(self._survey.changed):
            self._survey.exclude(candidate.path)

    def _kustomizations(self) -> Iterator[tuple[str, Build]]:
        survey = self._survey
        read = {folder: readable_kustomization(folder, survey.repository.contains) for folder in survey.kustomizations}
        references = (reference for each in read.values() if each for reference in each.references)
        referred = {survey.real[each.target] for each in references if each.target}
        components = {folder for folder, each in read.items() if each and each.is_component}
        tops = [each for each in survey.kustomizations if each in survey.named or survey.real[each] not in referred]
        reached: set[str] = set()
        # What the tops do not reach is included only by a cycle, and its build says so.
        for number, folder in enumerate([*tops, *survey.kustomizations]):
            if number < len(tops) or survey.real[folder] not in reached:
                sources = self._builds.sources(build := KustomizeBuild(folder=folder))
                reached |= sources
                self.included |= sources - {survey.real[folder]}
                if folder not in components:
                    yield folder, build

    def _charts(self) -> Iterator[tuple[str, Build]]:
        survey, options = self._survey, self._builds.options
        values = _given_values(options) if survey.charts else []
        builds: dict[str, Build] = {}
        for path in survey.charts:
            try:
                is_library = read_chart(path).is_library
            except InputError:
                if path.endswith(PACKAGED) and path not in survey.named:
                    continue  # It is some other archive.
                is_library = False
            if is_library:
                survey.inputs.optional.update([name_to_print(path)] if survey.changed is None else [])
            else:
                builds[path] = ChartBuild(chart=path, namespace=options.namespace, values=values)
        needed = self.included.union(
            *(self._builds.sources(each) - {survey.real[path]} for path, each in builds.items())
        )
        for path, build in builds.items():
            if path in survey.named or survey.real[path] not in needed:
                yield path, build


def _given_values(options: RenderOptions) -> list[Values]:
    """The values of `--values` and `--set`. Raises `InputError`."""
    layers = [values_of(document) for file in options.values for document in parse_unquoted(read_bytes(file), file)]
    return [*layers, *map(Values, options.sets)]
