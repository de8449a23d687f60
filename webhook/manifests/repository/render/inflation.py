"""A kustomization's `helmCharts`, as the builds that `kustomize build --enable-helm` would make of them."""

import os
from collections.abc import Iterator
from typing import Any, Final

from msgspec import Struct

from webhook.base.data import JSON, Object, Path, dig
from webhook.base.errors import InputError
from webhook.manifests.repository.files.reading import mistake, parse_unquoted
from webhook.manifests.repository.model import ChartBuild, NotRenderedError, RemoteChart, Values
from webhook.manifests.repository.packages.chart import values_of
from webhook.manifests.repository.packages.kustomization import Kustomization, Reference

#: The fields of the older `helmChartInflationGenerator`, by their names in `helmCharts`.
_OLD_NAMES: Final = {
    "chartName": "name",
    "chartVersion": "version",
    "chartRepoUrl": "repo",
    "values": "valuesFile",
    "valuesLocal": "valuesInline",
    "releaseNamespace": "namespace",
}


class _Fields(Struct, rename="camel"):
    name: str
    version: str = ""
    repo: str = ""
    chart_home: str = ""
    release_name: str = ""
    name_template: str = ""
    namespace: str = ""
    values_file: str = ""
    additional_values_files: list[str] = []
    values_inline: dict[str, Any] = {}
    values_merge: str = "override"
    skip_hooks: bool = False
    skip_tests: bool = False
    api_versions: list[str] = []
    kube_version: str = ""


class Inflation:
    """One chart that a kustomization, or a generator's configuration, asks for at `path`."""

    def __init__(self, owner: Kustomization, path: Path) -> None:
        self._owner, self._path, self.place = owner, path, owner.place(*path)
        written = dig(owner.value, path)
        if type(written) is not dict:
            raise mistake(self.place, "a chart must be a map")
        value = {_OLD_NAMES.get(key, key): each for key, each in written.items() if each not in (None, "")}
        self._with_crds = value.get("includeCRDs") is True
        known = {key: each for key, each in value.items() if key in _Fields.__struct_encode_fields__}
        try:
            self._fields = self.place.convert(known, _Fields)
        except InputError as error:
            raise mistake(self.place, error.problems[0].message, error.problems[0].help) from None

    @property
    def folder(self) -> str:
        """Where kustomize looks for the chart before it pulls it."""
        fields = self._fields
        home = fields.chart_home or dig(self._owner.value, ("helmGlobals", "chartHome")) or "charts"
        pulled = f"{fields.name}-{fields.version}" if fields.repo and fields.version else ""
        return os.path.normpath(os.path.join(self._owner.folder, str(home), pulled, fields.name))

    @property
    def values_files(self) -> list[Reference]:
        fields = self._fields
        named: list[tuple[Path, str]] = [(("valuesFile",), fields.values_file)]
        named += [(("additionalValuesFiles", n), text) for n, text in enumerate(fields.additional_values_files)]
        return [self._owner.reference((*self._path, *path), text) for path, text in named if text]

    def build(self, contents: list[bytes], namespace: str) -> ChartBuild:
        """`contents` are those of `values_files`, and `namespace` is for a chart that names none."""
        fields = self._fields
        if "{{" in fields.name_template and not fields.release_name:
            raise mistake(self.place, "a nameTemplate is not evaluated", "give a releaseName", NotRenderedError)
        is_remote = fields.repo and not os.path.isdir(self.folder)
        return ChartBuild(
            chart=RemoteChart(fields.repo, fields.name, fields.version) if is_remote else self.folder,
            release=fields.release_name or fields.name_template or "release-name",
            namespace=fields.namespace or namespace,
            values=self._layers([_values(*each) for each in zip(self.values_files, contents, strict=True)]),
            api_versions=fields.api_versions,
            kube_version=fields.kube_version,
            with_crds=self._with_crds,
            with_hooks=not fields.skip_hooks,
            with_tests=not fields.skip_tests,
            written=self.place,
        )

    def _layers(self, files: list[Values]) -> list[Values]:
        fields = self._fields
        if not fields.values_inline:
            return files
        inline = Values(fields.values_inline, self._owner.place(*self._path, "valuesInline"))
        first, rest = (files[:1], files[1:]) if fields.values_file else ([], files)
        if fields.values_merge == "replace":
            return [inline, *rest]
        if fields.values_merge == "merge":
            return [inline, *(first or [Values("values.yaml", self.place, "--values")]), *rest]
        if fields.values_merge != "override":
            raise mistake(self.place.at("valuesMerge"), "valuesMerge must be merge, override or replace")
        # A null only takes the key out of what helm is given, so the chart's default comes back.
        first = [Values(_without(each.value, inline.value), each.written) for each in first]
        return [*first, Values(_without(inline.value, inline.value), inline.written), *rest]


def inflations(kustomization: Kustomization) -> Iterator[Inflation]:
    for field in ("helmCharts", "helmChartInflationGenerator"):
        items = kustomization.value.get(field) or []
        if type(items) is not list:
            raise mistake(kustomization.place(field), f"{field} must be a list")
        for index in range(len(items)):
            yield Inflation(kustomization, (field, index))


def _values(reference: Reference, data: bytes) -> Values:
    documents = parse_unquoted(data, reference.target or reference.place.document.file)
    if not documents:
        return Values({}, reference.place)
    return values_of(documents[0], None if reference.target else reference.place)


def _without(values: JSON, nulls: JSON) -> Object:
    """A map without the keys that are null in another."""
    return {
        key: _without(each, nulls[key]) if type(each) is dict and type(nulls.get(key)) is dict else each
        for key, each in values.items()
        if nulls.get(key, True) is not None
    }
