"""Behind a real API server, each road to a stored object meets the policy, and a blank widens nothing."""

import pytest

from tests.support import eventually
from tests.support.objects import pod, policy
from tests.support.release import Release

VALUES = {
    "policies": {"builtin": {"core": "Disabled"}},
    "rbac": {"extraReads": [{"apiGroups": [""], "resources": ["pods"]}]},
}
PROD = {"selector": {"matchLabels": {"tier": "prod"}}}
BLANK = """
apiVersion: admit.dev/v1
kind: PolicyException
metadata: {name: blank}
spec:
  policies: [p]
  reason: why
  match:
    names: [web]
    %s
"""


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.upgrade()
        release.start()
        eventually(lambda: cluster.try_create(policy("probe", ["Pod"]), dry_run=True).ok)
        yield release


@pytest.fixture
def enforce(cluster, release):
    """Creates a policy, and returns once it refuses `write`."""
    created = []

    def enforce(write, *args):
        created.append(cluster.create(policy(f"p{len(created)}", *args)))
        eventually(lambda: f"{created[-1]['metadata']['name']} says no" in write().text)

    yield enforce
    for obj in created:
        cluster.delete(obj)
    eventually(lambda: not release.webhook().get("rules"))


def namespace(**metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def deployment(name, **labels):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod()["spec"]}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec}


@pytest.mark.parametrize("match", [{"namespaces": ["team-*"]}, {"namespaceSelector": {"matchLabels": {"a": "b"}}}])
def test_a_namespace_with_a_generated_name(cluster, enforce, match):
    team = namespace(generateName="team-", labels={"a": "b"})
    enforce(lambda: cluster.try_create(team, dry_run=True), ["Namespace"], "`false`", match)
    assert cluster.try_create(namespace(generateName="other-"), dry_run=True).ok


def test_a_namespace_is_its_own_namespace_object(cluster, enforce):
    assertion = "namespaceObject.metadata.annotations.owner"
    enforce(lambda: cluster.try_create(namespace(name="a"), dry_run=True), ["Namespace"], assertion)
    assert cluster.try_create(namespace(name="a", annotations={"owner": "me"}), dry_run=True).ok


@pytest.mark.parametrize("kind", ["Deployment/scale", "Deployment"])
def test_scaling_past_a_cap(cluster, enforce, kind):
    home = cluster.namespace()
    prod, test = (cluster.create(deployment(tier, tier=tier), home) for tier in ("prod", "test"))

    def scale(obj, replicas):
        return cluster.request("PATCH", cluster.path(obj) + "/scale?dryRun=All", {"spec": {"replicas": replicas}})

    enforce(lambda: scale(prod, 50), [kind], "not_null(object.spec.replicas, `0`) <= `10`", PROD)
    assert scale(prod, 10).ok and scale(prod, 0).ok and scale(test, 50).ok


def test_an_eviction_is_selected_by_its_pod_and_not_by_its_own_labels(cluster, enforce):
    home = cluster.namespace()
    prod, test = (cluster.create(pod(tier, labels={"tier": tier}), home) for tier in ("prod", "test"))

    def evict(obj, name=None):
        metadata = {"name": name or obj["metadata"]["name"], "labels": {"tier": "test"}}
        path = f"{cluster.collection(obj)}/{metadata['name']}/eviction?dryRun=All"
        return cluster.request("POST", path, {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata})

    enforce(lambda: evict(prod), ["Pod/eviction"], "`false`", PROD)
    assert evict(test).ok
    assert evict(test, "gone").status == 404


@pytest.mark.parametrize("subresource", ["status", "finalize"])
def test_a_label_written_through_a_subresource(cluster, enforce, subresource):
    path = f"/api/v1/namespaces/{cluster.namespace()}"

    def label(role):
        stored = cluster.get(path)
        stored["metadata"]["labels"]["role"] = role
        return cluster.request("PUT", f"{path}/{subresource}?dryRun=All", stored)

    assert label("admin").json["metadata"]["labels"]["role"] == "admin"
    enforce(lambda: label("admin"), ["Namespace"], "object.metadata.labels.role != 'admin'")
    assert label("reader").ok


@pytest.mark.parametrize("command", [["create"], ["apply"], ["apply", "--server-side"]], ids=" ".join)
@pytest.mark.parametrize(
    ("line", "key"), [("namespaces:", "namespaces"), ("selector: {matchLabels: {a: b, app: }}", "app")]
)
def test_a_blank_in_a_custom_resource(cluster, release, command, line, key):
    def send(text):
        return cluster.kubectl(*command, "-f", "-", input=BLANK % text, check=False)

    assert f'"{key}" is blank' in send(line).stderr
    if "apply" in command:
        assert send("namespaces: [shop]").returncode == 0
        refused = send(line).stderr
        cluster.kubectl("delete", "policyexception.admit.dev/blank")
        assert f'"{key}" is blank' in refused
