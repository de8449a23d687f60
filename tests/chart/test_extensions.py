"""Resources that extend others, and the chart's tuning, behind a real API server."""

import pytest

from tests.chart.test_in_force import denies, enforced, forbids, settled, stop_all
from tests.chart.test_live_policies import ready
from tests.support import eventually
from tests.support.objects import config_map, pod, policy
from tests.support.release import Release

PROD = {"namespaceSelector": {"matchLabels": {"env": "prod"}}}
TUNING = {"core": {"overrides": [{"match": PROD, "action": "Deny"}], "exclude": {"names": ["spared"]}}}


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), {"policies": {"tuning": TUNING}}) as release:
        release.install(replicas=1)
        eventually(lambda: cluster.try_create(policy("probe", ["Pod"]), dry_run=True).ok)
        yield release


def test_a_bundled_policy_follows_the_label_of_a_namespace(cluster, release):
    def admits(name):
        obj = pod() | {"metadata": {"name": name}}
        obj["spec"] = {"containers": [{"name": "app", "image": "app"}]}
        return cluster.try_create(obj, namespace, dry_run=True).ok

    namespace = cluster.namespace()
    assert admits("web")
    cluster.kubectl("label", "namespace", namespace, "env=prod")
    eventually(lambda: not admits("web"))
    assert admits("spared")


def test_labels_written_through_status_cannot_take_a_violation_into_an_override(cluster, release):
    staged = policy("tiers", ["Service"], "object.spec.type == 'NodePort'")
    overrides = [{"match": {"selector": {"matchLabels": {"tier": "gold"}}}, "action": "Deny"}]
    staged["spec"] |= {"action": "Audit", "overrides": overrides}
    cluster.create(staged)
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": {"ports": [{"port": 80}]}}
    path = cluster.path(cluster.create(service, "default")) + "/status?dryRun=All"
    eventually(lambda: cluster.request("PATCH", path, {"metadata": {"labels": {"tier": "gold"}}}).status == 403)
    assert cluster.request("PATCH", path, {"metadata": {"labels": {"tier": "tin"}}}).ok
    cluster.delete(staged)


def test_an_extension_waits_for_its_base_follows_it_and_outlives_it(cluster, release):
    def condition():
        return ready(cluster, "extension") or {"status": "", "message": ""}

    def is_denied():
        return cluster.try_create(config_map("other"), dry_run=True).status == 403

    extension = forbids("extension") | {"spec": {"extends": "base", "match": {"names": ["other"]}}}
    assert "builtin:core" in cluster.try_create(extension | {"spec": {"extends": "core"}}).text
    cluster.create(extension)
    eventually(lambda: condition()["status"] == "False")
    cluster.create(forbids("base", "`true`"))
    eventually(lambda: condition()["status"] == "True")
    assert not is_denied()
    assert cluster.request("PATCH", cluster.path(forbids("base")), {"spec": forbids("base")["spec"]}).ok
    eventually(is_denied)
    assert cluster.request("PATCH", cluster.path(forbids("base")), {"spec": {"severity": "low"}}).ok
    eventually(lambda: cluster.request("GET", cluster.path(extension)).json["status"]["severity"] == "low")
    assert (
        "cannot extend itself"
        in cluster.request(
            "PATCH", cluster.path(forbids("base")), {"spec": {"extends": "extension", "rules": None}}
        ).text
    )

    cluster.delete(forbids("base"))
    eventually(lambda: "stays in force" in condition()["message"])
    stop_all(release)
    release.start()
    eventually(is_denied)
    assert not denies(cluster, "base")
    assert "extension" in enforced(eventually(lambda: settled(cluster)))
