"""The defaults that a Pod gets and a pod template does not, as far as they follow from the pod alone.

Each function takes a map with the pod's `metadata` and `spec`, and returns one that shares every unchanged part with
it. Any input is safe. A default that depends on an unknown value is unknown. List items keep their indexes. They run
in every review of a workload, so they must be quick.
"""

from collections.abc import Callable
from typing import Final

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig, find_unknown
from webhook.base.partial_data import appended, defaulted, each_edited, edited, items_at
from webhook.kube.quantity import Quantity, parse_quantity

#: Stands for the part of a name that the cluster makes up.
GENERATED: Final = "xxxxx"
#: The lists of containers that a pod is created with.
STARTING_LISTS: Final = ("initContainers", "containers")
OUTAGE_TAINTS: Final = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")

_TOKEN_PATH: Final = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_MOUNT: Final = {"name": f"kube-api-access-{GENERATED}", "readOnly": True, "mountPath": _TOKEN_PATH}
_NAMESPACE_FILE: Final = {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
_TOKEN_SOURCES: Final = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [_NAMESPACE_FILE]}},
]
_TOKEN_VOLUME: Final = {"name": _TOKEN_MOUNT["name"], "projected": {"sources": _TOKEN_SOURCES, "defaultMode": 420}}
APPARMOR_ANNOTATION: Final = "container.apparmor.security.beta.kubernetes.io/"
APPARMOR_PROFILES: Final = {"runtime/default": {"type": "RuntimeDefault"}, "unconfined": {"type": "Unconfined"}}


def with_containers(pod: JSON, change: Callable[[Object], JSON]) -> JSON:
    if type(spec := pod.get("spec")) is not dict:
        return pod
    return {**pod, "spec": each_edited(each_edited(spec, "initContainers", change), "containers", change)}


def with_amounts(holder: JSON, key: str, defaults: JSON) -> JSON:
    """A container or a pod's spec with `defaults` for the `limits` or `requests` that it lacks."""

    def merge(own: JSON) -> JSON:
        if own is None:
            return dict(defaults) if type(defaults) is dict else defaults
        if type(own) is not dict:
            return own
        if type(defaults) is Unknown:
            return {OTHER_KEYS: defaults, **own}
        for name, amount in defaults.items():
            if own.get(name) is None:
                own = defaulted(own, (name,), amount)
        return own

    return edited(holder, ("resources", key), merge) if defaults and type(defaults) in (dict, Unknown) else holder


def with_requests(pod: JSON) -> JSON:
    """Default a container's requests to its limits, and a limited pod's to its containers' or to its own limits."""
    pod = with_containers(pod, lambda each: with_amounts(each, "requests", dig(each, ("resources", "limits"))))
    limits = dig(pod, ("spec", "resources", "limits"))
    if not limits:
        return pod
    steps = [
        [key == "containers" or dig(container, ("restartPolicy",)), dig(container, ("resources", "requests"))]
        for key in STARTING_LISTS
        for container in items_at(pod, "spec", key)
    ]
    peak = limits if type(limits) is Unknown else find_unknown(steps) or _peak_requests(steps)
    return edited(pod, ("spec",), lambda spec: with_amounts(with_amounts(spec, "requests", peak), "requests", limits))


def _peak_requests(steps: list[list[JSON]]) -> Object:
    """The most that a pod requests at once. Each step is whether a container keeps running, and its requests."""
    peaks = {}
    for name in ("cpu", "memory"):
        running = peak = 0
        for stays, requests in steps:
            try:
                amount = parse_quantity(str(requests[name]))
            except (KeyError, TypeError, ValueError):
                continue
            peak = max(peak, running + amount.nanos)
            running += amount.nanos if stays else 0
            peaks[name] = str(Quantity(peak, amount.notation))
    return peaks


def with_host_ports(pod: JSON) -> JSON:
    """On the host's network, every container port is a host port."""
    host_network = dig(pod, ("spec", "hostNetwork"))
    if not host_network:
        return pod

    def publish(port: Object) -> JSON:
        number = host_network if type(host_network) is Unknown else dig(port, ("containerPort",))
        return edited(port, ("hostPort",), lambda own: own or number)

    return with_containers(pod, lambda container: each_edited(container, "ports", publish))


def with_apparmor_fields(pod: JSON) -> JSON:
    """The older AppArmor annotation fills a container's `appArmorProfile`."""
    annotations = dig(pod, ("metadata", "annotations"))
    keys = annotations if type(annotations) is dict else ()
    if type(annotations) is not Unknown and not any(key is OTHER_KEYS or APPARMOR_ANNOTATION in key for key in keys):
        return pod

    def copy(container: Object) -> JSON:
        written = dig(annotations, (f"{APPARMOR_ANNOTATION}{container.get('name')}",))
        profile: JSON = written if type(written) is Unknown else APPARMOR_PROFILES.get(str(written))
        if type(written) is str and written.startswith("localhost/"):
            profile = {"type": "Localhost", "localhostProfile": written.removeprefix("localhost/")}
        if not profile or profile == dig(pod, ("spec", "securityContext", "appArmorProfile")):
            return container
        return defaulted(container, ("securityContext", "appArmorProfile"), profile)

    return with_containers(pod, copy)


def with_service_links(pod: JSON) -> JSON:
    return defaulted(pod, ("spec", "enableServiceLinks"), True)


def account_name(pod: JSON) -> JSON:
    return dig(pod, ("spec", "serviceAccountName")) or dig(pod, ("spec", "serviceAccount")) or "default"


def with_service_account(pod: JSON) -> JSON:
    name = account_name(pod)
    for key in ("serviceAccountName", "serviceAccount"):
        pod = edited(pod, ("spec", key), lambda own: own or name)
    return pod


def with_token_volume(pod: JSON, account_wants: JSON) -> JSON:
    """Add the volume with the service account's token, if any container gets it."""
    spec, unknown = pod.get("spec"), None
    for key in STARTING_LISTS:
        for container in items_at(spec, key):
            if (gets := _gets_token(spec, container, account_wants)) is True:
                return {**pod, "spec": appended(spec, "volumes", _TOKEN_VOLUME)}
            unknown = unknown or gets
    return {**pod, "spec": appended(spec, "volumes", _TOKEN_VOLUME, unknown)} if unknown else pod


def with_token_mounts(pod: JSON, account_wants: JSON) -> JSON:
    """Mount the token. This must follow `with_token_volume`, which would take these mounts for the containers' own."""

    def mount(container: Object) -> JSON:
        gets = _gets_token(pod["spec"], container, account_wants)
        return appended(container, "volumeMounts", _TOKEN_MOUNT, None if gets is True else gets) if gets else container

    return with_containers(pod, mount)


def _gets_token(spec: JSON, container: JSON, account_wants: JSON) -> JSON:
    """True, False or an `Unknown`. The pod's choice comes before its account's, and a container's own mount stays."""
    wanted = dig(spec, ("automountServiceAccountToken",))
    if not (wanted := account_wants if wanted is None else wanted):
        return False
    unknown = wanted if type(wanted) is Unknown else None
    for mount in items_at(container, "volumeMounts"):
        path = dig(mount, ("mountPath",))
        if path == _TOKEN_PATH:
            return False
        if not unknown and type(path) is Unknown:
            unknown = path
    return unknown or True


def with_outage_tolerations(pod: JSON) -> JSON:
    """A pod that has no toleration for its node's outages gets one of five minutes."""
    own = [[dig(each, ("key",)), dig(each, ("effect",))] for each in items_at(pod, "spec", "tolerations")]

    def tolerate(spec: JSON) -> JSON:
        for taint in OUTAGE_TAINTS:
            if not any((key or taint) == taint and (effect or "NoExecute") == "NoExecute" for key, effect in own):
                toleration = {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
                spec = appended(spec, "tolerations", toleration, find_unknown(own))
        return spec

    return edited(pod, ("spec",), tolerate)
