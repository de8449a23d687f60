"""The entry point for a Flux Kustomization, and for the folder that a cluster is bootstrapped from."""

import os
import posixpath

from webhook.base.errors import InputError
from webhook.documents.files import CHART, KUSTOMIZATIONS
from webhook.documents.place import Place
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.flux.objects import destination_of, known, read_spec, spec_place, title_of
from webhook.manifests.repository.flux.overrides import edits_of, metadata_setter
from webhook.manifests.repository.flux.sources import find_source
from webhook.manifests.repository.flux.specs import KustomizationSpec
from webhook.manifests.repository.flux.trees import Assembly, OwnTree, SourceTree, lacking, name_below, to_name
from webhook.manifests.repository.flux.variables import substitution_of
from webhook.manifests.repository.model import Deployed, Edit, EntryPoint, KustomizeBuild, NotRenderedError
from webhook.manifests.repository.packages.kustomization import Kustomization, readable_kustomization


def bootstrap(folder: str, repository: Repository) -> EntryPoint:
    """The entry point for a folder that holds `flux-system/`."""
    name = to_name(os.path.relpath(folder, repository.root))
    source = OwnTree(repository, folder)
    files = source.files_in(os.path.normpath(folder), name)
    resources = None if _kustomization_in(name, files) else _resources(name, files)
    point = EntryPoint(name=folder, build=KustomizeBuild(folder=folder, resources=resources))
    return _with_omissions(point, source, files)


def follow_kustomization(deployer: Manifest, deployed: Deployed) -> list[EntryPoint]:
    spec, place = read_spec(deployer, KustomizationSpec), spec_place(deployer)
    source = find_source(spec.source_ref, deployer, place.at("sourceRef"), deployed)
    name = to_name(known(spec.path, place.at("path"), f"the path of {title_of(deployer)}"))
    files = source.files(name)
    if not files or name in files:
        error = _no_folder(spec.path, place.at("path"), source.locate(name))
        raise error if source.locate(name) else lacking(source, name, error)
    if _kustomization_in(name, files):
        build = KustomizeBuild(folder=source.locate(name) or os.curdir)
    else:
        build = _generated(name, files, source)
    point = EntryPoint(
        name=title_of(deployer),
        build=build,
        deployer=deployer,
        destination=destination_of(deployer),
        substitute=substitution_of(spec.post_build, deployer, deployed),
        has_unknowns=deployer.partial,
        amend=metadata_setter(spec.common_metadata),
    )
    own = readable_kustomization(build.folder, deployed.repository.contains) if build.resources is None else None
    try:
        if own and isinstance(source, Assembly):
            _check_layout(own, name, source)
        build.edits = [*_edits(spec, place, own), *_components(spec, place.at("components"), source, build.folder)]
    except NotRenderedError as error:
        # The entry point still covers the folder, which would otherwise be judged without the overrides.
        point.unseen, point.buildable = error.problems, False
    return [_with_omissions(point, source, files) if isinstance(source, OwnTree) else point]


def _with_omissions(point: EntryPoint, source: OwnTree, files: dict[str, str]) -> EntryPoint:
    """Notes what lies in the entry point's folder but is not deployed: ignored files, and JSON that nothing lists."""
    folders = [os.path.dirname(each) for each in source.ignored if os.path.basename(each) in (*KUSTOMIZATIONS, CHART)]
    point.leaves_out = [*source.ignored, *folders, *(path for path in files.values() if path.endswith(".json"))]
    point.reads = source.rule_files
    return point


def _no_folder(path: str, place: Place, found: str | None) -> InputError:
    if found is None:
        return place.error(f'the source has no folder "{path}"', "the path starts at the root of sourceRef")
    if not os.path.isdir(found):
        return place.error(f'"{path}" is a file', "give the folder that holds it")
    return place.error(f'"{path}" has no files for Flux', "see .gitignore, .sourceignore and the source's spec.ignore")


def _kustomization_in(folder: str, files: dict[str, str]) -> str | None:
    return next(filter(None, (files.get(posixpath.join(folder, each)) for each in KUSTOMIZATIONS)), None)


def _resources(top: str, files: dict[str, str]) -> list[str]:
    """The path of each name that `_scan` gives."""
    return [files.get(each) or os.path.dirname(_kustomization_in(each, files) or "") for each in _scan(top, files)]


def _scan(top: str, files: dict[str, str]) -> list[str]:
    """The names that Flux lists for a folder with no kustomization: YAML files, and folders that have one."""
    whole = {posixpath.dirname(name) for name in files if posixpath.basename(name) in KUSTOMIZATIONS}
    listed: dict[str, None] = {}
    for name in files:
        steps = (name_below(name, top) or "").split("/")
        folders = (posixpath.join(top, *steps[:depth]) for depth in range(1, len(steps)))
        if folder := next(filter(whole.__contains__, folders), None):
            listed[folder] = None
        elif name.endswith((".yaml", ".yml")):
            listed[name] = None
    return list(listed)


def _generated(top: str, files: dict[str, str], source: SourceTree) -> KustomizeBuild:
    if isinstance(source, OwnTree):
        return KustomizeBuild(folder=source.locate(top) or os.curdir, resources=_resources(top, files))
    # Copies can come from several folders.
    resources = [files.get(each) or source.locate(each) or os.curdir for each in _scan(top, files)]
    folder = os.path.commonpath([os.path.dirname(path) for path in files.values()])
    return KustomizeBuild(folder=folder or os.curdir, resources=resources)


def _check_layout(own: Kustomization, name: str, source: Assembly) -> None:
    """Raises `NotRenderedError` if a base or patch is not the same in the artifact as in the repository."""
    for reference in own.references:
        found = source.locate(to_name(name, reference.text)) if reference.text.startswith("..") else None
        if found and os.path.realpath(found) != os.path.realpath(reference.target):
            raise NotRenderedError(source.rearranged)


def _edits(spec: KustomizationSpec, place: Place, own: Kustomization | None) -> list[Edit]:
    fields = (
        ("namespace", "targetNamespace", spec.target_namespace),
        ("namePrefix", "namePrefix", spec.name_prefix),
        ("nameSuffix", "nameSuffix", spec.name_suffix),
    )
    edits = [Edit(field, value, place.at(key)) for field, key, value in fields if value]
    if own and all(value is None for key, value in own.value.items() if key not in ("apiVersion", "kind")):
        # Flux deploys nothing for an empty kustomization, which kustomize refuses unless it has some setting.
        edits.append(Edit("buildMetadata", "originAnnotations", place))
    return edits + edits_of(spec, place, own.images if own else None)


def _components(spec: KustomizationSpec, place: Place, source: SourceTree, folder: str) -> list[Edit]:
    edits = []
    for index, component in enumerate(spec.components):
        path = known(component, place.at(index), "the component")
        if not isinstance(source, OwnTree) and (found := source.locate(to_name(spec.path, path))):
            path = os.path.relpath(found, folder)
        if not spec.ignore_missing_components or os.path.exists(os.path.join(folder, path)):
            edits.append(Edit("components", path, place.at(index)))
    return edits
