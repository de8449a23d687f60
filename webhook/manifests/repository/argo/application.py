"""An Application's entry points: one for each of its sources that deploys something."""

import os
from collections.abc import Callable, Sequence
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.documents.files import CHART
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.argo.directory import JSONNET, directory_files
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.helm import chart_build, remote_chart
from webhook.manifests.repository.argo.kustomize import kustomize_build
from webhook.manifests.repository.argo.source import ADDRESS_KEYS, OWN_CLUSTER, OWN_SERVER, Application, AppSource
from webhook.manifests.repository.files.addresses import repository_name
from webhook.manifests.repository.model import (
    Build,
    ChartBuild,
    Deployed,
    EntryPoint,
    FilesBuild,
    KustomizeBuild,
    NotRenderedError,
    RemoteChart,
    values_files,
)
from webhook.manifests.repository.packages.kustomization import kustomization_file

_TOOLS: Final = ("helm", "kustomize", "directory", "plugin")
#: For one Application.
MAX_SOURCES: Final = 100
_RENDER_ELSEWHERE: Final = "render it and pipe the result to admit check -"


class _Destination(Struct):
    namespace: str = ""


class _Spec(Struct):
    source: Object | None = None
    sources: list[Object] = []
    destination: _Destination | None = None


def follow_application(manifest: Manifest, deployed: Deployed) -> list[EntryPoint | InputError]:
    application = AppField.of(manifest.document).holding(manifest.value)
    name = application.at("metadata", "name").value
    return entry_points(name if type(name) is str else "unnamed", application.at("spec"), manifest, deployed)


def entry_points(
    name: str,
    spec: AppField,
    deployer: Manifest,
    deployed: Deployed,
    vet: Callable[[AppField], None] = AppField.require_known,
) -> list[EntryPoint | InputError]:
    """What the Application of this name and spec deploys. `deployer` is the Application, or its ApplicationSet.

    `vet` raises `NotRenderedError` for a field whose value is not known.
    """
    try:
        sources = _sources(name, spec, deployer, deployed, vet)
    except InputError as error:
        return [error]
    deploying = {number: each for number, each in enumerate(sources, 1) if not each.is_only_ref}
    found: list[EntryPoint | InputError] = []
    for number, source in deploying.items():
        title = f"Application {name}" + (f", source {number}" if len(deploying) > 1 else "")
        point = EntryPoint(name=title, build=FilesBuild(()), deployer=deployer, namespace=source.application.namespace)
        point.destination = _cluster_of(spec.at("destination"))
        try:
            found += [point, *_complete(point, source)]
        except InputError as error:
            found.append(error)
    points = [each for each in found if isinstance(each, EntryPoint)]
    for position, point in enumerate(points, 1):
        point.overridden_by = points[position:]
    return found


def _cluster_of(destination: AppField) -> str:
    """The cluster's name or address. Argo CD's own has one of each."""
    cluster = str(destination.at("name").value or destination.at("server").value or "").rstrip("/")
    return OWN_CLUSTER if cluster == OWN_SERVER else cluster


def _source_fields(spec: AppField) -> list[AppField]:
    """The sources that count. With a hydrator, that is the one which it renders."""
    if type(spec.at("sources").value) is list and spec.at("sources").value:
        return spec.at("sources").items()
    dry = spec.at("sourceHydrator", "drySource")
    return [dry if dry.value else spec.at("source")]


def _sources(
    name: str, spec: AppField, deployer: Manifest, deployed: Deployed, vet: Callable[[AppField], None]
) -> list[AppSource]:
    fields, namespace = _source_fields(spec), spec.at("destination", "namespace")
    for field in (*(each.at(key) for each in fields for key in ADDRESS_KEYS), namespace):
        vet(field)
    spec.convert(_Spec)
    if not fields[0].value:
        raise spec.place.error(f"Application {name} has no source", 'give it "source" or "sources"')
    if len(fields) > MAX_SOURCES:
        raise spec.at("sources").place.error(f"more than {MAX_SOURCES} sources", "split the Application")
    application = Application(name, namespace.value or "", {}, deployed.repository, deployer.file, vet)
    sources = [AppSource.of(field, application) for field in fields]
    application.refs = {source.address.ref: source for source in sources if source.address.ref}
    return sources


def _complete(point: EntryPoint, source: AppSource) -> list[NotRenderedError]:
    """Gives an entry point the build of its source, and returns an error for each file that this lacks."""
    if remote := remote_chart(source):
        source.application.vet(source.field.at("targetRevision"))
        source.application.vet(source.field.at("helm"))
        if source.field.at("plugin").value is not None:
            raise _by_plugin(source)
        _take_chart(point, source, remote)
        return []
    folder = _folder(source)
    point.reads = _override_files(source, folder)
    source = structs.replace(source, field=_overridden(source.field, point.reads))
    tool = _tool(source, folder)
    try:
        source.application.vet(source.field.at(tool))
        match tool:
            case "helm":
                _take_chart(point, source, folder)
            case "kustomize":
                point.build = kustomize_build(source, folder)
            case "plugin":
                raise _by_plugin(source)
            case _:
                return _take_directory(point, source, folder)
    except NotRenderedError as error:
        # The folder is deployed with settings that cannot be seen, so a verdict on it as it stands could be wrong.
        point.unseen, point.buildable = error.problems, False
        point.build = _as_it_stands(source, folder)
    return []


def _as_it_stands(source: AppSource, folder: str) -> Build:
    """The build of a source's folder with none of its settings."""
    bare = structs.replace(source, field=source.field.holding({}))
    match _tool(bare, folder):
        case "helm":
            return ChartBuild(chart=folder)
        case "kustomize":
            return KustomizeBuild(folder=folder)
    return FilesBuild([file for file in directory_files(bare, folder)[0] if file != source.application.file])


def _by_plugin(source: AppSource) -> InputError:
    return source.field.at("plugin").not_rendered("this source is rendered by a plugin", _RENDER_ELSEWHERE)


def _take_chart(point: EntryPoint, source: AppSource, chart: str | RemoteChart) -> None:
    point.build = build = chart_build(source, chart)
    point.reads = [
        file for file in dict.fromkeys([*point.reads, *values_files(build)]) if file != source.application.file
    ]


def _take_directory(point: EntryPoint, source: AppSource, folder: str) -> list[NotRenderedError]:
    files, point.leaves_out = directory_files(source, folder)
    point.build = FilesBuild([file for file in files if not file.endswith(JSONNET)])
    return [
        NotRenderedError(Problem(f"{point.name} deploys this Jsonnet file", _RENDER_ELSEWHERE, file), path=file)
        for file in files
        if file.endswith(JSONNET) and not source.application.repository.is_excluded(file)
    ]


def _folder(source: AppSource) -> str:
    path, written = source.address.path or ".", source.field.at("path")
    if (folder := source.find(path)) is None or _is_any_root(source, folder):
        raise source.missing(path, written)
    if not os.path.isdir(folder):
        raise written.place.error(f'"{path}" is not a folder', 'name its folder, and the file in "directory.include"')
    return folder


def _is_any_root(source: AppSource, folder: str) -> bool:
    """Whether all that ties a source to this repository is that it names the root, which every repository has."""
    url, repository = source.address.url, source.application.repository
    if os.path.normpath(source.address.path.strip("/")) != os.curdir or repository.identity.is_own(url):
        return False
    is_package = kustomization_file(folder) or os.path.isfile(os.path.join(folder, CHART))
    return not is_package and repository_name(url) != repository_name(os.path.abspath(folder))


def _override_files(source: AppSource, folder: str) -> list[str]:
    """The files in a source's folder that override its settings, weakest first."""
    names = (".argocd-source.yaml", f".argocd-source-{source.application.name}.yaml")
    return [file for name in names if source.inside(file := os.path.normpath(os.path.join(folder, name)))]


def _overridden(source: AppField, files: Sequence[str]) -> AppField:
    for override in map(AppField.read, files):
        settings = override.convert(Object)
        source = source.patched(override.holding({tool: settings[tool] for tool in _TOOLS if tool in settings}))
    return source


def _tool(source: AppSource, folder: str) -> str:
    """What renders a source. A block with only default values does not choose, except `plugin`."""
    blocks = {tool: field.convert(Object) for tool in _TOOLS if (field := source.field.at(tool)).value is not None}
    chosen = [tool for tool, block in blocks.items() if tool == "plugin" or any(map(_is_set, block.values()))]
    if len(chosen) > 1:
        message = f"a source cannot have both {chosen[0]} and {chosen[1]}"
        raise source.field.at(chosen[1]).place.error(message, "remove one", key=True)
    if chosen:
        return chosen[0]
    if kustomization_file(folder):
        return "kustomize"
    return "helm" if os.path.isfile(os.path.join(folder, CHART)) else "directory"


def _is_set(value: object) -> bool:
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)
