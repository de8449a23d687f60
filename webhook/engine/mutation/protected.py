"""What mutation must leave alone, so that it breaks no write, starts no rollout and sets no controller looping."""

from collections.abc import Callable, Sequence
from typing import Final

from webhook.base.changes import Change, applied, same
from webhook.base.data import JSON, Object, Path, dig
from webhook.engine.request import Request
from webhook.engine.updates import BOOKKEEPING

#: By group and kind, the fields that the API server lets no update change, or only in ways that are the writer's own.
_IMMUTABLE: Final[dict[tuple[str, str], tuple[Path, ...]]] = {
    ("", "PersistentVolume"): tuple(("spec", key) for key in ("csi", "local", "nfs", "nodeAffinity", "volumeMode")),
    ("", "PersistentVolumeClaim"): (("spec",),),
    ("", "Pod"): (("spec",),),
    ("", "Secret"): (("type",),),
    ("", "Service"): tuple(("spec", key) for key in ("clusterIP", "clusterIPs", "loadBalancerClass")),
    ("apps", "ControllerRevision"): (("data",),),
    ("apps", "DaemonSet"): (("spec", "selector"),),
    ("apps", "Deployment"): (("spec", "selector"),),
    ("apps", "ReplicaSet"): (("spec", "selector"),),
    ("apps", "StatefulSet"): tuple(
        ("spec", key) for key in ("podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates")
    ),
    ("batch", "Job"): tuple(
        ("spec", key)
        for key in (
            *("backoffLimitPerIndex", "completionMode", "completions", "managedBy"),
            *("podFailurePolicy", "selector", "successPolicy", "template"),
        )
    ),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"): (("roleRef",),),
    ("rbac.authorization.k8s.io", "RoleBinding"): (("roleRef",),),
    ("scheduling.k8s.io", "PriorityClass"): (("preemptionPolicy",), ("value",)),
    ("storage.k8s.io", "StorageClass"): (("parameters",), ("provisioner",), ("reclaimPolicy",), ("volumeBindingMode",)),
}
#: What `immutable: true` adds, on a ConfigMap or a Secret.
_SEALED: Final[tuple[Path, ...]] = (("binaryData",), ("data",), ("immutable",), ("stringData",))
_EPHEMERAL: Final = ("spec", "ephemeralContainers")
_NOT_FOR_EPHEMERAL: Final = ("lifecycle", "livenessProbe", "ports", "readinessProbe", "resources", "startupProbe")


def is_left_alone(request: Request) -> bool:
    """Whether nothing of this request may be changed."""
    target, new = request.target, request.object
    if type(new) is not dict or target.group == "admit.dev":
        return True
    if (target.group, target.kind) == ("apps", "ReplicaSet"):
        # A Deployment does not recognise a ReplicaSet whose template is not its own, and makes another without end.
        owners = dig(new, ("metadata", "ownerReferences"))
        if type(owners) is list and any(dig(owner, ("controller",)) is True for owner in owners):
            return True
    if target.operation != "UPDATE":
        return False
    old = request.old_object
    # A GitOps tool takes it for drift if applying what is stored already would change something.
    return bool(dig(old, ("metadata", "deletionTimestamp"))) or same(_content(new), _content(old))


def _content(value: JSON) -> JSON:
    return applied(value, [Change("remove", ("metadata", key)) for key in BOOKKEEPING])


def closed_paths(request: Request, pod_path: Path | None) -> list[Path]:
    """The immutable fields and the pod template of an update, where it leaves them as they are. None can change."""
    if request.target.operation != "UPDATE":
        return []
    paths = [*_immutable(request), *([pod_path] if pod_path else [])]
    return [path for path in paths if same(dig(request.object, path), dig(request.old_object, path))]


def _immutable(request: Request) -> Sequence[Path]:
    key = request.target.group, request.target.kind
    sealed = key in (("", "ConfigMap"), ("", "Secret")) and dig(request.old_object, ("immutable",)) is True
    return (*_IMMUTABLE.get(key, ()), *(_SEALED if sealed else ()))


def permitted(request: Request, new: Object, pod_path: Path | None) -> Object:
    """The mutated object of a request, without the changes that an update must not bring."""
    if request.target.operation != "UPDATE":
        return new
    sent, old = request.object, request.old_object
    if request.target.subresource == "ephemeralcontainers":
        return _with(sent, _EPHEMERAL, _added_containers(*(dig(each, _EPHEMERAL) for each in (sent, old, new))))
    is_pod = pod_path == ()
    for path in _immutable(request):
        parts = (dig(each, path) for each in (sent, old, new))
        new = _with(new, path, _merged(*parts, takes=lambda key: is_pod and key == "image"))
    if pod_path:
        # The writer may only have left out what was added before, as `kubectl replace` does.
        sent_template, stored, mutated = (dig(each, pod_path) for each in (sent, old, new))
        if same(_merged(sent_template, stored, mutated, takes=lambda key: False), stored):
            return _with(new, pod_path, stored)
    return new


def only_where_written(request: Request, new: Object) -> Object:
    """The mutated object of an update, with only the changes to fields that the update itself changes."""
    result: Object = _merged(request.object, request.old_object, new, takes=lambda key: True)
    return result


def _merged(sent: JSON, old: JSON, new: JSON, *, takes: Callable[[str], bool], key: str = "") -> JSON:
    """`sent`, with those changes of `new` that put back what is stored.

    Where the update itself changes a field, `takes` tells by its key whether to take other changes too.
    """
    if sent is new or same(sent, old):
        return sent
    if same(new, old):
        return old
    if type(old) is type(new) is dict and (sent is None or type(sent) is dict):
        own = sent or {}
        members = {
            name: _merged(own.get(name), old.get(name), new.get(name), takes=takes, key=name) for name in own | new
        }
        kept = {name: each for name, each in members.items() if each is not None or own.get(name, 0) is None}
        return kept if kept or sent is not None else None
    if type(sent) is type(old) is type(new) is list and _names(sent) == _names(old):
        by_name = dict(zip(_names(new), new, strict=True))
        # A strategic merge reorders the items that it names.
        if len(by_name) == len(new) and by_name.keys() == {*_names(sent)}:
            new = [by_name[name] for name in _names(sent)]
        if _names(new) == _names(sent):
            return [_merged(*items, takes=takes) for items in zip(sent, old, new, strict=True)]
    return new if takes(key) else sent


def _names(items: list[JSON]) -> list[str]:
    return [str(dig(item, ("name",))) for item in items]


def _added_containers(sent: JSON, old: JSON, new: JSON) -> JSON:
    """The ephemeral containers that were sent. Only those that are being added can take changes."""
    if type(sent) is not list or type(new) is not list:
        return sent
    mutated, running = dict(zip(_names(new), new, strict=True)), _names(old) if type(old) is list else []
    result = []
    for name, container in zip(_names(sent), sent, strict=True):
        if name not in running and type(changed := mutated.get(name)) is type(container) is dict:
            container = {key: each for key, each in changed.items() if key not in _NOT_FOR_EPHEMERAL} | {
                key: container[key] for key in _NOT_FOR_EPHEMERAL if key in container
            }
        result.append(container)
    return result


def _with(value: JSON, path: Path, part: JSON) -> Object:
    """`value` with `part` at `path`, or with nothing there if `part` is None."""
    changes = [] if same(dig(value, path), part) else [Change("remove" if part is None else "set", path, part)]
    result: Object = applied(value, changes)
    return result


def only_repeats(value: JSON, changes: Sequence[Change]) -> bool:
    """Whether the changes only add items that their lists have already, as on a second call for the same write."""

    def repeats(change: Change) -> bool:
        items = dig(value, change.path[:-1])
        return change.op == "insert" and type(items) is list and any(_has(item, change.value) for item in items)

    return all(map(repeats, changes))


def _has(whole: JSON, part: JSON) -> bool:
    """Whether `whole` is `part` with perhaps more keys, such as the API server's defaults."""
    if type(whole) is type(part) is dict:
        return all(_has(whole.get(key), member) for key, member in part.items())
    if type(whole) is type(part) is list:
        return len(whole) == len(part) and all(map(_has, whole, part))
    return same(whole, part)
