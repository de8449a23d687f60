"""What the API server and its built-in admission plugins add to a pod. A template gets only `default_pod_spec`."""

from webhook.base.data import JSON, Object
from webhook.kube import pod_defaults
from webhook.kube.image import parse_image
from webhook.kube.pod_defaults import with_amounts, with_containers
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.manifests.simulate.filling import Supplied, derive, maps_in, section


def _pull_policy(reference: str | None) -> str:
    if reference and "@" in reference and ":latest@" not in reference:
        return "IfNotPresent"
    try:
        image = parse_image(reference or "")
    except ValueError:
        return "IfNotPresent"
    return "Always" if image.tag in ("latest", None) else "IfNotPresent"


def default_pod_spec(spec: Object) -> None:
    """Fill in the defaults that a Pod and a pod template share."""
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
                pod = _with_default_amounts(pod, item)
    account = supplied.find("", "ServiceAccount", namespace, pod["spec"].get("serviceAccountName")) or {}
    derive(pod["spec"], "imagePullSecrets", lambda: account.get("imagePullSecrets"))
    for add_token in (pod_defaults.with_token_volume, pod_defaults.with_token_mounts):
        pod = add_token(pod, account.get("automountServiceAccountToken", True))
    return pod


def _with_default_amounts(pod: Object, limit: Object) -> JSON:
    pod = with_containers(pod, lambda each: with_amounts(each, "limits", limit.get("default")))
    return with_containers(pod, lambda each: with_amounts(each, "requests", limit.get("defaultRequest")))
