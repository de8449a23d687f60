"""The defaults that a Pod gets and a pod template does not, as far as they follow from the pod alone.

Each function takes a map with the pod's `metadata` and `spec`, and returns one that shares every unchanged part with
it. Input of any shape is safe. A default that depends on an unknown value is unknown. List items keep their indexes.
"""

from collections.abc import Callable
from typing import Final

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown, dig, find_unknown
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
_APPARMOR: Final = "container.apparmor.security.beta.kubernetes.io/"
_APPARMOR_TYPES: Final = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}


def edited(value: JSON, path: Path, change: Callable[[JSON], JSON]) -> JSON:
    """`value` with `change` applied at `path`.

    Missing maps on the way are made. Where the way is unknown or has another type, nothing changes.
    """
    holders = []
    old = value
    for step in path:
        holder = {} if old is None else old
        if type(holder) is not dict or (step not in holder and OTHER_KEYS in holder):
            return value
        holders.append((holder, step))
        old = holder.get(step)
    new = change(old)
    if new is old:
        return value
    for holder, step in reversed(holders):
        new = {**holder, step: new}
    return new


def each_edited(value: JSON, path: Path, change: Callable[[Object], JSON]) -> JSON:
    """`value` with `change` applied to each map in the list at `path`."""
    if type(dig(value, path)) is not list:
        return value
    return edited(value, path, lambda items: [change(item) if type(item) is dict else item for item in items])


def defaulted(value: JSON, path: Path, default: JSON) -> JSON:
    """`value` with `default` at `path`, if nothing is there."""
    return edited(value, path, lambda own: default if own is None else own)


def appended(value: JSON, path: Path, item: Object, doubt: Unknown | None = None) -> JSON:
    """`value` with `item` at the end of the list at `path`. With a `doubt`, the item may or may not be there."""
    added = [dict.fromkeys(item, doubt) if doubt else item]
    return edited(
        value, path, lambda items: added if items is None else items + added if type(items) is list else items
    )


def items_at(value: JSON, *path: str) -> list[JSON]:
    """The items of the list at `path`. An unknown list is one unknown item."""
    items = dig(value, path)
    return items if type(items) is list else [items] if type(items) is Unknown else []


def with_containers(pod: JSON, change: Callable[[Object], JSON]) -> JSON:
    for key in STARTING_LISTS:
        pod = each_edited(pod, ("spec", key), change)
    return pod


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
            own = defaulted(own, (name,), amount)
        return own

    return edited(holder, ("resources", key), merge) if defaults and type(defaults) in (dict, Unknown) else holder


def with_requests(pod: JSON) -> JSON:
    """A container requests its limits. A pod with its own limits requests what its containers do, or those limits."""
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
    """Containers start in order, and all but plain init containers stay."""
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

    return with_containers(pod, lambda container: each_edited(container, ("ports",), publish))


def with_apparmor_fields(pod: JSON) -> JSON:
    """The older AppArmor annotation fills a container's `appArmorProfile`."""
    annotations = dig(pod, ("metadata", "annotations"))

    def copy(container: Object) -> JSON:
        written = dig(annotations, (f"{_APPARMOR}{container.get('name')}",))
        profile: JSON
        if type(written) is not str:
            profile = written if type(written) is Unknown else None
        elif written.startswith("localhost/"):
            profile = {"type": "Localhost", "localhostProfile": written.removeprefix("localhost/")}
        else:
            profile = {"type": _APPARMOR_TYPES[written]} if written in _APPARMOR_TYPES else None
        if not profile or profile == dig(pod, ("spec", "securityContext", "appArmorProfile")):
            return container
        return defaulted(container, ("securityContext", "appArmorProfile"), profile)

    return with_containers(pod, copy) if annotations else pod


def with_service_links(pod: JSON) -> JSON:
    return defaulted(pod, ("spec", "enableServiceLinks"), True)


def with_service_account(pod: JSON) -> JSON:
    name = dig(pod, ("spec", "serviceAccountName")) or dig(pod, ("spec", "serviceAccount")) or "default"
    for key in ("serviceAccountName", "serviceAccount"):
        pod = edited(pod, ("spec", key), lambda own: own or name)
    return pod


def with_token_volume(pod: JSON, account_wants: JSON = True) -> JSON:
    """The service account's token is a volume if any container gets it."""
    doubt = None
    for key in STARTING_LISTS:
        for container in items_at(pod, "spec", key):
            if (gets := _gets_token(pod, container, account_wants)) is True:
                return appended(pod, ("spec", "volumes"), _TOKEN_VOLUME)
            doubt = doubt or gets or None
    return appended(pod, ("spec", "volumes"), _TOKEN_VOLUME, doubt) if doubt else pod


def with_token_mounts(pod: JSON, account_wants: JSON = True) -> JSON:
    """Comes after `with_token_volume`, which would take these mounts for the containers' own."""

    def mount(container: Object) -> JSON:
        gets = _gets_token(pod, container, account_wants)
        return (
            appended(container, ("volumeMounts",), _TOKEN_MOUNT, None if gets is True else gets) if gets else container
        )

    return with_containers(pod, mount)


def _gets_token(pod: JSON, container: JSON, account_wants: JSON) -> JSON:
    """True, False or an `Unknown`. The pod's choice comes before its account's, and a container's own mount stays."""
    wanted = dig(pod, ("spec", "automountServiceAccountToken"))
    if wanted is None:
        wanted = account_wants
    paths = [dig(mount, ("mountPath",)) for mount in items_at(container, "volumeMounts")]
    if not wanted or _TOKEN_PATH in paths:
        return False
    return wanted if type(wanted) is Unknown else find_unknown(paths) or True


def with_outage_tolerations(pod: JSON) -> JSON:
    """A pod that says nothing of its node's outages stays for five minutes."""
    own = [[dig(each, ("key",)), dig(each, ("effect",))] for each in items_at(pod, "spec", "tolerations")]
    for taint in OUTAGE_TAINTS:
        if not any((key or taint) == taint and (effect or "NoExecute") == "NoExecute" for key, effect in own):
            toleration = {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            pod = appended(pod, ("spec", "tolerations"), toleration, find_unknown(own))
    return pod
