"""Where each built-in workload keeps its pod, and where a pod keeps its containers."""

from typing import Final

from webhook.base.data import Path

#: By (group, kind), the path of the map that has the pod's `metadata` and `spec`.
POD_PATHS: Final[dict[tuple[str, str], Path]] = {
    ("", "Pod"): (),
    ("", "ReplicationController"): ("spec", "template"),
    ("apps", "DaemonSet"): ("spec", "template"),
    ("apps", "Deployment"): ("spec", "template"),
    ("apps", "ReplicaSet"): ("spec", "template"),
    ("apps", "StatefulSet"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("batch", "Job"): ("spec", "template"),
}
CONTAINER_LISTS: Final = ("initContainers", "containers", "ephemeralContainers")
