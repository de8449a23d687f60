"""kustomize's transformers that set particular fields: names, labels, replicas, images and replacements."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from webhook.kube.kinds import GROUP_OF
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.repository.trace.kustomize.resource import Replayed, fits
from webhook.manifests.repository.trace.placed import OPAQUE, Placed
from webhook.manifests.repository.trace.traced import pinned

_KEEP_THEIR_NAMES: Final = ("CustomResourceDefinition", "APIService", "Namespace")
_SCALED: Final = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet")
#: The images that kustomize can change. A tag such as `${TAG}` keeps it from matching.
_IMAGE: Final = re.compile(r"((?:[^/]*+/)*+[^:@]*+)(?::([\w.{}-]*+))?(?:@(\w++:[\w.{}-]*+))?").fullmatch
#: A step of a replacement's field path. Dots in brackets, and those that are escaped, do not end it.
_STEP: Final = re.compile(r"\[([^\]]*)\]|((?:\\.|[^.])+)")


def set_namespace(resource: Replayed, namespace: Placed) -> None:
    if namespace.text and (resource.is_namespaced or resource.kind == "Namespace"):
        resource.remember()
        key = "name" if resource.kind == "Namespace" else "namespace"
        resource.node["metadata"].fields[key] = Placed(namespace.text, pinned(namespace.place))


def add_affixes(resource: Replayed, prefix: Placed, suffix: Placed) -> None:
    """The name is still located where it was written."""
    for before, after in ((prefix.text, ""), ("", suffix.text)):
        if (before or after) and resource.kind not in _KEEP_THEIR_NAMES:
            resource.remember()
            resource.node["metadata"]["name"].value = before + resource.name + after


def set_metadata(resource: Replayed, key: str, pairs: Placed, templates: bool, selectors: bool = False) -> None:
    """Sets `labels` or `annotations`, and if asked also those of the object's templates, and its selector."""
    kind = resource.kind
    pod = tuple(map(str, POD_PATHS.get((GROUP_OF.get(kind, ""), kind), ())))
    paths: list[tuple[str, ...]] = [("metadata", key)]
    if templates or selectors:
        # A CronJob has two templates, one in the other.
        paths += [(*pod[:end], "metadata", key) for end in range(2, len(pod) + 1, 2)]
    for path in paths:
        _set_pairs(resource, path, pairs, create=True)
    if selectors and kind in ("Service", "ReplicationController"):
        _set_pairs(resource, ("spec", "selector"), pairs, create=True)
    elif selectors and (pod or kind == "PodDisruptionBudget"):
        _set_pairs(resource, (*(pod[:-1] or ("spec",)), "selector", "matchLabels"), pairs, GROUP_OF[kind] == "apps")
    elif selectors and kind == "NetworkPolicy":
        _set_pairs(resource, ("spec", "podSelector", "matchLabels"), pairs, create=False)


def set_at_field_specs(resource: Replayed, pairs: Placed, specs: Placed) -> None:
    """Sets labels or annotations in the maps that a transformer's `fieldSpecs` name."""
    for spec in specs.items:
        if spec["kind"].text in ("", resource.kind):
            path = spec["path"].text.replace("[]", "").strip("/").split("/")
            _set_pairs(resource, path, pairs, create=spec["create"].value is True)


def _set_pairs(resource: Replayed, path: Iterable[str], pairs: Placed, create: bool) -> None:
    for holder in resource.node.maps_at(path, create) if pairs.fields else ():
        holder.fields.update({key: Placed(each.text, pinned(each.place)) for key, each in pairs.fields.items()})


def set_replicas(resource: Replayed, entry: Placed) -> None:
    if resource.kind in _SCALED and any(name == entry["name"].text for _, _, name in resource.ids):
        for spec in resource.node.maps_at(["spec"], create=True):
            spec.fields["replicas"] = Placed(entry["count"].value or 0, pinned(entry["count"].place))


def set_images(resource: Replayed, entries: Sequence[Placed]) -> None:
    """kustomize looks for lists of containers at any depth, and so also in custom kinds."""
    if not entries or resource.kind == "CustomResourceDefinition":
        return
    lists = [
        node[key] for node in resource.node.walk() for key in ("containers", "initContainers") if key in node.fields
    ]
    for entry in entries:
        setter = next((entry[key] for key in ("digest", "newTag", "tagSuffix", "newName") if entry[key].text), None)
        for container in (item for each in lists for item in each.items):
            if setter and (image := _new_image(container["image"].text, entry)):
                container.fields["image"] = Placed(image, pinned(setter.place))


def _new_image(image: str, entry: Placed) -> str:
    parts = _IMAGE(image)
    if not (image and parts):
        return ""
    name, tag, digest = parts.groups("")
    if not (entry["name"].text and any(fits(entry["name"].text, each) for each in (name, f"{name}:{tag}", image))):
        return ""
    if entry["newTag"].text or entry["digest"].text:
        tag, digest = entry["newTag"].text, entry["digest"].text
    elif entry["tagSuffix"].text:
        tag, digest = tag + entry["tagSuffix"].text, ""
    return (entry["newName"].text or name) + (tag and f":{tag}") + (digest and f"@{digest}")


def replace_fields(resource: Replayed, replacement: Placed) -> None:
    """The value comes from another object, so all that is noted is which field path wrote it."""
    for target in replacement["targets"].items:
        rejected = any(resource.is_selected(each) for each in target["reject"].items if each.fields)
        if resource.is_selected(target["select"]) and not rejected:
            for path in target["fieldPaths"].items or [Placed("metadata.name", target.place)]:
                steps = [f"[{inside}]" if inside else plain for inside, plain in _STEP.findall(path.text)]
                found = [resource.node]
                for step in steps:
                    create = target["options"]["create"].value is True
                    found = [child for each in found for child in _children(each, step, create)]
                for field in found:
                    field.value, field.place = OPAQUE, pinned(path.place)


def _children(node: Placed, step: str, create: bool) -> Iterator[Placed]:
    if step.startswith("[") and "=" in step:
        key, _, wanted = step[1:-1].partition("=")
        found = [each for each in node.items if (each[key] if key else each).text == wanted]
        if create and not found:
            found = [Placed({key: wanted}, node.place)]
            node.value = node.items + found
        yield from found
    elif type(node.value) is list:
        yield from (each for index, each in enumerate(node.items) if step in ("*", str(index)))
    else:
        key = step.strip("[]").replace("\\.", ".")
        if create and key not in node.fields:
            node.value = node.fields | {key: node[key]}
        if key in node.fields:
            yield node[key]
