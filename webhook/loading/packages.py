"""Policies that are kept in a package: a chart or a kustomization, whose files mean something else until rendered."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from typing import Final

from msgspec import Struct, structs

from webhook.base.errors import InputError, Problem
from webhook.documents import SUFFIXES, Document
from webhook.documents.files import CHART, KUSTOMIZATIONS
from webhook.manifests.repository.files.reading import text_or_empty
from webhook.manifests.repository.files.tree import Repository, is_within
from webhook.manifests.repository.model import Build, ChartBuild, KustomizeBuild, RenderOptions
from webhook.manifests.repository.packages.kustomization import read_kustomization
from webhook.manifests.repository.render import render, sources_of

_MENTIONS_POLICIES: Final = re.compile(r"""admit\.dev|kyverno|kind["']?\s*:\s*["']?(?:Cluster)?Policy""").search
_HAS_REMOTE_PARTS: Final = re.compile(r"://|git@|github\.com|helmCharts").search
_ONLY_A_LIST: Final = frozenset({"apiVersion", "kind", "metadata", "resources"})


class Package(Struct, eq=False):
    #: Its Chart.yaml or kustomization file, or a packaged chart.
    file: str
    build: Build
    repository: Repository
    #: The real paths of the files that the build reads.
    sources: set[str]

    @property
    def folder(self) -> str:
        return os.path.dirname(self.file) or "."

    @property
    def is_chart(self) -> bool:
        return isinstance(self.build, ChartBuild)

    def may_have_policies(self) -> bool:
        """Whether its files mention policies, or it was asked for by name and takes in what cannot be searched."""
        is_named = os.path.realpath(self.folder) in map(_real_folder, self.repository.named)
        if is_named and not self.is_chart and _HAS_REMOTE_PARTS(text_or_empty(self.file)):
            return True
        return any(file.endswith(".tgz") or _MENTIONS_POLICIES(text_or_empty(file)) for file in self.sources)

    def changes_nothing(self) -> bool:
        """Whether it is a kustomization that only lists files of its own folder."""
        if self.is_chart or not self.repository.contains(self.file):
            return False
        kustomization = read_kustomization(self.folder)
        targets = [reference.target for reference in kustomization.references]
        plain = (
            os.path.isfile(each) and each.endswith(SUFFIXES) and is_within(each, kustomization.folder)
            for each in targets
        )
        return kustomization.value.keys() <= _ONLY_A_LIST and all(plain)

    def replaced(self) -> set[str]:
        """Those of `sources` that count only through the output."""
        if self.is_chart:
            return self.templates()
        return set() if self.changes_nothing() else self.sources - self.packed()

    def render(self, options: RenderOptions) -> list[Document]:
        """The output, in documents that point at their source lines. Raises `InputError`."""
        build = self.build
        if isinstance(build, ChartBuild):
            build = structs.replace(build, api_versions=options.api_versions, kube_version=options.kube_version)
        try:
            output = render(build, self.repository, options)
        except InputError as error:
            why = "its policies load only as rendered: mend that, or render it elsewhere and pass the output"
            raise InputError(*error.problems, Problem(f"cannot load the policies in {self.folder}", why)) from None
        return [output.trace(chunk, document) for chunk in output.chunks for document in chunk.documents()]

    def templates(self) -> set[str]:
        """The real paths of the sources that cannot be read as they are, because they hold a chart's templates."""
        folders = [f"{os.path.dirname(file)}/templates" for file in self.sources if os.path.basename(file) == CHART]
        return {
            file for file in self.sources if file.endswith(".tgz") or any(is_within(file, each) for each in folders)
        }

    def packed(self) -> set[str]:
        """The real paths of the files that a generator puts into a ConfigMap or a Secret as they are."""
        found = set()
        for file in self.sources:
            if os.path.basename(file) in KUSTOMIZATIONS:
                with contextlib.suppress(InputError):  # The build reports it.
                    references = read_kustomization(os.path.dirname(file)).references
                    found |= {os.path.realpath(each.target) for each in references if each.key and each.target}
        return found


def find_packages(files: Iterable[str], named: Collection[str]) -> list[Package]:
    """Of the packages that these Chart.yaml and kustomization files make, those that no other includes."""
    repositories = Repository.all_around([*named])
    by_folder: dict[str, Package] = {}
    # A kustomization beside a Chart.yaml comes later, and wins.
    for file in sorted(files, key=lambda file: os.path.basename(file) != CHART):
        folder = file if file.endswith(".tgz") else os.path.dirname(file) or "."
        repository = next((each for each in repositories if is_within(file, each.root)), repositories[0])
        build = KustomizeBuild(folder=folder) if os.path.basename(file) in KUSTOMIZATIONS else ChartBuild(chart=folder)
        sources = {os.path.realpath(each) for each in (file, *sources_of(build, repository)) if os.path.isfile(each)}
        by_folder[os.path.realpath(folder)] = Package(file, build, repository, sources)
    # What includes another has more sources. Of a cycle, one is kept, so that its build tells of it.
    outermost: list[Package] = []
    included: set[str] = set()
    for package in sorted(by_folder.values(), key=lambda package: -len(package.sources)):
        if os.path.realpath(package.file) not in included:
            outermost.append(package)
            included |= package.sources
    return sorted(outermost, key=lambda package: package.file)


def _real_folder(path: str) -> str:
    return os.path.realpath(path if os.path.isdir(path) else os.path.dirname(path))
