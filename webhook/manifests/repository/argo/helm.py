"""The chart that an Application's source deploys, with its values."""

import os
import re
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.globs import compile_path_glob, fixed_folder, is_glob
from webhook.manifests.repository.argo.source import AppSource
from webhook.manifests.repository.model import ChartBuild, RemoteChart, Values
from webhook.manifests.repository.render.redaction import without_credentials

_LONGEST_RELEASE: Final = 53
_BARE_COMMA: Final = re.compile(r"(?<!\\),")


class _Parameter(Struct, rename="camel"):
    name: str
    value: str = ""
    force_string: bool = False


class _FileParameter(Struct):
    name: str
    path: str


class _Helm(Struct, rename="camel"):
    release_name: str = ""
    namespace: str = ""
    value_files: list[str] = []
    ignore_missing_value_files: bool = False
    values: str = ""
    values_object: Object | None = None
    parameters: list[_Parameter] = []
    file_parameters: list[_FileParameter] = []
    skip_crds: bool = False
    api_versions: list[str] = []
    kube_version: str = ""


def remote_chart(source: AppSource) -> RemoteChart | None:
    """The chart, if the source is a chart repository or registry."""
    url, version = source.address.url, source.address.revision
    if source.address.chart:
        return RemoteChart(url if "://" in url else f"oci://{url}", source.address.chart, version)
    if url.startswith("oci://") and source.field.at("helm").value is not None:
        registry, _, name = url.rstrip("/").rpartition("/")
        return RemoteChart(registry, name, version)
    return None


def chart_build(source: AppSource, chart: str | RemoteChart) -> ChartBuild:
    field, application = source.field.at("helm"), source.application
    helm = field.convert(_Helm)
    folder = chart if isinstance(chart, str) else None
    return ChartBuild(
        chart=chart,
        written=source.field.at("chart" if source.address.chart else "path").place,
        release=helm.release_name or application.name.lower()[:_LONGEST_RELEASE].rstrip("-."),
        namespace=helm.namespace or application.namespace or "default",
        values=[*_maps(source, folder, helm), *_parameters(source, folder, helm)],
        api_versions=helm.api_versions,
        kube_version=helm.kube_version,
        with_crds=not helm.skip_crds,
        with_tests=False,
    )


def _maps(source: AppSource, folder: str | None, helm: _Helm) -> Iterator[Values]:
    field, optional = source.field.at("helm"), helm.ignore_missing_value_files
    for written in field.at("valueFiles").items():
        path = source.with_environment(written.value)
        if folder is None and not (optional or written.value.startswith(("$", "/")) or "://" in path):
            yield Values(path, written.place, "--values")
        else:
            yield from (_values(AppField.read(file)) for file in _value_files(source, folder, written, optional))
    if helm.values_object is not None:
        yield from map(_values, field.at("valuesObject").by_layer())
    elif helm.values:
        yield _values(field.at("values").parsed())


def _values(field: AppField) -> Values:
    return Values(field.convert(Object), field.place)


def _parameters(source: AppSource, folder: str | None, helm: _Helm) -> Iterator[Values]:
    field = source.field.at("helm")
    parameters = zip(helm.parameters, field.at("parameters").items(), strict=True)
    # Helm applies every --set before any --set-string.
    for parameter, written in sorted(parameters, key=lambda pair: pair[0].force_string):
        value = source.with_environment(parameter.value)
        if not (value.startswith("{") and value.endswith("}")):
            value = _BARE_COMMA.sub(r"\\,", value)
        option = "--set-string" if parameter.force_string else "--set"
        yield Values(f"{parameter.name}={value}", written.at("value").place, option)
    for from_file, written in zip(helm.file_parameters, field.at("fileParameters").items(), strict=True):
        for file in _value_files(source, folder, written.at("path"), optional=False):
            yield Values(f"{from_file.name}={file}", written.place, "--set-file")


def _value_files(source: AppSource, folder: str | None, written: AppField, optional: bool) -> list[str]:
    """The files that one item of `valueFiles` names. `folder` is the chart's, and None for a remote chart."""
    first, _, rest = written.value.partition("/")
    referred = source.application.refs.get(first[1:]) if first.startswith("$") else None
    if referred is None and first.startswith("$") and not source.with_environment(first):
        raise written.place.error(f'no source has "ref: {first[1:]}"', 'add one to "sources"')
    path = source.with_environment(rest if referred else written.value)
    if "://" in path:
        message = f"the values in {without_credentials(path)} are not a file of the repository"
        raise written.not_rendered(message, "keep them in one")
    if referred is None and folder is None:
        if os.path.normpath(path) == "values.yaml":
            return []
        raise written.not_rendered(f"{path} may be inside the remote chart", "keep the file in the repository")
    owner = referred or source
    start = fixed_folder(path) if is_glob(path) else path
    if referred or folder is None or path.startswith("/"):
        found = owner.find(start)
    else:
        found = beside if source.inside(beside := os.path.normpath(os.path.join(folder, start))) else None
    files = [] if found is None else _matches(source, found, path[len(start) :], written) if is_glob(path) else [found]
    if files or (optional and (referred is None or referred.is_here)):
        return files
    if referred:
        raise referred.missing(path, written)
    help = 'a path starts at the chart. If the file is optional, set "ignoreMissingValueFiles"'
    raise written.place.error(f'"{path}" is not in the repository', help)


def _matches(source: AppSource, folder: str, pattern: str, written: AppField) -> list[str]:
    fits = compile_path_glob(pattern.lstrip("/"), "value files", written.place)
    files = source.application.repository.files(folder, deployed=True)
    return [file for file in files if fits(os.path.relpath(file, folder)) and source.inside(file)]
