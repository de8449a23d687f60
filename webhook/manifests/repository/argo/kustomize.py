"""The edits that an Application makes to the kustomization that it deploys, as `kustomize edit` would."""

import os
import re
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.source import AppSource
from webhook.manifests.repository.model import Edit, KustomizeBuild
from webhook.manifests.repository.packages.kustomization import readable_kustomization

#: In an image, it keeps that part as the kustomization has it.
_KEEP: Final = "*"


class _Replicas(Struct):
    name: str
    count: int | str


class _Kustomize(Struct, rename="camel"):
    name_prefix: str = ""
    name_suffix: str = ""
    namespace: str = ""
    images: list[str] = []
    replicas: list[_Replicas] = []
    common_labels: dict[str, str] = {}
    label_without_selector: bool = False
    label_include_templates: bool = False
    common_annotations: dict[str, str] = {}
    common_annotations_envsubst: bool = False
    patches: list[Object] = []
    components: list[str] = []
    ignore_missing_components: bool = False


def kustomize_build(source: AppSource, folder: str) -> KustomizeBuild:
    field = source.field.at("kustomize")
    settings = field.convert(_Kustomize)
    names = ("namePrefix", "nameSuffix", "namespace")
    edits = [Edit(name, each.value, each.place) for name in names if (each := field.at(name)).value]
    edits += _metadata(source, settings)
    for each in field.at("images").items():
        edits.append(Edit("images", _image(source, folder, each), each.place))
    for replicas, each in zip(settings.replicas, field.at("replicas").items(), strict=True):
        if not re.fullmatch("[0-9]{1,10}", str(replicas.count)):
            raise each.at("count").place.error('"count" must be a whole number')
        edits.append(Edit("replicas", {"name": replicas.name, "count": int(replicas.count)}, each.place))
    edits += [Edit("patches", each.value, each.place) for each in field.at("patches").items()]
    for each in field.at("components").items():
        if not settings.ignore_missing_components or source.inside(os.path.join(folder, each.value)):
            edits.append(Edit("components", each.value, each.place))
    return KustomizeBuild(folder=folder, edits=edits)


def _metadata(source: AppSource, settings: _Kustomize) -> Iterator[Edit]:
    field = source.field.at("kustomize")
    if labels := {key: source.with_environment(value) for key, value in settings.common_labels.items()}:
        place = field.at("commonLabels").place
        if settings.label_without_selector:
            yield Edit("labels", {"pairs": labels, "includeTemplates": settings.label_include_templates}, place)
        else:
            yield Edit("commonLabels", labels, place)
    if annotations := settings.common_annotations:
        if settings.common_annotations_envsubst:
            annotations = {key: source.with_environment(value) for key, value in annotations.items()}
        yield Edit("commonAnnotations", annotations, field.at("commonAnnotations").place)


def _image(source: AppSource, folder: str, written: AppField) -> Object:
    """The item of `images` for `[NAME=]IMAGE[:TAG][@DIGEST]`."""
    name, renames, reference = source.with_environment(written.value).rpartition("=")
    rest, _, digest = reference.partition("@")
    image, colon, tag = rest.rpartition(":")
    if not colon or "/" in tag:
        image, tag = rest, ""
    if not (renames or tag or digest):
        raise written.place.error("this image changes nothing", "write NAME:TAG, NAME@DIGEST or NAME=IMAGE")
    item = {"name": name or image, "newName": image if renames else "", "newTag": tag, "digest": digest}
    if _KEEP in item.values():
        kustomization = readable_kustomization(folder, source.inside)
        own = kustomization.images.get(item["name"], {}) if kustomization else {}
        item = {key: own.get(key, "") if value == _KEEP else value for key, value in item.items()}
    return {key: value for key, value in item.items() if value}
