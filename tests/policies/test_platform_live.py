"""builtin:platform behind a real API server, with its controllers and watches."""

import json

import pytest

from tests.support import ROOT, Server, eventually
from webhook.documents import read_file

CLUSTER_OPTIONS = {"controllers": True, "audit": False}


@pytest.fixture(scope="module")
def guarded(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    frozen = {"match": {"namespaceSelector": {"matchLabels": {"frozen": "true"}}}, "params": {"frozen": True}}
    spec = {
        "extends": "builtin:platform",
        "overrides": [frozen],
        "params": {"deprecatedVersions": ["autoscaling/v1/H*"]},
    }
    policy = {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "ours"}, "spec": spec}
    (folder / "policy.json").write_text(json.dumps(policy))
    with Server(folder, "--kubeconfig", cluster.kubeconfig, "-p", folder / "policy.json") as server:
        groups = ["", "apps", "autoscaling", "networking.k8s.io", "policy"]
        cluster.register(
            server, rules=[{"apiGroups": groups, "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}]
        )
        yield cluster


def example(kind, namespace, name="web"):
    [found] = [each.value for each in read_file(str(ROOT / "examples/compliant.yaml")) if each.value["kind"] == kind]
    return {**found, "metadata": {**found["metadata"], "name": name, "namespace": namespace}}


def refused(cluster, value, namespace, words):
    eventually(lambda: words in cluster.try_create(value, namespace, dry_run=True).text)


def test_what_is_looked_up_comes_from_the_cluster(guarded):
    namespace, other = guarded.namespace(), guarded.namespace()
    for kind in ("Deployment", "Service", "Ingress"):
        guarded.create(example(kind, namespace), namespace)
    refused(guarded, example("Service", namespace, "copy"), namespace, "has the same selector")
    refused(guarded, example("Ingress", other), other, "already served")
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
    selector = {"matchExpressions": [{"key": "none", "operator": "DoesNotExist"}]}
    refused(guarded, {**budget, "spec": {"minAvailable": "99%", "selector": selector}}, namespace, "no pod can be")


def test_the_version_that_was_sent_is_judged(guarded):
    namespace = guarded.namespace()
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}
    autoscaler = {"kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec}
    refused(guarded, {**autoscaler, "apiVersion": "autoscaling/v1"}, namespace, "deprecated in this cluster")
    assert guarded.try_create({**autoscaler, "apiVersion": "autoscaling/v2"}, namespace, dry_run=True).ok


def test_a_freeze_lets_workloads_scale_and_heal_and_can_be_lifted(guarded):
    namespace = guarded.namespace()
    deployment = example("Deployment", namespace)
    guarded.create(deployment, namespace)
    path, home = guarded.path(deployment, namespace), f"/api/v1/namespaces/{namespace}"
    change = {"spec": {"minReadySeconds": 5}}
    assert guarded.request("PATCH", home, {"metadata": {"labels": {"frozen": "true"}}}).ok
    eventually(lambda: "changes are frozen" in guarded.request("PATCH", f"{path}?dryRun=All", change).text)

    assert "too many replicas" in guarded.request("PATCH", f"{path}/scale", {"spec": {"replicas": 101}}).text
    for replicas in (0, 3):
        assert guarded.request("PATCH", f"{path}/scale", {"spec": {"replicas": replicas}}).ok
        eventually(lambda wanted=replicas: len(guarded.get(f"{home}/pods")["items"]) == wanted)

    assert guarded.request("PATCH", home, {"metadata": {"labels": {"frozen": None}}}).ok
    eventually(lambda: guarded.request("PATCH", path, change).ok)
