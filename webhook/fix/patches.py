"""The kustomize patch that makes an object's changes, for when its source cannot take them."""

import contextlib
from collections.abc import Iterable

from webhook.base.changes import Change, applied, difference, json_patch, same
from webhook.base.data import JSON, Object, dig
from webhook.base.errors import InputError
from webhook.documents import dump_yaml
from webhook.fix.model import FileEdit, Proposal, changes_of
from webhook.fix.sites import site_of
from webhook.kube.schema.merging import merge_field, type_of_kind
from webhook.manifests.repository.model import EntryPoint, FilesBuild, KustomizeBuild
from webhook.manifests.repository.packages.kustomization import Kustomization, read_kustomization


class _NoMerge(Exception):
    """A strategic merge patch cannot make these changes."""


def patch_for(value: Object, proposals: Iterable[Proposal], point: EntryPoint) -> Object | None:
    """An item for the `patches` of an entry point, which makes the proposals' changes to one of its objects."""
    if isinstance(point.build, FilesBuild) or value["kind"] == "Secret":
        return None
    try:
        fixed = applied(value, changes_of(proposals))
    except ValueError:  # They build on a proposal that is not among them.
        return None
    target = _target(value, point)
    try:
        merge = _merge_patch(value, fixed, type_of_kind(value["apiVersion"], value["kind"]))
        metadata = {"name": target["name"], **merge.pop("metadata", {})}
        patch: JSON = {"apiVersion": value["apiVersion"], "kind": value["kind"], "metadata": metadata, **merge}
    except _NoMerge:
        patch = json_patch(difference(value, fixed))
    return {"target": target, "patch": dump_yaml(patch)}


def addition(patch: Object, point: EntryPoint) -> FileEdit | None:
    """The edit that puts a patch last in an entry point's kustomization file, if it has one."""
    kustomization = _kustomization(point)
    if kustomization is None or not kustomization.document.written_at():
        return None
    listed = kustomization.value.get("patches")
    change = Change("insert", ("patches", len(listed) if type(listed) is list else 0), patch)
    return FileEdit(site_of(kustomization.document), change)


def instructions(patches: list[Object], point: EntryPoint) -> tuple[str, str]:
    """Where an entry point's patches go, in words, and the YAML to put there."""
    deployer, listed = point.deployer, {"patches": patches}
    kind = deployer.value["kind"] if deployer else ""
    where = f"{point.name} ({deployer.file})" if deployer else point.name
    if kind == "HelmRelease":
        return f"Add this post-renderer to the spec of {where}", dump_yaml({"postRenderers": [{"kustomize": listed}]})
    if kind == "Kustomization":
        return f"Add this to the spec of {where}", dump_yaml(listed)
    if kustomization := _kustomization(point):
        return f"Add this to {kustomization.file}", dump_yaml(listed)
    words = f"Use this kustomization as a post-renderer of {where}, with helm's output in all.yaml"
    return words, dump_yaml({"resources": ["all.yaml"], **listed})


def _kustomization(point: EntryPoint) -> Kustomization | None:
    if isinstance(point.build, KustomizeBuild) and point.build.resources is None:
        with contextlib.suppress(InputError):
            return read_kustomization(point.build.folder)
    return None


def _target(value: Object, point: EntryPoint) -> Object:
    """Selects an object by the name that it has when patches run, before the entry point's own prefix and namespace."""
    kustomization = _kustomization(point)
    settings = dict(kustomization.value) if kustomization else {}
    if isinstance(point.build, KustomizeBuild):
        settings |= {edit.field: edit.value for edit in point.build.edits}
    name = str(dig(value, ("metadata", "name")))
    name = name.removeprefix(str(settings.get("namePrefix") or "")).removesuffix(str(settings.get("nameSuffix") or ""))
    namespace = None if settings.get("namespace") else dig(value, ("metadata", "namespace"))
    return {"kind": value["kind"], "name": name, **({"namespace": namespace} if namespace else {})}


def _merge_patch(old: Object, new: Object, type_name: str) -> Object:
    patch: Object = dict.fromkeys(key for key in old if key not in new)
    for key, after in new.items():
        if same(before := old.get(key), after):
            continue
        field_type, merge_key = merge_field(type_name, key)
        if type(before) is type(after) is dict:
            patch[key] = _merge_patch(before, after, field_type)
        elif type(before) is type(after) is list and merge_key is not None:
            patch[key] = _merged_items(before, after, merge_key, field_type)
        elif type(before) is list and any(type(item) is dict for item in before):
            raise _NoMerge  # The patch would have to repeat the whole list.
        else:
            patch[key] = after
    return patch


def _merged_items(old: list[JSON], new: list[JSON], key: str, type_name: str) -> list[Object]:
    """kustomize moves a patch's items to the front, so those before the last that changes are named too."""
    names = [dig(item, (key,)) for item in old]
    if None in names or names != [dig(item, (key,)) for item in new] or len({*map(repr, names)}) < len(names):
        raise _NoMerge
    items = [{key: each[key], **_merge_patch(each, after, type_name)} for each, after in zip(old, new, strict=True)]
    while len(items[-1]) == 1:
        items.pop()
    return items
