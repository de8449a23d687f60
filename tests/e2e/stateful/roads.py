"""The roads by which an object reaches the store. Each turns a random change into one request to the API server."""

import copy
import json
from typing import NamedTuple

from tests.e2e.stateful import objects
from tests.e2e.stateful.objects import DEPLOYMENT, KINDS, NAMESPACE, POD, WIDGET

_APPLY = "application/apply-patch+yaml"


class Write(NamedTuple):
    road: str
    method: str
    path: str
    body: dict
    #: The stored object, in the version that is written. None for a new one.
    old: dict | None
    #: The whole object that the writer is after.
    wanted: dict
    content_type: str | None = None

    def send(self, cluster, *, dry_run=False):
        query = "?fieldManager=test" + "&force=true" * (self.content_type == _APPLY) + "&dryRun=All" * dry_run
        return cluster.request(self.method, self.path + query, self.body, content_type=self.content_type)

    def __str__(self):
        change = ", ".join(_differences("", self.old, self.wanted)) if self.old else json.dumps(self.wanted)
        return f"{self.road}: {self.method} {self.path} {change or '(no change)'}"


def _differences(path, old, new):
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{path}.{key}", old.get(key), new.get(key))
    elif old != new:
        yield f"{path}: {json.dumps(old)} -> {json.dumps(new)}"


def _merge_patch(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: _merge_patch(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def _edited(rng, old, edits):
    wanted = copy.deepcopy(old)
    for edit in rng.choices(edits, k=rng.choice([1, 1, 2])):
        edit(rng, wanted)
    return wanted


def _new(rng, store, kind, *, generate=False):
    prefix = rng.choice(objects.NAMESPACE_PREFIXES if kind is NAMESPACE else objects.NAME_PREFIXES)
    metadata = {"generateName": prefix} if generate else {"name": f"{prefix}{store.count(kind)}"}
    if kind is not NAMESPACE:
        metadata["namespace"] = rng.choice(store.names(NAMESPACE))
    return kind.new(rng, metadata, rng.choice([0, 1, 2, 4]))


def create(rng, store, kind):
    obj = _new(rng, store, kind)
    if rng.random() < 0.3:
        return Write("create", "PATCH", store.cluster.path(obj), obj, None, obj, _APPLY)
    return Write("create", "POST", store.cluster.collection(obj), obj, None, obj)


def generate_name(rng, store, kind):
    obj = _new(rng, store, kind, generate=True)
    road = "generateName of a Namespace" if kind is NAMESPACE else "generateName"
    return Write(road, "POST", store.cluster.collection(obj), obj, None, obj)


def update(rng, store, kind):
    path, old = store.pick(rng, kind)
    wanted = _edited(rng, old, kind.edits)
    return Write("update", "PUT", path, wanted, old, wanted)


def patch(rng, store, kind):
    path, old = store.pick(rng, kind)
    wanted = _edited(rng, old, kind.edits)
    return Write("patch", "PATCH", path, _merge_patch(old, wanted), old, wanted)


def apply(rng, store, kind):
    path, old = store.pick(rng, kind)
    wanted = _edited(rng, old, kind.edits)
    return Write("apply", "PATCH", path, wanted, old, wanted, _APPLY)


def scale(rng, store, kind):
    path, old = store.pick(rng, kind)
    wanted = _edited(rng, old, [objects.change_count])
    body = {"spec": {"replicas": wanted["spec"][objects.count_field(wanted)]}}
    return Write("scale", "PATCH", f"{path}/scale", body, old, wanted)


def _through(subresource, road, edits):
    """The road that sends a whole object, or a patch of it, to a subresource."""

    def write(rng, store, kind):
        path, old = store.pick(rng, kind)
        wanted = _edited(rng, old, edits)
        # A Namespace's finalize takes no patch.
        if subresource == "finalize" or rng.random() < 0.5:
            return Write(road, "PUT", f"{path}/{subresource}", wanted, old, wanted)
        return Write(road, "PATCH", f"{path}/{subresource}", _merge_patch(old, wanted), old, wanted)

    return write


_METADATA_EDITS = [objects.relabel] * 3 + [objects.annotate]
status = _through("status", "status", _METADATA_EDITS)
finalize = _through("finalize", "finalize", _METADATA_EDITS)
debug = _through("ephemeralcontainers", "ephemeral containers", [objects.add_debug_container])
resize = _through("resize", "resize", [objects.change_cpu_limit])

_EVERY_KIND = [create, generate_name, update, patch, apply, status]
_ONE_KIND = {
    NAMESPACE: [generate_name, finalize] * 2,
    POD: [debug, resize] * 2,
    DEPLOYMENT: [scale] * 2,
    WIDGET: [scale] * 2,
}

#: What a run must see both admitted and denied: each `Write.road`, and each version of the kinds that have several.
REQUIRED = [
    *("create", "generateName", "generateName of a Namespace", "update", "patch", "apply"),
    *("scale", "status", "finalize", "ephemeral containers", "resize"),
    *(version for kind in KINDS if len(kind.api_versions) > 1 for version in kind.api_versions),
]


def random_write(rng, store, kind):
    return rng.choice(_EVERY_KIND + _ONE_KIND.get(kind, []))(rng, store, kind)
