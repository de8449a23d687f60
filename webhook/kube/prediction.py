"""The pod that a workload's template becomes: what its controller adds, and then what the API server does.

A step runs only for rules that read a field which it writes, and only then are the objects that it needs looked up.
"""

from collections.abc import Callable, Collection
from typing import Final

from msgspec import Struct

from webhook.base.data import EACH_ITEM, JSON, Object, Path, Unknown, dig, find_unknown, overlaps
from webhook.base.partial_data import appended, edited, items_at
from webhook.kube import pod_defaults, pod_plugins
from webhook.kube.pod_defaults import GENERATED, OUTAGE_TAINTS, STARTING_LISTS
from webhook.kube.pod_plugins import OtherObjects

_NAME: Final = ("metadata", "name")
_FIRST_ORDINAL: Final = ("spec", "ordinals", "start")
_SERVICE: Final = ("spec", "serviceName")
_TOLERATIONS: Final = ("spec", "tolerations")
_VOLUMES: Final = ("spec", "volumes")
_INDEX: Final = "batch.kubernetes.io/job-completion-index"
_INDEX_VARIABLE: Final = {
    "name": "JOB_COMPLETION_INDEX",
    "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.labels['{_INDEX}']"}},
}


class _Step(Struct, frozen=True):
    """One thing that a controller or the API server adds to a pod."""

    #: Takes the pod so far and its workload, and returns the pod.
    run: Callable[[JSON, JSON], JSON]
    #: The paths in the pod that it may change, and those that it looks at.
    writes: tuple[Path, ...]
    reads: tuple[Path, ...] = ()
    workload_reads: tuple[Path, ...] = ()


class _Plugin(Struct, frozen=True):
    """One thing that the API server adds to a pod from another object."""

    run: Callable[[JSON, OtherObjects, JSON], JSON]
    #: The group and kind of that object.
    source: tuple[str, str]
    writes: tuple[Path, ...]
    reads: tuple[Path, ...] = ()


class Prediction(Struct, frozen=True):
    steps: tuple[_Step, ...]
    plugins: tuple[_Plugin, ...]
    #: What those look at, as paths from the top of the workload.
    reads: frozenset[Path]

    def pod(self, template: JSON, workload: JSON, others: OtherObjects, namespace: JSON) -> JSON:
        """The pod that a workload's template becomes in a namespace. Changes no argument."""
        if type(template) is dict:
            for step in self.steps:
                template = step.run(template, workload)
            for plugin in self.plugins:
                template = plugin.run(template, others, namespace)
        return template


def prediction_for(group: str, kind: str, pod_path: Path | None, wanted: Collection[Path]) -> Prediction | None:
    """The prediction of the `wanted` paths of a workload's pods. None for a Pod, or if no step changes them."""
    if not pod_path:
        return None
    steps = tuple(
        step for step in (*_BY_CONTROLLER.get((group, kind), ()), *_FOR_EVERY_POD) if _is_wanted(step, wanted)
    )
    plugins = tuple(plugin for plugin in _PLUGINS if _is_wanted(plugin, wanted))
    reads = {(*pod_path, *path) for paths in (*(s.reads for s in steps), *(p.reads for p in plugins)) for path in paths}
    reads.update(*(step.workload_reads for step in steps))
    return Prediction(steps, plugins, frozenset(reads)) if steps or plugins else None


def kinds_that_fill(wanted: Collection[Path]) -> set[tuple[str, str]]:
    """The groups and kinds of the objects from which the API server fills in any of these paths of a pod."""
    return {plugin.source for plugin in _PLUGINS if _is_wanted(plugin, wanted)}


def _is_wanted(step: _Step | _Plugin, wanted: Collection[Path]) -> bool:
    return any(overlaps(read, written) for read in wanted for written in step.writes)


def with_controller_fields(group: str, kind: str, template: Object, workload: JSON) -> JSON:
    """The template with only what the workload's controller adds, before the API server's defaults."""
    for step in _BY_CONTROLLER.get((group, kind), ()):
        template = step.run(template, workload)
    return template


def _in_containers(*path: str) -> tuple[Path, ...]:
    return tuple(("spec", key, EACH_ITEM, *path) for key in STARTING_LISTS)


def _joined(*parts: JSON) -> JSON:
    return find_unknown(list(parts)) or "-".join(map(str, parts))


def _sets(path: Path, value: Callable[[JSON], JSON], *workload_reads: Path) -> _Step:
    """A step that sets a field to `value(workload)`, unless that is None."""

    def run(pod: JSON, workload: JSON) -> JSON:
        return pod if (new := value(workload)) is None else edited(pod, path, lambda _: new)

    return _Step(run, (path,), (), workload_reads)


def _label(key: str, value: Callable[[JSON], JSON] = lambda _: GENERATED, *workload_reads: Path) -> _Step:
    return _sets(("metadata", "labels", key), value, *workload_reads)


def _generated_name(workload: JSON) -> JSON:
    return _joined(dig(workload, _NAME), GENERATED)


def _first_ordinal(stateful_set: JSON) -> JSON:
    return _joined(dig(stateful_set, _FIRST_ORDINAL) or 0)


def _first_pod_name(stateful_set: JSON) -> JSON:
    return _joined(dig(stateful_set, _NAME), _first_ordinal(stateful_set))


def _put(pod: JSON, path: Path, items: list[Object], keys: tuple[str, ...]) -> JSON:
    """Each of `items` replaces the item of the list at `path` that has the same `keys`, or else is added to it."""

    def identity(item: JSON) -> str:
        return repr([dig(item, (key,)) or None for key in keys])

    def put(own: JSON) -> JSON:
        if own is not None and type(own) is not list:
            return own
        left = {identity(item): item for item in items}
        return [left.pop(identity(item), item) for item in own or ()] + [*left.values()]

    return edited(pod, path, put) if items else pod


def _with_claim_volumes(pod: JSON, stateful_set: JSON) -> JSON:
    names = [dig(claim, _NAME) for claim in items_at(stateful_set, "spec", "volumeClaimTemplates")]
    pod_name = _first_pod_name(stateful_set)
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": _joined(name, pod_name)}} for name in names]
    return _put(pod, _VOLUMES, volumes, ("name",))


def _with_daemon_tolerations(pod: JSON, _: JSON) -> JSON:
    def tolerating(taint: str) -> Object:
        return {"key": taint, "operator": "Exists", "effect": "NoExecute" if taint in OUTAGE_TAINTS else "NoSchedule"}

    conditions = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    tolerations = [tolerating(taint) for taint in (*OUTAGE_TAINTS, *(f"node.kubernetes.io/{c}" for c in conditions))]
    no_network = tolerating("node.kubernetes.io/network-unavailable")
    host_network = dig(pod, ("spec", "hostNetwork"))
    if host_network is True:
        tolerations.append(no_network)
    pod = _put(pod, _TOLERATIONS, tolerations, ("key", "operator", "value", "effect"))
    if type(host_network) is Unknown:
        return edited(pod, ("spec",), lambda spec: appended(spec, "tolerations", no_network, host_network))
    return pod


def _indexed_job(spec_path: Path, job_name: Callable[[JSON], JSON]) -> _Step:
    """A step that gives the pod of an Indexed Job its index, taking it for the first pod."""
    mode_path = (*spec_path, "completionMode")
    marks = (("metadata", "labels", _INDEX), ("metadata", "annotations", _INDEX))

    def run(pod: JSON, workload: JSON) -> JSON:
        mode = dig(workload, mode_path)
        unknown = mode if type(mode) is Unknown else None
        if mode != "Indexed" and not unknown:
            return pod

        def tell(container: Object) -> JSON:
            has_own = any(dig(each, ("name",)) == _INDEX_VARIABLE["name"] for each in items_at(container, "env"))
            return container if has_own else appended(container, "env", _INDEX_VARIABLE, unknown)

        for path in marks:
            pod = edited(pod, path, lambda _: unknown or "0")
        pod = edited(pod, ("spec", "hostname"), lambda _: unknown or _joined(job_name(workload), 0))
        return pod_defaults.with_containers(pod, tell)

    writes = (*marks, ("spec", "hostname"), *_in_containers("env"))
    return _Step(run, writes, _in_containers("env", EACH_ITEM, "name"), (mode_path, _NAME))


def _default(run: Callable[[JSON], JSON], writes: tuple[Path, ...], *reads: Path) -> _Step:
    return _Step(lambda pod, _: run(pod), writes, reads)


_JOB_PREFIXES: Final = ("", "batch.kubernetes.io/")
_BY_CONTROLLER: Final[dict[tuple[str, str], tuple[_Step, ...]]] = {
    ("apps", "Deployment"): (_label("pod-template-hash"),),
    ("apps", "DaemonSet"): (
        _label("controller-revision-hash"),
        _label("pod-template-generation", lambda _: "1"),
        _Step(_with_daemon_tolerations, (_TOLERATIONS,), (_TOLERATIONS, ("spec", "hostNetwork"))),
    ),
    ("apps", "StatefulSet"): (
        _label("controller-revision-hash", _generated_name, _NAME),
        _label("statefulset.kubernetes.io/pod-name", _first_pod_name, _NAME, _FIRST_ORDINAL),
        _label("apps.kubernetes.io/pod-index", _first_ordinal, _FIRST_ORDINAL),
        _sets(("spec", "hostname"), _first_pod_name, _NAME, _FIRST_ORDINAL),
        _sets(("spec", "subdomain"), lambda owner: dig(owner, _SERVICE) or None, _SERVICE),
        _Step(
            _with_claim_volumes,
            (_VOLUMES,),
            ((*_VOLUMES, EACH_ITEM, "name"),),
            (("spec", "volumeClaimTemplates", EACH_ITEM, *_NAME), _NAME, _FIRST_ORDINAL),
        ),
    ),
    # The API server has put a Job's own labels into its template already.
    ("batch", "Job"): (_indexed_job(("spec",), lambda job: dig(job, _NAME)),),
    ("batch", "CronJob"): (
        *(_label(f"{prefix}job-name", _generated_name, _NAME) for prefix in _JOB_PREFIXES),
        *(_label(f"{prefix}controller-uid") for prefix in _JOB_PREFIXES),
        _indexed_job(("spec", "jobTemplate", "spec"), _generated_name),
    ),
}

_NAMESPACE: Final = ("metadata", "namespace")
_ACCOUNT: Final = (("spec", "serviceAccountName"), ("spec", "serviceAccount"))
_TOLERATED: Final = ((*_TOLERATIONS, EACH_ITEM, "key"), (*_TOLERATIONS, EACH_ITEM, "effect"))
_MOUNT_PATHS: Final = _in_containers("volumeMounts", EACH_ITEM, "mountPath")
_TOKEN_CHOICE: Final = (("spec", "automountServiceAccountToken"), *_ACCOUNT, *_MOUNT_PATHS)
_FOR_EVERY_POD: Final = (
    _sets(_NAMESPACE, lambda workload: dig(workload, _NAMESPACE), _NAMESPACE),
    _default(
        pod_defaults.with_requests,
        (("spec", "resources", "requests"), *_in_containers("resources", "requests")),
        ("spec", "resources"),
        ("spec", "initContainers", EACH_ITEM, "restartPolicy"),
        *_in_containers("resources"),
    ),
    _default(
        pod_defaults.with_host_ports,
        _in_containers("ports", EACH_ITEM, "hostPort"),
        ("spec", "hostNetwork"),
        *_in_containers("ports", EACH_ITEM, "containerPort"),
    ),
    _default(
        pod_defaults.with_apparmor_fields,
        _in_containers("securityContext", "appArmorProfile"),
        ("metadata", "annotations"),
        ("spec", "securityContext", "appArmorProfile"),
        *_in_containers("name"),
        *_in_containers("securityContext", "appArmorProfile"),
    ),
    _default(pod_defaults.with_service_links, (("spec", "enableServiceLinks"),)),
    _default(pod_defaults.with_service_account, _ACCOUNT, *_ACCOUNT),
    _default(pod_defaults.with_outage_tolerations, (_TOLERATIONS,), *_TOLERATED),
)

_AMOUNTS: Final = (*_in_containers("resources", "limits"), *_in_containers("resources", "requests"))
_PRIORITY: Final = tuple(("spec", key) for key in ("priorityClassName", "priority", "preemptionPolicy"))
_SCHEDULING: Final = (("spec", "overhead"), ("spec", "nodeSelector"), _TOLERATIONS)
_PLUGINS: Final = (
    _Plugin(
        pod_plugins.with_limit_note,
        pod_plugins.LIMIT_RANGE,
        (pod_plugins.LIMIT_NOTE,),
        (*_AMOUNTS, *_in_containers("name")),
    ),
    _Plugin(pod_plugins.with_limit_ranges, pod_plugins.LIMIT_RANGE, _AMOUNTS),
    _Plugin(pod_plugins.with_pull_secrets, pod_plugins.ACCOUNT, (("spec", "imagePullSecrets"),), _ACCOUNT),
    _Plugin(pod_plugins.with_token_volume, pod_plugins.ACCOUNT, (_VOLUMES,), _TOKEN_CHOICE),
    _Plugin(pod_plugins.with_token_mounts, pod_plugins.ACCOUNT, _in_containers("volumeMounts"), _TOKEN_CHOICE),
    _Plugin(pod_plugins.with_priority, pod_plugins.PRIORITY_CLASS, _PRIORITY, _PRIORITY),
    _Plugin(
        pod_plugins.with_runtime, pod_plugins.RUNTIME_CLASS, _SCHEDULING, (("spec", "runtimeClassName"), _TOLERATIONS)
    ),
)
