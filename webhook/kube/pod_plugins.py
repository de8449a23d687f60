"""What the API server's admission plugins add to a new Pod from other objects: limits, its account and its classes.

Each function takes a map with the pod's `metadata` and `spec`, those objects and the pod's namespace, which may be
unknown. It is as safe and as quick as those of `pod_defaults`. An object that is not at hand adds nothing.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Final, Protocol

from webhook.base.data import JSON, Object, Unknown, children, dig, find_unknown
from webhook.base.partial_data import appended, defaulted, edited, items_at
from webhook.kube import pod_defaults

#: A group and a kind.
LIMIT_RANGE: Final = ("", "LimitRange")
ACCOUNT: Final = ("", "ServiceAccount")
PRIORITY_CLASS: Final = ("scheduling.k8s.io", "PriorityClass")
RUNTIME_CLASS: Final = ("node.k8s.io", "RuntimeClass")
#: The fields of a ServiceAccount that bear on its pods.
ACCOUNT_SETTINGS: Final = ("automountServiceAccountToken", "imagePullSecrets")
LIMIT_NOTE: Final = ("metadata", "annotations", "kubernetes.io/limit-ranger")

_DEFAULT_FIELDS: Final = (("limits", "default"), ("requests", "defaultRequest"))
_SYSTEM_CLASSES: Final = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class OtherObjects(Protocol):
    """The objects from which defaults come."""

    @property
    def unknowns(self) -> Collection[object]:
        """Not empty once an object has been given that is partly unknown."""
        return ()

    def find(self, group: str, kind: str, namespace: str, name: JSON) -> Object | None:
        """One object. A cluster might hold it even if this gives None."""
        return None

    def known(self, group: str, kind: str, namespace: str = "") -> Sequence[Object]:
        """The objects of a kind in order of name, in one namespace or in all."""
        return ()


class NoOtherObjects(OtherObjects):
    """For look-ups that have none."""


def with_limit_ranges(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    for key, amounts in _default_amounts(pod, others, namespace):
        pod = pod_defaults.with_containers(pod, partial(pod_defaults.with_amounts, key=key, defaults=amounts))
    return pod


def _default_amounts(pod: JSON, others: OtherObjects, namespace: JSON) -> list[tuple[str, JSON]]:
    """What each LimitRange gives to a container's `limits` and to its `requests`, unless all have it already."""
    hidden = namespace if type(namespace) is Unknown else None
    if not (hidden or (namespace and type(namespace) is str)):
        return []
    found = []
    for limit_range in others.known(*LIMIT_RANGE, "" if hidden else namespace):
        for item in items_at(limit_range, "spec", "limits"):
            scope = dig(item, ("type",))
            for key, field in _DEFAULT_FIELDS if scope == "Container" or type(scope) is Unknown else ():
                if (amounts := dig(item, (field,))) and _any_lacks(pod, key, amounts):
                    found.append((key, hidden or find_unknown(scope) or amounts))
    return found


def _any_lacks(pod: JSON, key: str, amounts: JSON) -> bool:
    for list_name in pod_defaults.STARTING_LISTS:
        for container in items_at(pod, "spec", list_name):
            own = dig(container, ("resources", key))
            if not (type(own) is type(amounts) is dict and amounts.keys() <= own.keys()):
                return True
    return False


def with_limit_note(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    """Add the annotation that lists what `with_limit_ranges`, which must follow, sets."""
    if not _default_amounts(pod, others, namespace):
        return pod
    before = pod_defaults.with_requests(pod)
    after = with_limit_ranges(before, others, namespace)
    notes, shown = [], []
    for key, noun in (("containers", "container"), ("initContainers", "init container")):
        for old, new in zip(items_at(before, "spec", key), items_at(after, "spec", key), strict=True):
            name = dig(new, ("name",))
            for amount in ("request", "limit"):
                had, has = (dig(each, ("resources", f"{amount}s")) for each in (old, new))
                shown.append([name, has])
                if added := {resource for resource, _ in children(has)} - {resource for resource, _ in children(had)}:
                    notes.append(f"{', '.join(sorted(map(str, added)))} {amount} for {noun} {name}")
    note = find_unknown(shown) or (notes and f"LimitRanger plugin set: {'; '.join(notes)}")
    return edited(pod, LIMIT_NOTE, lambda _: note) if note else pod


def with_pull_secrets(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    key = "imagePullSecrets"
    return edited(pod, ("spec", key), lambda own: own or _of_account(pod, others, namespace, key))


def with_token_volume(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    return pod_defaults.with_token_volume(pod, _account_wants_token(pod, others, namespace))


def with_token_mounts(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    return pod_defaults.with_token_mounts(pod, _account_wants_token(pod, others, namespace))


def _account_wants_token(pod: JSON, others: OtherObjects, namespace: JSON) -> JSON:
    key = "automountServiceAccountToken"
    # The pod's own choice comes first, and then its account need not be read.
    wants = _of_account(pod, others, namespace, key) if dig(pod, ("spec", key)) is None else None
    return True if wants is None else wants


def _of_account(pod: JSON, others: OtherObjects, namespace: JSON, key: str) -> JSON:
    """A setting of the pod's ServiceAccount. If the input hides which that is, unknown if any has the setting."""
    name = pod_defaults.account_name(pod)
    if type(name) is type(namespace) is str:
        account = others.find(*ACCOUNT, namespace, name)
        return account and account.get(key)
    unknown = find_unknown([name, namespace])
    return unknown if unknown and any(key in each for each in others.known(*ACCOUNT)) else None


def with_priority(pod: JSON, others: OtherObjects, _: JSON = "") -> JSON:
    """Name the default PriorityClass in a pod that has no priority, and copy the settings of the pod's class."""

    def default_class() -> JSON:
        classes = (each for each in others.known(*PRIORITY_CLASS) if each.get("globalDefault"))
        found = [[each.get("value"), each["metadata"]["name"], each["globalDefault"]] for each in classes]
        return find_unknown(found) or min(found, default=[0, None])[1]

    def of_class(key: str) -> JSON:
        if type(name) is not str:
            return name if type(name) is Unknown else None
        return dig(others.find(*PRIORITY_CLASS, "", name), (key,))

    def priority() -> JSON:
        return (type(name) is str and _SYSTEM_CLASSES.get(name)) or of_class("value") if name else 0

    if dig(pod, ("spec", "priority")) is None:
        pod = edited(pod, ("spec", "priorityClassName"), lambda own: own or default_class())
    name = dig(pod, ("spec", "priorityClassName"))
    pod = edited(pod, ("spec", "priority"), lambda own: priority() if own is None else own)
    policy = ("spec", "preemptionPolicy")
    return edited(pod, policy, lambda own: own or of_class("preemptionPolicy") or "PreemptLowerPriority")


def with_runtime(pod: JSON, others: OtherObjects, _: JSON = "") -> JSON:
    """Add the overhead, the node selector and the tolerations of the pod's RuntimeClass."""
    name = dig(pod, ("spec", "runtimeClassName"))
    runtime: JSON = others.find(*RUNTIME_CLASS, "", name) if name and type(name) is str else None
    if type(name) is Unknown and others.known(*RUNTIME_CLASS):
        runtime = name
    if not runtime:
        return pod
    pod = defaulted(pod, ("spec", "overhead"), dig(runtime, ("overhead", "podFixed")))
    if selector := dig(runtime, ("scheduling", "nodeSelector")):
        pod = edited(pod, ("spec", "nodeSelector"), partial(_joined_selectors, selector))
    own = items_at(pod, "spec", "tolerations")
    for each in items_at(runtime, "scheduling", "tolerations"):
        if each not in own:
            pod = edited(pod, ("spec",), partial(appended, key="tolerations", item=each))
    return pod


def _joined_selectors(added: JSON, own: JSON) -> JSON:
    own = own or {}
    return find_unknown([added, own]) or (added | own if type(added) is type(own) is dict else own)
