"""One kustomization's transformers, in the order in which kustomize runs them."""

import os

from webhook.documents.place import Place
from webhook.manifests.repository.packages.kustomization import Kustomization, is_inline
from webhook.manifests.repository.trace.kustomize import fields
from webhook.manifests.repository.trace.kustomize.patches import json_patch, merge_patch
from webhook.manifests.repository.trace.kustomize.resource import Replayed
from webhook.manifests.repository.trace.placed import Placed
from webhook.manifests.repository.trace.sources import documents_in, embedded
from webhook.manifests.repository.trace.traced import Traced


class Stage:
    """What one kustomization does to each object that reaches it."""

    def __init__(self, kustomization: Kustomization) -> None:
        self.folder, self.file = kustomization.folder, kustomization.file
        written = Traced(kustomization.value, self.file, lambda path: kustomization.place(*path).locate())
        self.settings = Placed(kustomization.value, Place(written))
        self._read: dict[Placed, list[Placed]] = {}

    def path_of(self, reference: str) -> str:
        return os.path.normpath(os.path.join(self.folder, reference))

    def apply(self, resource: Replayed) -> None:
        settings = self.settings
        for entry in settings["patchesStrategicMerge"].items:
            self._patch(resource, self._inline_or_file(entry), entry)
        for entry in settings["patches"].items:
            self._patch(resource, self._patches_of(entry), entry)
        fields.set_namespace(resource, settings["namespace"])
        fields.add_affixes(resource, settings["namePrefix"], settings["nameSuffix"])
        for entry in settings["labels"].items:
            templates, selectors = (entry[key].value is True for key in ("includeTemplates", "includeSelectors"))
            fields.set_metadata(resource, "labels", entry["pairs"], templates, selectors)
            fields.set_at_field_specs(resource, entry["pairs"], entry["fields"])
        fields.set_metadata(resource, "labels", settings["commonLabels"], templates=True, selectors=True)
        fields.set_metadata(resource, "annotations", settings["commonAnnotations"], templates=True)
        for entry in settings["patchesJson6902"].items:
            self._patch(resource, self._patches_of(entry), entry)
        for entry in settings["replicas"].items:
            fields.set_replicas(resource, entry)
        fields.set_images(resource, settings["images"].items + settings["imageTags"].items)
        self._replace(resource, settings["replacements"])
        for entry in settings["transformers"].items:
            for transformer in self._inline_or_file(entry):
                self._transform(resource, transformer)

    def _transform(self, resource: Replayed, config: Placed) -> None:
        """Runs a built-in transformer that has a document of its own."""
        match config["kind"].text.removesuffix("Transformer"):
            case "Patch" | "PatchJson6902":
                self._patch(resource, self._patches_of(config), config)
            case "PatchStrategicMerge":
                for entry in (*config["paths"].items, config["patches"]):
                    self._patch(resource, self._inline_or_file(entry), entry)
            case "Namespace":
                fields.set_namespace(resource, config["metadata"]["namespace"])
            case "Prefix" | "Suffix" | "PrefixSuffix":
                fields.add_affixes(resource, config["prefix"], config["suffix"])
            case "Label":
                fields.set_at_field_specs(resource, config["labels"], config["fieldSpecs"])
            case "Annotations":
                fields.set_at_field_specs(resource, config["annotations"], config["fieldSpecs"])
            case "ReplicaCount":
                fields.set_replicas(resource, config["replica"])
            case "ImageTag":
                fields.set_images(resource, [config["imageTag"]])
            case "Replacement":
                self._replace(resource, config["replacements"])

    def _patch(self, resource: Replayed, patches: list[Placed], entry: Placed) -> None:
        has_target = type(entry["target"].value) is dict
        if has_target and not resource.is_target(entry["target"]):
            return
        for patch in patches:
            if type(patch.value) is list:
                resource.remember()
                json_patch(resource.node, patch)
            elif has_target or resource.is_named_by(patch):
                resource.remember()
                merge_patch(resource.node, _without_identity(patch, entry["options"]))

    def _replace(self, resource: Replayed, entries: Placed) -> None:
        for entry in entries.items:
            for written in self._file(entry["path"]) if entry["path"].text else [entry]:
                for replacement in written.items or [written]:
                    fields.replace_fields(resource, replacement)

    def _patches_of(self, entry: Placed) -> list[Placed]:
        if entry["path"].text:
            return self._file(entry["path"])
        return self._inline(entry["patch"] if entry["patch"].text else entry["jsonOp"])

    def _inline_or_file(self, entry: Placed) -> list[Placed]:
        return self._file(entry) if entry.text and not is_inline(entry.text) else self._inline(entry)

    def _file(self, name: Placed) -> list[Placed]:
        if name not in self._read:
            documents = [item for each in documents_in(self.path_of(name.text)) for item in each.items()]
            self._read[name] = [Placed(each.value, Place(each)) for each in documents]
        return self._read[name]

    def _inline(self, text: Placed) -> list[Placed]:
        if text.text and text not in self._read:
            self._read[text] = [Placed(each.value, place) for each, place in embedded(text.text, text.place)]
        return self._read.get(text, [])


def _without_identity(patch: Placed, options: Placed) -> Placed:
    """A patch names an object only to select it, unless its options say otherwise."""
    bare = patch.copy()
    bare.fields.pop("apiVersion", None)
    bare["metadata"].fields.pop("namespace", None)
    if options["allowKindChange"].value is not True:
        bare.fields.pop("kind", None)
    if options["allowNameChange"].value is not True:
        bare["metadata"].fields.pop("name", None)
    return bare
