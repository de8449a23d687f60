"""What the API server and its built-in admission plugins add to a pod. A template gets only `default_pod_spec`."""

from webhook.base.data import JSON, Object
from webhook.kube import pod_defaults
from webhook.kube.image import parse_image
from webhook.kube.pod_defaults import with_amounts, with_containers
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.manifests.simulate.filling import derive, maps_in, section
from webhook.manifests.simulate.lookups import OfflineLookups


def _pull_policy(reference: str | None) -> str:
    if reference and "@" in reference and ":latest@" not in reference:
        return "IfNotPresent"
    try:
        image = parse_image(reference or "")
    except ValueError:
        return "IfNotPresent"
    return "Always" if image.tag in ("latest", None) else "IfNotPresent"


def default_pod_spec(spec: Object) -> None:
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


def with_pod_defaults(pod: Object, lookups: OfflineLookups, namespace: str) -> Object:
    """Those of `kube.pod_defaults`, and what the namespace's LimitRanges and the pod's ServiceAccount add."""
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
    for limit_range in lookups.known("", "LimitRange", namespace):
        for item in maps_in(section(limit_range, "spec"), "limits"):
            if item.get("type") == "Container":
                pod = _with_default_amounts(pod, item)
    account = lookups.find("", "ServiceAccount", namespace, pod["spec"].get("serviceAccountName")) or {}
    derive(pod["spec"], "imagePullSecrets", lambda: account.get("imagePullSecrets"))
    for add_token in (pod_defaults.with_token_volume, pod_defaults.with_token_mounts):
        pod = add_token(pod, account.get("automountServiceAccountToken", True))
    return pod


def _with_default_amounts(pod: Object, limit: Object) -> JSON:
    pod = with_containers(pod, lambda each: with_amounts(each, "limits", limit.get("default")))
    return with_containers(pod, lambda each: with_amounts(each, "requests", limit.get("defaultRequest")))
