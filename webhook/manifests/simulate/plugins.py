"""What the API server's built-in admission plugins add to an object, from the cluster's classes, limits and accounts.

They act when an object is created. `stored` is the object as the cluster has it, which keeps what it got then.
"""

from functools import partial
from typing import Final

from webhook.base.data import JSON, Object, Unknown, dig, find_unknown
from webhook.base.partial_data import items_at
from webhook.kube import pod_defaults
from webhook.kube.pod_defaults import with_amounts, with_containers
from webhook.manifests.simulate.filling import Supplied, derive, maps_in, section

#: By kind: the field that names a class, the older annotation for it, the class's kind, and the marks of a default.
_DEFAULT_CLASSES: Final = {
    "PersistentVolumeClaim": (
        "storageClassName",
        "volume.beta.kubernetes.io/storage-class",
        ("storage.k8s.io", "StorageClass"),
        ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"),
    ),
    "Ingress": (
        "ingressClassName",
        "kubernetes.io/ingress.class",
        ("networking.k8s.io", "IngressClass"),
        ("ingressclass.kubernetes.io/is-default-class",),
    ),
}
_SYSTEM_CLASSES: Final = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_POD_FIELDS: Final = ("priorityClassName", "priority", "preemptionPolicy", "overhead")
#: The built-in kinds whose defaults depend on other objects.
FILLED_FROM_OTHERS: Final = ("Pod", *_DEFAULT_CLASSES)


def with_pod_defaults(pod: Object, supplied: Supplied, namespace: str) -> Object:
    """A Pod with the defaults of `kube.pod_defaults`, and with what LimitRanges and its ServiceAccount add."""
    derive(pod, "status", lambda: {"phase": "Pending"})
    for step in (
        pod_defaults.with_service_links,
        pod_defaults.with_requests,
        pod_defaults.with_host_ports,
        pod_defaults.with_apparmor_fields,
        pod_defaults.with_service_account,
        pod_defaults.with_outage_tolerations,
    ):
        pod = step(pod)
    for limit_range in supplied.known("", "LimitRange", namespace):
        for item in maps_in(section(limit_range, "spec"), "limits"):
            if item.get("type") == "Container":
                for key, source in (("limits", "default"), ("requests", "defaultRequest")):
                    pod = with_containers(pod, partial(with_amounts, key=key, defaults=item.get(source)))
    account = supplied.find("", "ServiceAccount", namespace, pod["spec"].get("serviceAccountName")) or {}
    derive(pod["spec"], "imagePullSecrets", lambda: account.get("imagePullSecrets"))
    for add_token in (pod_defaults.with_token_volume, pod_defaults.with_token_mounts):
        pod = add_token(pod, account.get("automountServiceAccountToken", True))
    return pod


def fill_from_classes(value: Object, supplied: Supplied, stored: Object | None) -> None:
    """Fill in what a Pod, a PersistentVolumeClaim or an Ingress gets from its class."""
    kind, spec = value["kind"], section(value, "spec")
    if kind == "Pod":
        for key in _POD_FIELDS if stored else ():
            derive(spec, key, lambda key=key: dig(stored, ("spec", key)))
        _fill_priority(spec, supplied)
        _fill_runtime(spec, supplied)
    elif kind in _DEFAULT_CLASSES:
        field, older, class_kind, marks = _DEFAULT_CLASSES[kind]
        named = dig(value, ("metadata", "annotations", older))
        if stored:
            derive(spec, field, lambda: dig(stored, ("spec", field)))
        elif type(named) is not str and (name := _default_class(supplied.known(*class_kind), marks)):
            derive(spec, field, lambda: named or name)


def _default_class(classes: list[Object], marks: tuple[str, ...]) -> JSON:
    """The name of the newest class that has one of the annotations `marks`, and of equally new ones the first."""
    values = [[dig(each, ("metadata", "annotations", mark)) for mark in marks] for each in classes]
    marked = [each["metadata"] for each, found in zip(classes, values, strict=True) if "true" in found]
    # A class with no timestamp is yet to be created, and any word sorts after a timestamp.
    newest: Object = max(marked, key=lambda metadata: str(metadata.get("creationTimestamp", "later")), default={})
    return find_unknown(values) or newest.get("name")


def _fill_priority(spec: Object, supplied: Supplied) -> None:
    if "priority" not in spec:
        classes = (each for each in supplied.known("scheduling.k8s.io", "PriorityClass") if each.get("globalDefault"))
        defaults = [[dig(each, ("value",)), each["metadata"]["name"], each["globalDefault"]] for each in classes]
        derive(spec, "priorityClassName", lambda: find_unknown(defaults) or min(defaults, default=[0, None])[1])

    def of_class(name: str | None, key: str) -> JSON:
        return dig(supplied.find("scheduling.k8s.io", "PriorityClass", "", name), (key,))

    source = "priorityClassName"
    derive(spec, "priority", lambda name: _SYSTEM_CLASSES.get(name) or of_class(name, "value") if name else 0, source)
    derive(spec, "preemptionPolicy", lambda name: of_class(name, "preemptionPolicy") or "PreemptLowerPriority", source)


def _fill_runtime(spec: Object, supplied: Supplied) -> None:
    if not (name := spec.get("runtimeClassName")):
        return
    runtime: JSON = supplied.find("node.k8s.io", "RuntimeClass", "", name)
    if type(name) is Unknown and supplied.known("node.k8s.io", "RuntimeClass"):
        runtime = name
    derive(spec, "overhead", lambda: dig(runtime, ("overhead", "podFixed")))
    if selector := dig(runtime, ("scheduling", "nodeSelector")):
        own = dig(spec, ("nodeSelector",)) or {}
        spec["nodeSelector"] = find_unknown([selector, own]) or selector | own
    own = maps_in(spec, "tolerations")
    if added := [each for each in items_at(runtime, "scheduling", "tolerations") if each not in own]:
        derive(spec, "tolerations", list)
        if type(spec.get("tolerations")) is list:
            spec["tolerations"] = spec["tolerations"] + added
