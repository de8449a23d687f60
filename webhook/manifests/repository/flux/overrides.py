"""What Kustomizations and HelmReleases both change in their objects: patches, images and `commonMetadata`."""

import json

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.text import as_text
from webhook.documents.place import Place
from webhook.manifests.repository.flux.objects import is_unknown, unknown_setting
from webhook.manifests.repository.flux.specs import CommonMetadata, KustomizeSettings
from webhook.manifests.repository.model import Edit


def edits_of(overrides: KustomizeSettings, place: Place, own_images: dict[str, Object] | None = None) -> list[Edit]:
    """The edits for the overrides at `place`, in a kustomization that has `own_images` already."""
    edits = [Edit("patches", each, place.at("patches", n)) for n, each in enumerate(overrides.patches)]
    for index, patch in enumerate(overrides.patches_strategic_merge):
        edits.append(Edit("patches", {"patch": json.dumps(patch)}, place.at("patchesStrategicMerge", index)))
    for index, patch in enumerate(overrides.patches_json6902):
        as_string = patch | {"patch": json.dumps(patch.get("patch"))}
        edits.append(Edit("patches", as_string, place.at("patchesJson6902", index)))
    for edit in edits:
        if is_unknown(edit.value.get("patch")):
            raise unknown_setting(edit.written, "the patch")
    images = dict(own_images or {})
    for index, image in enumerate(overrides.images):
        if type(name := image.get("name")) is not str:
            raise place.at("images", index).error('an item of "images" needs a "name"')
        images[name] = _merged(images.get(name, {}), image)
        edits.append(Edit("images", images[name], place.at("images", index)))
    return edits


def _merged(old: Object, new: Object) -> Object:
    new = {key: as_text(value) for key, value in new.items() if value not in (None, "")}
    replaced = ("newTag", "digest") if "newTag" in new or "digest" in new else ()
    return {key: value for key, value in old.items() if key not in replaced} | new


class SetMetadata(Struct, frozen=True):
    """Sets labels and annotations on an object, and not on its pod template."""

    labels: tuple[tuple[str, str], ...]
    annotations: tuple[tuple[str, str], ...]

    def __call__(self, value: Object) -> None:
        metadata = value.setdefault("metadata", {})
        for part, pairs in (("labels", self.labels), ("annotations", self.annotations)):
            if pairs and type(metadata) is dict and type(present := metadata.get(part) or {}) is dict:
                metadata[part] = present | dict(pairs)


def metadata_setter(common: CommonMetadata | None) -> SetMetadata | None:
    if common is None:
        return None
    parts = (common.labels, common.annotations)
    return SetMetadata(*(tuple((key, as_text(value)) for key, value in part.items()) for part in parts))
