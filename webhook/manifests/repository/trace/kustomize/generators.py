"""The ConfigMaps and Secrets that a kustomization generates. Their values are never read, only located."""

from collections.abc import Iterator

from webhook.documents import Location
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import text_or_empty
from webhook.manifests.repository.packages.fields import CHANGES_ANOTHER, GENERATORS
from webhook.manifests.repository.trace.kustomize.fields import set_metadata
from webhook.manifests.repository.trace.kustomize.resource import Replayed
from webhook.manifests.repository.trace.kustomize.stage import Stage
from webhook.manifests.repository.trace.placed import OPAQUE, Placed
from webhook.manifests.repository.trace.traced import pinned


def generate(stage: Stage, kind: str) -> Iterator[Replayed]:
    """The new objects of a kind."""
    for entry in stage.settings[GENERATORS.get(kind, "")].items:
        if entry["behavior"].text not in CHANGES_ANOTHER:
            metadata = {key: entry[key].text for key in ("name", "namespace") if entry[key].text}
            value = {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {}}
            resource = Replayed(Placed(value, pinned(entry.place)))
            if kind == "Secret":
                resource.node.fields["type"] = Placed(OPAQUE, pinned(entry["type"].place))
            _fill(resource, stage, entry)
            yield resource


def regenerate(stage: Stage, resource: Replayed) -> None:
    """Applies the generators that merge into an object of a base, or replace its data."""
    for entry in stage.settings[GENERATORS.get(resource.kind, "")].items:
        wanted = (resource.kind, entry["namespace"].text or "default", entry["name"].text)
        if entry["behavior"].text in CHANGES_ANOTHER and wanted in resource.ids:
            if entry["behavior"].text == "replace" or not resource.node["data"].fields:
                resource.node.fields["data"] = Placed({}, pinned(entry.place))
            _fill(resource, stage, entry)


def _fill(resource: Replayed, stage: Stage, entry: Placed) -> None:
    resource.node["data"].fields.update({key: Placed(OPAQUE, pinned(where)) for key, where in _keys(stage, entry)})
    for options in (stage.settings["generatorOptions"], entry["options"]):
        for key in ("labels", "annotations"):
            set_metadata(resource, key, options[key], templates=False)


def _keys(stage: Stage, entry: Placed) -> Iterator[tuple[str, Place | Location]]:
    for name in (*entry["envs"].items, entry["env"]):
        file = stage.path_of(name.text)
        for number, line in enumerate(text_or_empty(file).split("\n") if name.text else (), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                yield line.partition("=")[0].strip(), Location(file, number)
    for literal in entry["literals"].items:
        yield literal.text.partition("=")[0], literal.place
    for source in entry["files"].items:
        key, _, path = source.text.rpartition("=")
        yield key or path.rpartition("/")[2], Location(stage.path_of(path), 1)
