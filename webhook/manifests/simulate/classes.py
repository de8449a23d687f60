"""What the API server's admission plugins take from the cluster's storage, ingress, priority and runtime classes.

They act when an object is created. `stored` is the object as the cluster has it, which keeps what it got then.
"""

from typing import Final, NamedTuple

from webhook.base.data import JSON, Object, Unknown, dig, find_unknown
from webhook.kube.pod_defaults import items_at
from webhook.manifests.simulate.filling import Supplied, derive, maps_in, section


class _ClassChoice(NamedTuple):
    field: str  # The field of `spec` that names the class.
    older_annotation: str  # The annotation that named the class before the field existed.
    class_kind: tuple[str, str]
    default_marks: tuple[str, ...]  # The annotations that make a class the default.


_DEFAULT_CLASSES: Final = {
    "PersistentVolumeClaim": _ClassChoice(
        "storageClassName",
        "volume.beta.kubernetes.io/storage-class",
        ("storage.k8s.io", "StorageClass"),
        ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"),
    ),
    "Ingress": _ClassChoice(
        "ingressClassName",
        "kubernetes.io/ingress.class",
        ("networking.k8s.io", "IngressClass"),
        ("ingressclass.kubernetes.io/is-default-class",),
    ),
}
_SYSTEM_PRIORITIES: Final = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_POD_FIELDS: Final = ("priorityClassName", "priority", "preemptionPolicy", "overhead")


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
    classes = supplied.known("scheduling.k8s.io", "PriorityClass")
    if "priority" not in spec:
        defaults = [
            [dig(each, ("value",)), each["metadata"]["name"], each["globalDefault"]]
            for each in classes
            if each.get("globalDefault")
        ]
        derive(spec, "priorityClassName", lambda: find_unknown(defaults) or min(defaults, default=[0, None])[1])

    def of_class(name: str | None, key: str) -> JSON:
        return dig(supplied.find("scheduling.k8s.io", "PriorityClass", "", name), (key,))

    derive(
        spec,
        "priority",
        lambda name: _SYSTEM_PRIORITIES.get(name) or of_class(name, "value") if name else 0,
        "priorityClassName",
    )
    derive(
        spec,
        "preemptionPolicy",
        lambda name: of_class(name, "preemptionPolicy") or "PreemptLowerPriority",
        "priorityClassName",
    )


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
