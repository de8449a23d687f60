"""What the API server's built-in admission plugins add to an object, from the cluster's classes, limits and accounts.

They act when an object is created. `stored` is the object as the cluster has it, which keeps what it got then.
"""

from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON, Object, dig, find_unknown
from webhook.kube import pod_defaults, pod_plugins
from webhook.manifests.simulate.filling import Supplied, derive, section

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
    for plugin in (
        pod_plugins.with_limit_note,
        pod_plugins.with_limit_ranges,
        pod_plugins.with_pull_secrets,
        pod_plugins.with_token_volume,
        pod_plugins.with_token_mounts,
    ):
        pod = plugin(pod, supplied, namespace or dig(pod, ("metadata", "namespace")))
    return pod


def fill_from_classes(value: Object, supplied: Supplied, stored: Object | None) -> None:
    """Fill in what a Pod, a PersistentVolumeClaim or an Ingress gets from its class."""
    kind, spec = value["kind"], section(value, "spec")
    if kind == "Pod":
        for key in _POD_FIELDS if stored else ():
            derive(spec, key, lambda key=key: dig(stored, ("spec", key)))
        value.update(pod_plugins.with_runtime(pod_plugins.with_priority(value, supplied), supplied))
    elif kind in _DEFAULT_CLASSES:
        field, older, class_kind, marks = _DEFAULT_CLASSES[kind]
        named = dig(value, ("metadata", "annotations", older))
        if stored:
            derive(spec, field, lambda: dig(stored, ("spec", field)))
        elif type(named) is not str and (name := _default_class(supplied.known(*class_kind), marks)):
            derive(spec, field, lambda: named or name)


def _default_class(classes: Sequence[Object], marks: tuple[str, ...]) -> JSON:
    """The name of the newest class that has one of the annotations `marks`, and of equally new ones the first."""
    values = [[dig(each, ("metadata", "annotations", mark)) for mark in marks] for each in classes]
    marked = [each["metadata"] for each, found in zip(classes, values, strict=True) if "true" in found]
    # A class with no timestamp is yet to be created, and any word sorts after a timestamp.
    newest: Object = max(marked, key=lambda metadata: str(metadata.get("creationTimestamp", "later")), default={})
    return find_unknown(values) or newest.get("name")
