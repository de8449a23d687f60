"""The object that a webhook would get for a manifest: decoded, and with the defaults that depend on other fields."""

import base64
from typing import Final

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig, format_path
from webhook.base.partial_data import appended
from webhook.kube.image import parse_image
from webhook.kube.kinds import split_api_version
from webhook.kube.pod_defaults import GENERATED
from webhook.kube.schema.decode import SchemaProblem, conform, is_built_in, is_usable
from webhook.kube.selectors import NAME_LABEL
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS
from webhook.manifests.simulate.filling import Supplied, derive, maps_in, section
from webhook.manifests.simulate.plugins import fill_from_classes, with_pod_defaults

_POD_PATHS: Final = {**POD_PATHS, ("", "PodTemplate"): ("template",)}
_PROTECTIONS: Final = {
    "PersistentVolume": "kubernetes.io/pv-protection",
    "PersistentVolumeClaim": "kubernetes.io/pvc-protection",
    "VolumeAttributesClass": "kubernetes.io/vac-protection",
}
_RBAC: Final = "rbac.authorization.k8s.io"
_NOT_READY: Final = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
#: Stands for the identifier that the API server would make up.
UID: Final = "00000000-0000-0000-0000-000000000000"
#: The API server cuts a `generateName` to this length, and adds five characters.
MAX_PREFIX: Final = 58


def with_defaults(
    value: Object, supplied: Supplied, namespace: str, problems: list[SchemaProblem], stored: Object | None = None
) -> Object:
    """A copy of a manifest's object with its defaults. Rules can run on it only if `is_usable(problems)`.

    `stored` is the object as the cluster has it. Without it, the object also gets what only a new one does.
    """
    result = conform(value, problems)
    if problems and not is_usable(problems):
        return result
    (group, version), kind = split_api_version(value["apiVersion"]), value["kind"]
    metadata = result.get("metadata")
    if type(metadata) is dict and "generateName" in metadata:
        derive(metadata, "name", lambda prefix: prefix and prefix[:MAX_PREFIX] + GENERATED, "generateName")
    if (pod_path := _POD_PATHS.get((group, kind))) is not None:
        spec = dig(result, (*pod_path, "spec"))
        if not dig(spec, ("containers",)):
            # Every rule about containers holds for none, so this would otherwise pass.
            path, help = (*pod_path, "spec", "containers"), "a pod needs at least one container"
            problems.append(SchemaProblem(f"{format_path(path)} is missing or empty", help, path=path))
            return result
        if type(spec) is dict:
            _default_pod_spec(spec)
            if not pod_path:
                result = with_pod_defaults(result, supplied, namespace)
    if is_built_in(value):
        _default_by_kind(result)
        fill_from_classes(result, supplied, stored)
        _fill_on_creation(result, stored)
    elif custom := supplied.custom_kind(group, kind):
        result = custom.type_in(version).with_defaults(result)
    return result


def _fill_on_creation(value: Object, stored: Object | None) -> None:
    """Add the finalizer that protects storage in use, or the taint of a node that is not ready yet."""
    if finalizer := _PROTECTIONS.get(value["kind"]):
        metadata = section(value, "metadata")
        derive(metadata, "finalizers", lambda: dig(stored, ("metadata", "finalizers")) if stored else [])
        if not stored and type(own := metadata.get("finalizers")) is list and finalizer not in own:
            own.append(finalizer)
    elif value["kind"] == "Node" and not stored:
        spec = section(value, "spec")
        if not any(_NOT_READY.items() <= taint.items() for taint in maps_in(spec, "taints")):
            spec.update(appended(spec, "taints", _NOT_READY))


def _pull_policy(reference: str | None) -> str:
    if reference and "@" in reference and ":latest@" not in reference:
        return "IfNotPresent"
    try:
        image = parse_image(reference or "")
    except ValueError:
        return "IfNotPresent"
    return "Always" if image.tag in ("latest", None) else "IfNotPresent"


def _default_pod_spec(spec: Object) -> None:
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


def _default_by_kind(value: Object) -> None:
    spec, metadata = section(value, "spec"), section(value, "metadata")
    match value["kind"]:
        case "Deployment":
            _rolling(section(spec, "strategy"), {"maxUnavailable": "25%", "maxSurge": "25%"})
        case "DaemonSet":
            _rolling(section(spec, "updateStrategy"), {"maxUnavailable": 1, "maxSurge": 0})
        case "StatefulSet":
            _rolling(section(spec, "updateStrategy"), {"partition": 0})
            _fill(spec, persistentVolumeClaimRetentionPolicy={"whenDeleted": "Retain", "whenScaled": "Retain"})
            for claim in maps_in(spec, "volumeClaimTemplates"):
                claim |= {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
                _fill(claim, status={"phase": "Pending"})
        case "ReplicationController":
            labels = _inherit_labels(value)
            derive(spec, "selector", lambda: labels)
        case "Job":
            _job(value)
        case "HorizontalPodAutoscaler":
            from webhook.manifests.simulate.autoscaler import default_autoscaler  # Most checks have none.

            default_autoscaler(value)
        case "Service":
            _service(spec)
        case "Secret":
            _secret(value)
        case "Namespace":
            _fill(metadata, labels={})
            section(metadata, "labels")[NAME_LABEL] = dig(metadata, ("name",)) or ""
            _fill(spec, finalizers=["kubernetes"])
        case "NetworkPolicy":
            derive(spec, "policyTypes", lambda egress: ["Ingress", "Egress"] if egress else ["Ingress"], "egress")
        case "RoleBinding" | "ClusterRoleBinding":
            for subject in maps_in(value, "subjects"):
                derive(subject, "apiGroup", lambda kind: _RBAC if kind in ("User", "Group") else None, "kind")
        case "LimitRange":
            for item in (each for each in maps_in(spec, "limits") if each.get("type") == "Container"):
                for key, sources in (("default", ("max",)), ("defaultRequest", ("min", "default"))):
                    if merged := {k: v for source in (*sources, key) for k, v in section(item, source).items()}:
                        item[key] = merged


def _rolling(strategy: Object, default: Object) -> None:
    derive(strategy, "rollingUpdate", lambda kind: default if kind == "RollingUpdate" else None, "type")


def _inherit_labels(value: Object) -> JSON:
    labels = dig(value, ("spec", "template", "metadata", "labels"))
    derive(section(value, "metadata"), "labels", lambda: dict(labels) if type(labels) is dict else labels)
    return labels


def _job(value: Object) -> None:
    spec, template = section(value, "spec"), section(value, "spec", "template", "metadata")
    derive(spec, "completions", lambda parallelism: 1 if parallelism is None else None, "parallelism")
    derive(spec, "backoffLimit", lambda each: 6 if each is None else 2**31 - 1, "backoffLimitPerIndex")
    derive(spec, "podReplacementPolicy", lambda p: "Failed" if p else "TerminatingOrFailed", "podFailurePolicy")
    _fill(spec, parallelism=1, completionMode="NonIndexed", suspend=False, manualSelector=False)
    # The server copies the template's labels by reference, so the Job also gains those that are added next.
    had_labels = bool(template.get("labels"))
    if spec.get("manualSelector") is False:
        name = dig(value, ("metadata", "name")) or ""
        derive(template, "labels", dict)
        for prefix in ("", "batch.kubernetes.io/"):
            _fill(section(template, "labels"), **{f"{prefix}job-name": name, f"{prefix}controller-uid": UID})
        derive(spec, "selector", lambda: {"matchLabels": {"batch.kubernetes.io/controller-uid": UID}})
    if had_labels:
        _inherit_labels(value)


def _fill(target: Object, **defaults: JSON) -> None:
    if OTHER_KEYS not in target:
        for key, default in defaults.items():
            target.setdefault(key, default)


def _service(spec: Object) -> None:
    for port in maps_in(spec, "ports"):
        if port.get("targetPort") in (0, ""):
            del port["targetPort"]
        derive(port, "targetPort", lambda number: number, "port")

    def external(kind: str, addresses: JSON) -> JSON:
        return "Cluster" if kind in ("NodePort", "LoadBalancer") or (addresses and kind == "ClusterIP") else None

    derive(spec, "externalTrafficPolicy", external, "type", "externalIPs")
    derive(spec, "internalTrafficPolicy", lambda kind: None if kind == "ExternalName" else "Cluster", "type")
    derive(spec, "allocateLoadBalancerNodePorts", lambda kind: kind == "LoadBalancer" or None, "type")
    sticky = {"clientIP": {"timeoutSeconds": 10800}}
    derive(spec, "sessionAffinityConfig", lambda kind: sticky if kind == "ClientIP" else None, "sessionAffinity")


def _secret(value: Object) -> None:
    plain = value.pop("stringData", None)
    if type(plain) is Unknown:
        value["data"] = plain
    elif plain and type(data := value.setdefault("data", {})) is dict:
        data |= {k: base64.b64encode(v.encode()).decode() if type(v) is str else v for k, v in plain.items()}
