"""Where each built-in workload keeps its pod, and where a pod keeps its containers."""

from typing import Final

from webhook.data import Path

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
#: The subresources through which a running Pod's spec changes. Their reviews hold the whole Pod.
POD_SUBRESOURCES: Final = ("ephemeralcontainers", "resize")
CONTAINER_LISTS: Final = ("initContainers", "containers", "ephemeralContainers")
