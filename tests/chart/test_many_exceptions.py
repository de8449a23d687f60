"""A replica with hundreds of exception resources: what is recorded and reported at once, and what can wait."""

import pytest

from tests.support import eventually
from tests.support.objects import config_map, policy
from tests.support.release import Release
from webhook.cluster.recorded import Version, unpack


def exception(name, policies=("no-maps",), **match):
    spec = {"policies": [*policies], "match": match or {"names": [name]}, "reason": "old"}
    return {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": name}, "spec": spec}


def await_ready(cluster, resource):
    def is_ready():
        found = cluster.get(cluster.path(resource))
        condition = found.get("status", {}).get("conditions", [{}])[0]
        return condition.get("observedGeneration") == found["metadata"]["generation"] and condition["status"] == "True"

    eventually(is_ready)


def recorded(release):
    versions = unpack(release.get("configmaps", "admit-last-good"), dict[str, Version])
    return {each.value["metadata"]["name"]: each.generation for each in versions.values()}


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release")) as release:
        release.install(replicas=1)
        await_ready(cluster, cluster.create(policy("no-maps", ["ConfigMap"], match={"namespaces": ["default"]})))
        for each in [cluster.create(exception(f"e{number}")) for number in range(210)]:
            await_ready(cluster, each)
        yield release


def test_a_new_exception_applies_at_once_and_is_recorded_later(cluster, release):
    await_ready(cluster, created := cluster.create(exception("new")))
    assert cluster.try_create(config_map("new"), "default", dry_run=True).ok
    eventually(lambda: "new" in recorded(release))
    cluster.delete(created)
    eventually(lambda: cluster.try_create(config_map("new"), "default", dry_run=True).status == 403)


def test_an_edit_is_recorded_before_it_is_ready(cluster, release):
    await_ready(cluster, cluster.apply(exception("e1") | {"spec": exception("narrower")["spec"]}))
    assert recorded(release)["e1"] == 2
    assert cluster.try_create(config_map("e1"), "default", dry_run=True).status == 403


def test_an_exception_straight_after_its_policy_draws_no_warning(cluster, release):
    for name in (f"fresh-{number}" for number in range(5)):
        cluster.create(policy(name, ["Service"]))
        response = cluster.try_create(exception(name, [name]))
        assert (response.status, response.warnings) == (201, [])
