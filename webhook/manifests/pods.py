"""What the API server and its built-in admission plugins add to a pod. A template gets only `default_pod_spec`."""

from typing import Final

from webhook.data import JSON, OTHER_KEYS, Object, Unknown, dig, find_unknown
from webhook.kube.image import parse_image
from webhook.kube.quantity import Quantity, parse_quantity
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.manifests.filling import derive, maps_in, section
from webhook.manifests.world import OfflineWorld

_TOKEN_VOLUME: Final = "kube-api-access-xxxxx"
_TOKEN_PATH: Final = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_SOURCES: Final = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {
        "downwardAPI": {
            "items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]
        }
    },
]
_SYSTEM_PRIORITIES: Final = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_APPARMOR: Final = "container.apparmor.security.beta.kubernetes.io/"
_APPARMOR_TYPES: Final = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}


def _pull_policy(reference: str | None) -> str:
    if reference and "@" in reference and ":latest@" not in reference:
        return "IfNotPresent"
    try:
        image = parse_image(reference or "")
    except ValueError:
        return "IfNotPresent"
    return "Always" if image.tag in ("latest", None) else "IfNotPresent"


def default_pod_spec(spec: Object) -> None:
    derive(spec, "securityContext", dict)
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    for container in maps_in(spec, *CONTAINER_LISTS):
        derive(container, "imagePullPolicy", _pull_policy, "image")
    for volume in maps_in(spec, "volumes"):
        if volume.keys() <= {"name"}:
            volume["emptyDir"] = {}
        elif "image" in volume:
            derive(section(volume, "image"), "pullPolicy", _pull_policy, "reference")


def default_pod(pod: Object, world: OfflineWorld, namespace: str) -> None:
    spec = pod["spec"]
    containers = maps_in(spec, "initContainers", "containers")
    derive(spec, "enableServiceLinks", lambda: True)
    derive(pod, "status", lambda: {"phase": "Pending"})
    for container in containers:
        resources = section(container, "resources")
        _add_missing(resources, "requests", dig(resources, ("limits",)))
        if host_network := dig(spec, ("hostNetwork",)):
            for port in maps_in(container, "ports"):
                number = host_network if type(host_network) is Unknown else port.get("containerPort")
                derive(port, "hostPort", lambda number=number: number)
        _copy_apparmor(pod, container)
    _default_pod_requests(spec)
    for limit_range in world.known("", "LimitRange", namespace):
        for item in maps_in(section(limit_range, "spec"), "limits"):
            for container in containers if item.get("type") == "Container" else ():
                _add_missing(section(container, "resources"), "limits", item.get("default"))
                _add_missing(section(container, "resources"), "requests", item.get("defaultRequest"))
    _mount_token(spec, containers, world, namespace)
    _tolerate_outages(spec)
    derive(spec, "priority", lambda name: _priority(name, world), "priorityClassName")
    derive(spec, "preemptionPolicy", lambda: "PreemptLowerPriority")


def _add_missing(resources: Object, key: str, extra: JSON) -> None:
    own = dig(resources, (key,))
    if not extra or type(own) is Unknown or (own and OTHER_KEYS in own):
        return
    if type(extra) is Unknown:
        resources[key] = {OTHER_KEYS: extra, **own} if own else extra
    else:
        resources[key] = extra | (own or {})


def _default_pod_requests(spec: Object) -> None:
    """A pod with limits of its own requests what its containers do, or else those limits."""
    resources = section(spec, "resources")
    if not resources.get("limits"):
        return
    steps = []
    for key in ("initContainers", "containers"):
        containers = dig(spec, (key,)) or []
        for container in containers if type(containers) is list else [containers]:
            stays = key == "containers" or dig(container, ("restartPolicy",))
            steps.append([stays, dig(container, ("resources", "requests")) or {}])
    _add_missing(resources, "requests", find_unknown(steps) or _peak_requests(steps))
    _add_missing(resources, "requests", resources["limits"])


def _peak_requests(steps: list[list[JSON]]) -> Object:
    """Containers start in order, and all but plain init containers stay."""
    peaks = {}
    for name in ("cpu", "memory"):
        running = peak = 0
        for stays, requests in steps:
            if name in requests:
                amount = parse_quantity(requests[name])
                peak = max(peak, running + amount.nanos)
                running += amount.nanos if stays else 0
                peaks[name] = str(Quantity(peak, amount.notation))
    return peaks


def _copy_apparmor(pod: Object, container: Object) -> None:
    written = dig(pod, ("metadata", "annotations", f"{_APPARMOR}{container.get('name')}"))
    profile: JSON
    if type(written) is not str:
        profile = written
    elif written.startswith("localhost/"):
        profile = {"type": "Localhost", "localhostProfile": written.removeprefix("localhost/")}
    else:
        profile = {"type": _APPARMOR_TYPES[written]} if written in _APPARMOR_TYPES else None
    if profile and profile != dig(pod, ("spec", "securityContext", "appArmorProfile")):
        derive(container, "securityContext", dict)
        derive(section(container, "securityContext"), "appArmorProfile", lambda: profile)


def _append(target: Object, key: str, item: JSON) -> None:
    derive(target, key, list)
    if type(target.get(key)) is list:
        target[key].append(item)


def _mount_token(spec: Object, containers: list[Object], world: OfflineWorld, namespace: str) -> None:
    for key in ("serviceAccountName", "serviceAccount"):
        derive(spec, key, lambda: "default")
    account = world.find("", "ServiceAccount", namespace, spec.get("serviceAccountName")) or {}
    derive(spec, "imagePullSecrets", lambda: account.get("imagePullSecrets"))
    wanted = dig(spec, ("automountServiceAccountToken",))
    if wanted is None:
        wanted = account.get("automountServiceAccountToken", True)
    needy = [c for c in containers if all(m.get("mountPath") != _TOKEN_PATH for m in maps_in(c, "volumeMounts"))]
    if not (wanted and needy):
        return
    hole = wanted if type(wanted) is Unknown else None
    for container in needy:
        _append(container, "volumeMounts", hole or {"name": _TOKEN_VOLUME, "readOnly": True, "mountPath": _TOKEN_PATH})
    projected = {"sources": _TOKEN_SOURCES, "defaultMode": 420}
    _append(spec, "volumes", hole or {"name": _TOKEN_VOLUME, "projected": projected})


def _tolerate_outages(spec: Object) -> None:
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"):
        own = maps_in(spec, "tolerations")
        if not any(t.get("key", key) == key and t.get("effect", "NoExecute") == "NoExecute" for t in own):
            toleration = {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            _append(spec, "tolerations", toleration)


def _priority(name: str | None, world: OfflineWorld) -> JSON:
    if name is None:
        return 0
    return _SYSTEM_PRIORITIES.get(name) or dig(world.find("scheduling.k8s.io", "PriorityClass", "", name), ("value",))
