"""The ReplicaSet, Job and Pod that a stored controller would make next.

An idle CronJob, or a Deployment at zero, has no pods to judge. Its next ones still have to get past the policies.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Final

from webhook.base.data import Object, Path, dig
from webhook.engine.lookups import Source, UnknownError
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request, Target
from webhook.kube.pod_defaults import GENERATED
from webhook.kube.prediction import with_controller_fields
from webhook.kube.schema.decode import Flaw
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.manifests.simulate.defaults import UID, with_defaults
from webhook.manifests.simulate.filling import section
from webhook.manifests.simulate.lookups import OfflineLookups

POD: Final = Target.of("v1", "Pod")
#: By controller, what it makes on the way to its pods.
INTERMEDIATE: Final = {
    ("apps", "Deployment"): Target.of("apps/v1", "ReplicaSet"),
    ("batch", "CronJob"): Target.of("batch/v1", "Job"),
}
#: What this module reads of a controller.
READS: Final[frozenset[Path]] = frozenset({("metadata", "annotations"), ("spec",)})
#: The kinds from which the API server fills in a pod, each with its group and the fields of `spec` that it affects.
_DEFAULTS: Final[dict[str, tuple[str, list[Path]]]] = {
    "LimitRange": ("", [(key, "resources") for key in CONTAINER_LISTS]),
    "ServiceAccount": ("", [("volumes",), ("imagePullSecrets",), *((key, "volumeMounts") for key in CONTAINER_LISTS)]),
    "PriorityClass": ("scheduling.k8s.io", [("priority",)]),
}


def pod_defaults(reads: Iterable[Path], fetch: Callable[[Source], Iterable[Object]]) -> OfflineLookups:
    """The objects that give a pod its defaults. A kind is fetched only if it affects the `reads` of rules on Pods."""
    fields = {tuple(step for step in path if type(step) is str) for path in reads}

    def supplied(kind: str) -> Iterable[Object]:
        group, affected = _DEFAULTS.get(kind, ("", []))
        paths = [("spec", *path) for path in affected]
        is_read = any(path[: len(field)] == field[: len(path)] for path in paths for field in fields)
        try:
            return fetch(Source(group, kind)) if is_read else ()
        except UnknownError:  # The report names it as not audited.
            return ()

    return OfflineLookups(alongside=supplied)


def may_differ_from_running(controller: Object) -> bool:
    """Whether the next pod of a controller may come from another template than its running ones did."""
    on_delete = dig(controller, ("spec", "updateStrategy", "type")) == "OnDelete"
    return bool(controller["kind"] == "CronJob" or on_delete or dig(controller, ("spec", "paused")))


def next_dependents(
    controller: Object, target: Target, pod_path: Path, namespace: str, defaults: OfflineLookups, now: float
) -> Iterator[tuple[Target, Object]]:
    """Each object as a webhook would get it. One that the API server would refuse as malformed ends the chain."""
    while target is not POD:
        name = str(dig(controller, ("metadata", "name")))
        owner = {key: controller[key] for key in ("apiVersion", "kind")}
        owner |= {"name": name, "uid": UID, "controller": True, "blockOwnerDeletion": True}
        made = _made_by(controller, name, target, pod_path, now)
        made["metadata"] |= {"namespace": namespace, "ownerReferences": [owner]}
        flaws: list[Flaw] = []
        if made["kind"] != "ReplicaSet":  # That has its Deployment's defaults already.
            made = with_defaults(made, defaults, namespace, flaws)
        if not all(flaw.unknown for flaw in flaws):
            return
        controller, target, pod_path = made, INTERMEDIATE.get((target.group, target.kind), POD), ("spec", "template")
        yield target, made


def _marks(template: Object) -> Object:
    return {key: section(template, "metadata", key) for key in ("labels", "annotations")}


def _made_by(controller: Object, name: str, target: Target, pod_path: Path, now: float) -> Object:
    kind, spec = (target.group, target.kind), section(controller, "spec")
    if kind == ("batch", "CronJob"):
        # A Job is named after its minute, counted from 1970. Rounded to the day, it is the same in every scan.
        job = section(spec, "jobTemplate")
        metadata = _marks(job) | {"name": f"{name}-{int(now) // 86400 * 1440}"}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job.get("spec")}
    template = with_controller_fields(*kind, section(controller, *map(str, pod_path)), controller)
    metadata = _marks(template)
    if kind == ("apps", "Deployment"):
        metadata |= {"name": f"{name}-{GENERATED}", "annotations": _marks(controller)["annotations"]}
        spec = {"replicas": spec.get("replicas") or 1, "selector": spec.get("selector"), "template": template}
        return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    metadata["generateName"] = f"{name}-"
    if kind == ("apps", "StatefulSet"):
        metadata["name"] = dig(template, ("spec", "hostname"))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec")}


def for_other_containers(policies: PolicySet, request: Request) -> Iterator[str]:
    """The exceptions that match a predicted pod but none of its containers. They may be for an injected sidecar."""
    request.find_pod(())
    containers = [(dig(each, ("name",)), dig(each, ("image",))) for each in request.containers]
    rules = policies.plan(POD).rules
    for exception in {each for rule in rules for each in policies.exceptions_for(rule, request.namespace)}:
        scope = exception.scope
        if scope.selects(POD) and not any(exception.names(request, *each) for each in containers):
            try:
                matches = scope.applies is None or scope.applies(request)
            except UnknownError:
                matches = True
            if matches:
                yield exception.name
