"""`kubectl describe` text as a partial object: what the text does not show is unknown."""

import re
from typing import Final

from webhook.base.data import JSON, Object, Path
from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, Document
from webhook.kube.kinds import GROUP_OF, LAST_APPLIED, join_api_version, split_api_version
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.forms.described_pod import ObjectBuilder, pod_spec
from webhook.manifests.forms.outline import Section, outlines
from webhook.manifests.manifest import Manifest

#: The text does not name a built-in kind, but each kind has a heading that gives it away. The first that fits counts.
_KINDS: Final = (
    ("Schedule", "CronJob"),
    ("Desired Number of Nodes Scheduled", "DaemonSet"),
    ("StrategyType", "Deployment"),
    ("Pods Statuses", "Job"),
    ("Update Strategy", "StatefulSet"),
    ("Pods Status", "ReplicaSet"),
    ("Node", "Pod"),
    ("Containers", "Pod"),
    ("Session Affinity", "Service"),
)
#: By heading, the field of a controller's spec, and the pattern that finds its number.
_NUMBERS: Final = {
    "Replicas": ("replicas", r"([0-9]{1,10}) desired"),
    "MinReadySeconds": ("minReadySeconds", r"^([1-9][0-9]{0,9})$"),
    "Parallelism": ("parallelism", r"^([0-9]{1,10})$"),
    "Completions": ("completions", r"^([0-9]{1,10})$"),
    "Backoff Limit": ("backoffLimit", r"^([0-9]{1,10})$"),
}
_STRINGS: Final = {"Schedule": "schedule", "Concurrency Policy": "concurrencyPolicy"}


class _Described(Document):
    """A described object, with the line of the text that each field came from."""

    __slots__ = ("lines",)
    lines: dict[Path, int]

    @property
    def line(self) -> int:
        return self.lines[()]

    def line_of(self, path: Path) -> int:
        return next(self.lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in self.lines)


def read_described(chunk: Chunk) -> list[Manifest | InputError]:
    return [_object(root, chunk.file) for root in outlines(chunk.text, chunk.line)]


def _object(root: Section, file: str) -> Manifest | InputError:
    name, namespace = root.value_of("Name"), root.value_of("Namespace")
    kind, api_version = root.value_of("Kind"), root.value_of("API Version")
    # kubectl has no layout of its own for a custom resource, and then does print the kind.
    generic = bool(kind and api_version)
    if not generic:
        kind = next((kind for heading, kind in _KINDS if root.get(heading)), "")
        if not kind:
            message = f'cannot tell what "{name}" is: of kubectl describe, only pods and controllers are understood'
            return InputError(Problem(message, "use kubectl get -o yaml", file, root.line))
        api_version = join_api_version(GROUP_OF[kind], "v1")
    command = f"kubectl get {kind.lower()} {name}{f' -n {namespace}' if namespace else ''} -o yaml"
    build = ObjectBuilder(f"kubectl describe does not show it; check the output of: {command}", {(): root.line})
    metadata = _metadata(build, root, ("metadata",)) | {"name": name}
    if namespace:
        metadata["namespace"] = namespace
    value = build.open_map((), root, {"apiVersion": api_version, "kind": kind, "metadata": metadata})
    pod_path = None if generic else POD_PATHS.get((split_api_version(api_version)[0], kind))
    if pod_path == ():
        value["spec"] = pod_spec(build, root, ("spec",))
    elif pod_path:
        value["spec"] = _controller(build, root, pod_path)
    elif kind == "Service" and not generic:
        value["spec"] = build.open_map(("spec",), root.get("Type"), {"type": root.value_of("Type")})
    document = _Described(value, file)
    document.lines = build.lines
    return Manifest(value, document, "describe")


def _controller(build: ObjectBuilder, root: Section, pod_path: Path) -> Object:
    entry = root.get("Pod Template")
    value: JSON = build.unknown(pod_path)
    if entry:
        metadata = _metadata(build, entry, (*pod_path, "metadata"))
        value = build.open_map(
            pod_path, entry, {"metadata": metadata, "spec": pod_spec(build, entry, (*pod_path, "spec"))}
        )
    for depth in range(len(pod_path) - 1, 0, -1):
        value = build.open_map(pod_path[:depth], entry, {str(pod_path[depth]): value})
    spec: Object = value
    for child in root.children:
        if child.key in _STRINGS:
            spec[_STRINGS[child.key]] = build.at(("spec", _STRINGS[child.key]), child.line, child.value)
        elif child.key in _NUMBERS and len(pod_path) == 2:
            key, pattern = _NUMBERS[child.key]
            if number := re.search(pattern, child.value):
                spec[key] = build.at(("spec", key), child.line, int(number[1]))
    return spec


def _metadata(build: ObjectBuilder, entry: Section, path: Path) -> Object:
    fields: Object = {}
    if labels := entry.get("Labels"):
        fields["labels"] = build.pairs((*path, "labels"), labels)
    if annotations := entry.get("Annotations"):
        fields["annotations"] = _annotations(build, annotations, (*path, "annotations"))
    elif path != ("metadata",) and entry.get("Containers"):
        fields["annotations"] = None
    return build.open_map(path, entry, fields)


def _annotations(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    if entry.cut:
        return build.unknown(path)
    # A long value is cut, or moved below its key, and the copy that `kubectl apply` keeps is left out.
    applied = LAST_APPLIED[-1]
    found: Object = {applied: build.unknown((*path, applied))} if path == ("metadata", "annotations") else {}
    column = entry.indent + len(entry.text) - len(entry.value)
    heads = [(entry.line, entry.value)] if entry.value else []
    heads += [(below.line, below.text) for below in entry.below() if below.indent <= column]
    for line, text in heads:
        key, _, value = text.partition(":")
        value = value.strip()
        whole = value and not value.endswith("...")
        found[key] = build.at((*path, key), line, value if whole else build.unknown((*path, key)))
    return build.at(path, entry.line, found or None)
