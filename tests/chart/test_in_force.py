"""The replicas' record of what they enforce: what an audit reads from it, and what outlives a restart."""

import asyncio
import base64
import json
import os

import pytest

from tests.support import eventually
from tests.support.objects import config_map, definition, policy
from tests.support.release import Release
from webhook.cluster import in_force
from webhook.cluster.access import ClusterAccess
from webhook.cluster.recorded import KEY, Version, unpack
from webhook.loading.compile import compile_documents
from webhook.server.controllers.recording.last_good import pack_what_fits

VALUES = {
    "policies": {
        "builtin": {"core": "Disabled", "core/require-image-digest": "Deny"},
        "configMaps": ["team"],
        "kyverno": True,
    }
}
MAPS = "/api/v1/namespaces/admit-system/configmaps"
ALWAYS = {"require-image-digest", "from-map"}


def forbids(name, assertion="`false`"):
    """A policy against the ConfigMap of the same name."""
    return policy(name, ["ConfigMap"], assertion, match={"names": [name]})


def kyverno_forbids(name, operator="Equals"):
    deny = {"conditions": {"all": [{"key": True, "operator": operator, "value": True}]}}
    rule = {
        "name": "rule",
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"], "names": [name]}}]},
        "validate": {"failureAction": "Enforce", "message": f"{name} says no", "deny": deny},
    }
    metadata = {"name": name}
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": {"rules": [rule]}}


def team(*policies):
    return config_map("team", **{"policies.yaml": "\n---\n".join(map(json.dumps, policies))})


def read(kubeconfig, name=""):
    async def run():
        async with ClusterAccess(kubeconfig).client() as client:
            return await in_force.read_in_force(client, name)

    return asyncio.run(run())


def enforced(found):
    loaded = compile_documents(
        found.setup.documents(),
        resources=found.resources,
        last_good=found.last_good,
        skip_unsupported=found.setup.skip_unsupported,
    )
    return {rule.policy.name for rule in loaded.policies.rules}


def settled(cluster):
    (found,) = read(cluster.kubeconfig)
    assert found.doubts == []
    return found


def denies(cluster, name):
    response = cluster.try_create(config_map(name), dry_run=True)
    assert response.ok or f"{name} says no" in response.text, response.text
    return not response.ok


def recorded(release):
    versions = unpack(release.get("configmaps", "admit-last-good"), dict[str, Version]) or {}
    return {version.value["metadata"]["name"] for version in versions.values()}


def stop_all(release):
    for replica in list(release.replicas):
        assert release.stop(replica) == 0


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    cluster.create(definition("kyverno.io", "ClusterPolicy", "clusterpolicies", scope="Cluster"))
    cluster.create(team(forbids("from-map")), cluster.namespace("admit-system"))
    # So that edits get in while Admit is down.
    values = {**VALUES, "webhook": {"failurePolicy": "Ignore"}}
    with Release(cluster, tmp_path_factory.mktemp("release"), values) as release:
        assert read(cluster.kubeconfig) == []
        release.upgrade()
        (found,) = read(cluster.kubeconfig)
        assert found.setup is None
        assert 'cannot tell what the webhook "admit" enforces' in found.doubts[0]
        yield release.install()


def test_the_reader_gets_policies_from_every_source(cluster, release):
    created = [cluster.create(forbids("native")), cluster.create(kyverno_forbids("foreign"))]
    found = eventually(lambda: settled(cluster))
    assert (found.name, found.namespace, found.setup.mode) == ("admit", "admit-system", "enforce")
    assert enforced(found) == {*ALWAYS, "native", "foreign"}
    (as_auditor,) = read(cluster.account_kubeconfig("admit-system", "admit-audit"), "admit")
    assert (enforced(as_auditor), as_auditor.doubts) == (enforced(found), [])
    for obj in created:
        cluster.delete(obj)
    assert enforced(settled(cluster)) == ALWAYS


def test_other_bundled_policies_are_a_doubt(cluster, release, monkeypatch):
    eventually(lambda: settled(cluster))
    monkeypatch.setattr(in_force, "bundled_digest", lambda: "of another version")
    assert "other bundled policies" in read(cluster.kubeconfig)[0].doubts[0]


def test_a_replica_that_records_nothing_is_a_doubt(cluster, release):
    claim = json.dumps({"rules": [], "authorities": "", "beat": 1})
    assert cluster.request("PATCH", f"{MAPS}/admit-replicas", {"data": {"old.8443": claim}}).ok
    assert "too old to record" in read(cluster.kubeconfig)[0].doubts[0]
    assert cluster.request("PATCH", f"{MAPS}/admit-replicas", {"data": {"old.8443": None}}).ok


def test_replicas_that_differ_are_a_doubt_and_an_abandoned_rollout_is_undone(cluster, release):
    odd = release.start("--mode=warn")
    found = eventually(lambda: (found := read(cluster.kubeconfig)[0]).setup.mode == "warn" and found)
    assert "differ in policy files or settings" in found.doubts[0]
    version = release.get("configmaps", "admit-in-force")["metadata"]["resourceVersion"]
    cluster.create(forbids("meanwhile"))
    cluster.kubectl("wait", "--for=condition=Ready", "policy.admit.dev/meanwhile")
    cluster.delete(forbids("meanwhile"))
    eventually(lambda: recorded(release) == set())
    assert release.get("configmaps", "admit-in-force")["metadata"]["resourceVersion"] == version, "they did not fight"
    release.stop(odd)
    eventually(lambda: settled(cluster).setup.mode == "enforce")


def test_last_good_versions_outlive_every_replica(cluster, release):
    for obj in (*map(forbids, ("edited", "deleted", "replaced")), kyverno_forbids("foreign")):
        cluster.create(obj)
    eventually(lambda: recorded(release) == {"edited", "deleted", "replaced", "foreign"})
    stop_all(release)
    assert "no replica" in read(cluster.kubeconfig)[0].doubts[0]

    for broken in (forbids("edited", "nonsense("), kyverno_forbids("foreign", "Nonsense")):
        assert cluster.request("PATCH", cluster.path(broken), broken).ok
    cluster.delete(forbids("deleted"))
    cluster.delete(forbids("replaced"))
    cluster.create(forbids("replaced", "nonsense("))
    cluster.apply(team(forbids("from-map", "nonsense(")), release.namespace)
    replica = release.start()

    eventually(lambda: denies(cluster, "from-map"))
    names = ["edited", "foreign", "deleted", "replaced"]
    assert [denies(cluster, name) for name in names] == [True, True, False, False]
    assert replica.metric("admit_policy_resources_rejected") == 3
    eventually(lambda: "the last one that did stays in force" in str(cluster.get(cluster.path(forbids("edited")))))
    assert replica.metric("admit_healthy", job_name="policies") == 0
    assert "policies.yaml" in replica.events("policies_rejected")[0]["error"]
    (found,) = read(cluster.kubeconfig)
    assert enforced(found) == {*ALWAYS, "edited", "foreign"}
    assert "a file is broken" in found.doubts[0]
    eventually(lambda: recorded(release) == {"edited", "foreign"})

    cluster.apply(team(forbids("from-map")), release.namespace)
    release.sync_volumes()
    eventually(lambda: replica.metric("admit_healthy", job_name="policies") == 1)
    for obj in (forbids("edited"), forbids("replaced"), kyverno_forbids("foreign")):
        cluster.delete(obj)
    eventually(lambda: recorded(release) == set())


def test_a_policy_taken_out_of_the_files_stays_out(cluster, release):
    for policies in ([forbids("from-map"), forbids("brief")], [forbids("from-map")]):
        cluster.apply(team(*policies), release.namespace)
        assert "the kubelet has yet to deliver a change" in read(cluster.kubeconfig)[0].doubts[0]
        release.sync_volumes()
        eventually(lambda policies=policies: ("brief" in enforced(settled(cluster))) == (len(policies) == 2))
    stop_all(release)
    cluster.apply(team(forbids("from-map", "nonsense(")), release.namespace)
    release.start()
    eventually(lambda: denies(cluster, "from-map"))
    assert not denies(cluster, "brief")
    cluster.apply(team(forbids("from-map")), release.namespace)
    release.sync_volumes()


def test_broken_files_from_other_sources_stop_the_rollout(release, tmp_path):
    (tmp_path / "new.json").write_text(json.dumps(forbids("new", "nonsense(")))
    replica = release.start(f"--policy={tmp_path}/new.json", wait=False)
    assert (replica.popen.wait(60), "new.json" in replica.output()) == (2, True)
    release.replicas.remove(replica)


def test_a_damaged_or_deleted_record_is_written_again(cluster, release):
    cluster.create(forbids("kept"))
    damage = {"binaryData": {KEY: base64.b64encode(b"not gzip").decode()}}
    for method, body in (("PATCH", damage), ("DELETE", None)):
        for name in ("admit-in-force", "admit-last-good"):
            assert cluster.request(method, f"{MAPS}/{name}", body).ok
        eventually(lambda: settled(cluster) and recorded(release) == {"kept"})
    cluster.delete(forbids("kept"))


@pytest.mark.parametrize(
    ("account", "action"),
    [
        ("admit", "list configmaps"),
        ("admit", "patch configmaps/team"),
        ("admit-audit", "patch configmaps/admit-in-force"),
        ("admit-audit", "patch configmaps/admit-last-good"),
        ("admit-audit", "get configmaps/other"),
    ],
)
def test_the_service_accounts_may_not(cluster, release, account, action):
    who = f"--as=system:serviceaccount:admit-system:{account}", "--namespace=admit-system"
    assert cluster.kubectl("auth", "can-i", *action.split(), *who, check=False).stdout == "no\n"


def test_a_replica_whose_rbac_leaves_out_the_record_still_serves(cluster, release):
    path = "/apis/rbac.authorization.k8s.io/v1/namespaces/admit-system/roles/admit"
    patch = [{"op": "replace", "path": "/rules/0/resourceNames", "value": ["admit-replicas"]}]
    assert cluster.request("PATCH", path, patch, content_type="application/json-patch+json").ok
    replica = release.start()
    assert replica.metric("admit_policies") == len(ALWAYS)
    assert any("admit-last-good" in event["job"] for event in replica.events("job_failed"))


def test_uninstalling_removes_the_record(cluster, release):
    release.uninstall()
    stop_all(release)
    assert [each["metadata"]["name"] for each in cluster.get(MAPS)["items"]] == ["team"]


def test_exceptions_give_way_when_the_record_is_full():
    def version(kind):
        return Version(1, {"kind": kind, "spec": os.urandom(1000).hex()})

    versions = {"a": version("Policy")} | {str(number): version("PolicyException") for number in range(1100)}
    packed, fault = pack_what_fits(versions)
    assert unpack({"binaryData": {KEY: packed}}, dict[str, Version]) == {"a": versions["a"]}
    assert "exceptions will not outlive a restart" in fault
