"""What a build reads, found without running anything, and going on past mistakes and remote parts."""

import os
from contextlib import suppress

from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.documents.files import CHART
from webhook.manifests.repository.files.real_paths import without_links
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import Build, ChartBuild, FilesBuild
from webhook.manifests.repository.packages.chart import read_chart
from webhook.manifests.repository.packages.chart_files import chart_files
from webhook.manifests.repository.packages.fields import BASES, PLUGINS
from webhook.manifests.repository.packages.kustomization import Kustomization, listing, readable_kustomization
from webhook.manifests.repository.render import plugins
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.inflation import Inflation, inflations


def sources_of(build: Build, repository: Repository) -> set[str]:
    """The files, and the folders of kustomizations and charts. A missing file counts, and so does a link's target."""
    walk = _Walk(Bounds(repository.contains, real=repository.real))
    if isinstance(build, FilesBuild):
        for file in build.files:
            walk.add(file)
    elif isinstance(build, ChartBuild):
        if isinstance(build.chart, str):
            walk.chart(build.chart)
        for layer in build.values:
            if layer.option == "--set-file":
                walk.add(str(layer.value).partition("=")[2])
    else:
        top = walk.read(build.folder) if build.resources is None else listing(build.folder, build.resources)
        with suppress(InputError):
            walk.follow(top and top.with_edits(build.edits))
    return walk.found


class _Walk:
    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self.found: set[str] = set()
        self._entered: set[tuple[str, str | None]] = set()

    def add(self, path: str) -> bool:
        """Notes a path, and tells whether it may be read."""
        if inside := bool(path) and self._bounds.contains(path):
            self.found |= {os.path.normpath(path), without_links(path, self._bounds.real)}
        return inside

    def read(self, folder: str) -> Kustomization | None:
        return readable_kustomization(folder, self.add) if self.add(folder) else None

    def follow(self, top: Kustomization | None) -> None:
        # Each kustomization comes with the one whose plugins it configures, if that is what it is for.
        pending: list[tuple[Kustomization | None, Kustomization | None]] = [(top, None)]
        while pending:
            kustomization, configured = pending.pop()
            if kustomization is None:
                continue
            for reference in kustomization.references:
                field, target = reference.path[0], reference.target
                owner = kustomization if field in PLUGINS else configured
                if not self.add(target) or field not in (*BASES, *PLUGINS):
                    continue
                if os.path.isdir(target):
                    if self._is_new(target, owner.folder if owner else None):
                        pending.append((self.read(target), owner))
                elif owner:
                    with suppress(InputError):
                        self._configurations(self._bounds.read(target), owner)
            for _, text in plugins.inline_configurations(kustomization):
                with suppress(InputError):
                    self._configurations(text, kustomization)
            with suppress(InputError):
                for inflation in inflations(kustomization):
                    self._inflation(inflation)

    def chart(self, path: str) -> None:
        pending = [path]
        while pending:
            if not (self.add(folder := pending.pop()) and os.path.isdir(folder) and self._is_new(folder, "")):
                continue
            folder = without_links(folder)
            with suppress(InputError):
                names = chart_files(folder, self._bounds.contains)
                outside = [name for name in names if not self._add_from_chart(folder, name)]
                if all("/" in name for name in outside):
                    chart = read_chart(folder)
                    pending += filter(None, map(chart.folder_of, chart.dependencies))

    def _add_from_chart(self, folder: str, name: str) -> bool:
        if name.startswith("charts/") and os.path.basename(name) == CHART:
            self.add(os.path.join(folder, os.path.dirname(name)))
        return self.add(os.path.join(folder, name))

    def _configurations(self, data: bytes | str, owner: Kustomization) -> None:
        for configuration in plugins.read_configurations(data, owner.file, owner):
            for reference in plugins.files_of(configuration):
                self.add(reference.target)
            if dig(configuration.value, ("kind",)) == plugins.INFLATOR:
                self._inflation(Inflation(configuration, ()))

    def _inflation(self, inflation: Inflation) -> None:
        self.chart(inflation.folder)
        for reference in inflation.values_files:
            self.add(reference.target)

    def _is_new(self, folder: str, purpose: str | None) -> bool:
        key = (self._bounds.real[folder], purpose)
        is_new = key not in self._entered
        self._entered.add(key)
        return is_new
