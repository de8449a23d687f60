"""A template is judged with what LimitRanges, its ServiceAccount and its classes will add, by every interface."""

import json

import pytest

from tests.kube.test_prediction import SOURCES
from tests.support import eventually, run_admit
from tests.support.objects import container, policy
from tests.support.release import Release

#: Each holds only for a pod that has been filled in, and is about one kind of source.
FILLED = {
    "pull-secret": "pod.spec.imagePullSecrets",
    "no-token": "!(pod.spec.volumes[?projected])",
    "priority": "pod.spec.priority == `100`",
    "sandbox": "pod.spec.nodeSelector.sandbox",
}
POLICIES = {name: json.dumps(policy(name, ["Workload"], test)) for name, test in FILLED.items()}
VALUES = {"policies": {"builtin": {"core": "Deny"}, "files": POLICIES}, "audit": {"enabled": False}}


def deployment(namespace, name="web"):
    spec = {"containers": [container() | {"resources": {}}], "runtimeClassName": "sandbox"}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def denied_by(cluster, obj):
    answer = cluster.try_create(obj, dry_run=True)
    return {name for name in (*FILLED, "require-resource-limits") if not answer.ok and f"- {name}:" in answer.text}


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    for name in ("filled", "bare"):
        cluster.namespace(name)
        cluster.create(deployment(name, "stored"))
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.install(replicas=1)
        eventually(lambda: denied_by(cluster, deployment("filled")) == {*FILLED, "require-resource-limits"})
        for each in SOURCES:
            cluster.apply(each)
        yield release


def test_every_interface_fills_in_the_template(cluster, release, tmp_path):
    in_bare = {"pull-secret", "no-token", "require-resource-limits"}
    eventually(lambda: cluster.try_create(deployment("filled"), dry_run=True).ok)
    assert denied_by(cluster, deployment("bare")) == in_bare
    assert release.replicas[0].events("job_failed") == []

    policies = tmp_path / "policies.yaml"
    policies.write_text("\n---\n".join(POLICIES.values()))
    manifests = "\n---\n".join(json.dumps(deployment(name)) for name in ("filled", "bare"))
    dump = cluster.kubectl("get", "deploy,limitrange,sa,priorityclass,runtimeclass", "-A", "-o", "json").stdout
    (tmp_path / "dump.json").write_text(dump)
    files, live = ("-p", "builtin:core", "-p", policies), ("--kubeconfig", cluster.kubeconfig, "--watch", "admit")
    for command in (
        ("check", *files, "--cluster", tmp_path / "dump.json", "-"),
        ("check", *live, "-"),
        ("audit", *live),
        ("audit", *files, "--from", tmp_path / "dump.json", "--exclude-namespace", "admit-system"),
    ):
        results = json.loads(run_admit(*command, "-o", "json", input=manifests).stdout)["results"]
        failed = {(each["resource"]["namespace"], each["policy"]) for each in results}
        assert failed == {("bare", name) for name in in_bare}, command


def test_the_webhook_follows_a_limit_range_as_it_comes_and_goes(cluster, release):
    cluster.namespace("new")
    limits = SOURCES[0] | {"metadata": {"name": "defaults", "namespace": "new"}}
    cluster.create(limits)
    eventually(lambda: denied_by(cluster, deployment("new")) == {"pull-secret", "no-token"})
    cluster.kubectl("delete", "limitrange", "defaults", "-n", "new")
    eventually(lambda: "require-resource-limits" in denied_by(cluster, deployment("new")))
