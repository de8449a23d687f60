"""Running `admit audit` on a control plane."""

from tests.audit.objects import parsed
from tests.support import run_admit

CONTROLLERS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"]


def audit(cluster, *args, kubeconfig=None):
    return run_admit("audit", "--kubeconfig", kubeconfig or cluster.kubeconfig, *args)


def report(cluster, namespace, *args, **options):
    return parsed(audit(cluster, "-n", namespace, "-o", "json", *args, **options))


def items(cluster, namespace, resource):
    root = {"replicasets": "/apis/apps/v1", "jobs": "/apis/batch/v1"}.get(resource, "/api/v1")
    return cluster.get(f"{root}/namespaces/{namespace}/{resource}")["items"]
