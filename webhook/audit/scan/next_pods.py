"""The ReplicaSet, Job and Pod that a stored controller would make next.

An idle CronJob, or a Deployment at zero, has no pods to decide. Its next ones still have to get past the policies.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Final

from webhook.base.data import Object, Path, dig, overlaps
from webhook.engine.exceptions import Search
from webhook.engine.lookups import Source, UnknownError
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kube.pod_defaults import GENERATED
from webhook.kube.prediction import kinds_that_fill, prediction_for, with_controller_fields
from webhook.kube.schema.decode import SchemaProblem, is_usable
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.simulate.defaults import MAX_PREFIX, UID, with_defaults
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
#: The field of a new pod that `with_defaults` sets, and `kube.prediction` does not.
_NOT_PREDICTED: Final = ("status",)


class NextPods:
    """Builds what controllers would make next.

    `reads` are the paths that the rules on Pods read, and `kinds` those that rules on templates need besides.
    """

    def __init__(
        self, reads: Collection[Path], kinds: set[tuple[str, str]], fetch: Callable[[Source], Iterable[Object]]
    ) -> None:
        self._fetch = fetch
        self._sources = {kind: Source(group, kind) for group, kind in kinds | kinds_that_fill(reads)}
        #: The objects that fill in something which a rule reads of a pod. No others are fetched.
        self.others = OfflineLookups(alongside=self._objects)
        self._can_predict = not any(overlaps(read, _NOT_PREDICTED) for read in reads)
        self._prediction = prediction_for("", "PodTemplate", ("template",), reads)

    def _objects(self, kind: str) -> Iterable[Object]:
        try:
            return self._fetch(self._sources[kind]) if kind in self._sources else ()
        except UnknownError:  # The report names the kind as not audited.
            return ()

    def made_by(
        self, controller: Object, target: Target, pod_path: Path, namespace: str, now: float
    ) -> Iterator[tuple[Target, Object]]:
        """Each object as a webhook would get it. One that the API server would refuse as malformed ends the chain."""
        while target is not POD:
            name = str(dig(controller, ("metadata", "name")))
            made = _next_object(controller, name, target, pod_path, now)
            made["metadata"]["namespace"] = namespace
            owner = {"apiVersion": controller["apiVersion"], "kind": controller["kind"], "name": name, "uid": UID}
            made["metadata"]["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
            if made["kind"] == "Pod" and self.is_predictable(made, target):
                metadata = made["metadata"] = {key: value for key, value in made["metadata"].items() if value}
                metadata.setdefault("name", metadata["generateName"][:MAX_PREFIX] + GENERATED)
                made = self._prediction.pod(made, made, self.others, namespace) if self._prediction else made
            elif made["kind"] != "ReplicaSet":  # A ReplicaSet has its Deployment's defaults already.
                problems: list[SchemaProblem] = []
                made = with_defaults(made, self.others, namespace, problems)
                if not is_usable(problems):
                    return
            target = INTERMEDIATE.get((target.group, target.kind), POD)
            controller, pod_path = made, ("spec", "template")
            yield target, made

    def is_predictable(self, template: Object, controller: Target) -> bool:
        """Whether `kube.prediction` gives a template's pod all that the rules read. `with_defaults` is much slower."""
        # The API server gives the template of a built-in controller its defaults, and `schedulerName` is one.
        is_defaulted = (controller.group, controller.kind) in POD_PATHS and "schedulerName" in section(template, "spec")
        return is_defaulted and self._can_predict


def may_differ_from_running(controller: Object) -> bool:
    """Whether the next pod of a controller may come from another template than its running ones did."""
    on_delete = dig(controller, ("spec", "updateStrategy", "type")) == "OnDelete"
    return bool(controller["kind"] == "CronJob" or on_delete or dig(controller, ("spec", "paused")))


def _labels_and_annotations(template: Object) -> Object:
    metadata = section(template, "metadata")
    return {"labels": section(metadata, "labels"), "annotations": section(metadata, "annotations")}


def _next_object(controller: Object, name: str, target: Target, pod_path: Path, now: float) -> Object:
    """The next object that a controller would send to the API server."""
    kind, spec = (target.group, target.kind), section(controller, "spec")
    if kind == ("batch", "CronJob"):
        # A Job is named after its minute, counted from 1970. Rounded to the day, it is the same in every scan.
        job = section(spec, "jobTemplate")
        metadata = _labels_and_annotations(job) | {"name": f"{name}-{int(now) // 86400 * 1440}"}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job.get("spec")}
    template = with_controller_fields(*kind, section(controller, *map(str, pod_path)), controller)
    metadata = _labels_and_annotations(template)
    if kind == ("apps", "Deployment"):
        metadata |= {"name": f"{name}-{GENERATED}", "annotations": _labels_and_annotations(controller)["annotations"]}
        spec = {"replicas": spec.get("replicas") or 1, "selector": spec.get("selector"), "template": template}
        return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    metadata["generateName"] = f"{name}-"
    if kind == ("apps", "StatefulSet"):
        metadata["name"] = dig(template, ("spec", "hostname"))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec")}


def exceptions_for_other_containers(policies: PolicySet, request: Request) -> Iterator[str]:
    """The exceptions that match a predicted pod but none of its containers. They may be for an injected sidecar."""
    request.find_pod(())
    containers = [(dig(each, ("name",)), dig(each, ("image",))) for each in request.containers]
    rules = policies.plan(POD).rules
    found = policies.exception_index.find(Search(request, rules, None))
    for exception in (each for each in found if any(map(each.is_for, rules))):
        scope = exception.scope
        if scope.selects(POD) and not any(exception.names(request, *each) for each in containers):
            try:
                matches = scope.applies is None or scope.applies(request)
            except UnknownError:
                matches = True
            if matches:
                yield exception.name
