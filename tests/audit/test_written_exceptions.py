"""The exceptions that audit writes, enforced by the webhook against real controllers."""

import copy
import json

import pytest

from tests.audit.live import CONTROLLERS, audit, items, report
from tests.audit.objects import KYVERNO, UNPINNED, controller, write
from tests.audit.violators import HOST_PATHS, NO_HOST_PATH, kyverno, mounting, native, role
from tests.support import eventually, run_admit
from tests.support.objects import container, pod, policy

CLUSTER_OPTIONS = {"controllers": True}
BAD = container(image=UNPINNED)


@pytest.mark.parametrize("policies", ["builtin:core", KYVERNO], ids=["native", "kyverno"])
def test_written_exceptions_let_exactly_todays_violators_go_on(cluster, enforce, tmp_path, policies):
    namespace, elsewhere = cluster.namespace(), cluster.namespace()
    node = cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}})
    assert cluster.request("PATCH", cluster.path(node), {"spec": {"taints": None}}).ok
    long = "a-name-so-long-that-the-names-of-its-pods-cut-it-short-and-more"
    workloads = [controller(kind, kind.lower(), BAD, container("side")) for kind in CONTROLLERS]
    workloads += [
        controller("Deployment", long, BAD, container("also", UNPINNED)),
        controller("CronJob", long[:52].rstrip("-"), BAD),
    ]
    for workload in workloads:
        cluster.create(workload, namespace)
    owned = eventually(lambda: len(pods := items(cluster, namespace, "pods")) == 6 and pods)

    written = audit(cluster, "-n", namespace, "-p", policies, "-o", "exceptions")
    assert written.returncode == 0, written.stderr
    (tmp_path / "exceptions.yaml").write_text(written.stdout)
    args = ["-p", policies, "-p", tmp_path / "exceptions.yaml"]
    assert report(cluster, namespace, *args)["status"] == 0
    enforce(*args)

    # Every controller replaces its pod. That of ReplicationControllers does not run here.
    by_hand = pod("replicationcontroller-abcde", UNPINNED, labels={"app": "replicationcontroller"})
    assert cluster.try_create(by_hand, namespace, dry_run=True).ok
    for each in owned:
        cluster.request(
            "DELETE", f"/api/v1/namespaces/{namespace}/pods/{each['metadata']['name']}?gracePeriodSeconds=0"
        )

    def replaced():
        old = {each["metadata"]["uid"] for each in owned}
        return len([each for each in items(cluster, namespace, "pods") if each["metadata"]["uid"] not in old]) == 6

    eventually(replaced, timeout=120)

    # A rollout to another tag makes a ReplicaSet and a pod, and a CronJob that has missed its time makes a Job.
    newer = "registry.example/app:2"
    for name in ("deployment", long):
        cluster.kubectl("set", "image", f"deploy/{name}", f"app={newer}", "-n", namespace)
    for name in ("statefulset/statefulset", "daemonset/daemonset", "cronjob/cronjob"):
        cluster.kubectl("set", "image", name, f"app={newer}", "-n", namespace, "--dry-run=server")
    for each in (each for each in workloads if each["kind"] == "CronJob"):
        path = cluster.path(each, namespace)
        assert cluster.request("PATCH", f"{path}/status", {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}).ok
        assert cluster.request("PATCH", path, {"spec": {"schedule": "* * * * *", "startingDeadlineSeconds": 90}}).ok

    def made():
        pods = items(cluster, namespace, "pods")
        rolled = [each for each in pods if each["spec"]["containers"][0]["image"] == newer]
        jobs = {each["metadata"]["labels"]["app"] for each in pods if "job-name" in each["metadata"]["labels"]}
        return (len(rolled), len(jobs)) == (2, 3)

    eventually(made, timeout=120)

    def renamed(obj, name):
        return copy.deepcopy(obj) | {"metadata": {"name": name}}

    deployment = workloads[0]
    lookalike = pod("deployment-7d9c-abcde", UNPINNED, labels={"app": "deployment"})
    for obj, place in (
        *((renamed(each, f"{each['metadata']['name'][:40]}-2"), namespace) for each in workloads),
        (renamed(controller("Job", "cronjob", BAD), "cronjob-migrate1"), namespace),
        (controller("StatefulSet", "deployment", BAD), namespace),
        (lookalike, namespace),
        (deployment, elsewhere),
    ):
        assert cluster.try_create(obj, place, dry_run=True).status == 403, obj["metadata"]["name"]
    refused = [{"name": "app", "resources": {"limits": None}}]
    refused += [{"name": "side", "image": UNPINNED}, container("added", UNPINNED)]
    for change in refused:
        patch = json.dumps({"spec": {"template": {"spec": {"containers": [change]}}}})
        done = cluster.kubectl(
            "patch", "deploy/deployment", "-n", namespace, "--dry-run=server", "-p", patch, check=False
        )
        assert "denied the request" in done.stderr, change
    cluster.kubectl("delete", "cronjobs", "--all", "-n", namespace)


@pytest.mark.parametrize("kind", ["native", "kyverno"])
def test_a_written_exception_admits_no_new_violation_of_its_rule(cluster, enforce, tmp_path, kind):
    namespace = cluster.namespace()
    node = cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}})
    assert cluster.request("PATCH", cluster.path(node), {"spec": {"taints": None}}).ok
    host_paths = HOST_PATHS if kind == "native" else write(tmp_path / "k.json", kyverno(pattern=NO_HOST_PATH))
    # The webhook decodes only `verbs` for this rule, and the exception also tests `resources`.
    verbs = native("!contains(grant.verbs, '*')", ["Role"], forEach="grant in object.rules")
    policies = ["-p", host_paths, "-p", write(tmp_path / "verbs.json", verbs)]
    kinds = ("DaemonSet", "Deployment", "StatefulSet")
    for each in kinds:
        cluster.create(controller(each, each.lower(), **mounting("logs=/var/log", "run=/run/app")), namespace)
    grants = cluster.create(role("pods") | {"metadata": {"name": "r"}}, namespace)
    owned = eventually(lambda: len(pods := items(cluster, namespace, "pods")) == 3 and pods)

    written = audit(cluster, "-n", namespace, *policies, "-o", "exceptions")
    assert written.returncode == 0, written.stderr
    (tmp_path / "exceptions.yaml").write_text(written.stdout)
    enforce(*policies, "-p", tmp_path / "exceptions.yaml")

    cluster.kubectl("delete", "pods", "--all", "-n", namespace, "--force")
    old = {each["metadata"]["uid"] for each in owned}
    eventually(
        lambda: len({each["metadata"]["uid"] for each in items(cluster, namespace, "pods")} - old) == 3, timeout=120
    )

    def said(name, patch):
        args = ["-n", namespace, "--dry-run=server", "--type=merge", "-p", json.dumps(patch)]
        return cluster.kubectl("patch", name, *args, check=False).stderr

    def mounts(each, *paths):
        spec = {"containers": [container(image="registry.example/app:2")], **mounting(*paths)}
        return said(f"{each}/{each.lower()}", {"spec": {"template": {"spec": spec}}})

    for each in kinds:
        assert mounts(each, "run=/run/app", "logs=/var/log") == ""
        assert "denied the request" in mounts(each, "logs=/var/log", "run=/run/app", "root=/")
        assert "denied the request" in mounts(each, "logs=/", "run=/run/app")
    for path, status in (("/var/log", 201), ("/", 403)):
        copied = pod(f"{owned[0]['metadata']['name']}-copy", labels=owned[0]["metadata"]["labels"])
        copied["spec"] |= mounting(f"logs={path}")
        assert cluster.try_create(copied, namespace, dry_run=True).status == status
    assert said("role/r", {"metadata": {"labels": {"a": "b"}}}) == ""
    assert "denied the request" in said("role/r", {"rules": [*grants["rules"], *role("secrets")["rules"]]})


@pytest.mark.slow
def test_a_finding_that_may_stand_for_several_containers_is_excepted_whole(tmp_path):
    rule = policy("first-two", ["Pod"], "pod.spec.containers[0].stdin && pod.spec.containers[1].stdin")
    (tmp_path / "policy.json").write_text(json.dumps(rule))
    (tmp_path / "dump.json").write_text(json.dumps(pod(namespace="shop")))
    audit = ["audit", "-p", tmp_path / "policy.json", "--from", tmp_path / "dump.json"]
    assert run_admit(*audit).returncode == 1
    (tmp_path / "exceptions.yaml").write_text(run_admit(*audit, "-o", "exceptions").stdout)
    assert run_admit(*audit, "-p", tmp_path / "exceptions.yaml").returncode == 0
