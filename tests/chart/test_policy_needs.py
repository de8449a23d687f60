"""Policies that need something of the cluster: access to data and parents, or an API version."""

import re

import pytest

from tests.support import eventually
from tests.support.objects import config_map, definition, pod, policy, review_of
from tests.support.release import Release

NODES = 'rbac.extraReads: [{apiGroups: [""], resources: [nodes]}]'
PODS = 'rbac.extraReads: [{apiGroups: [""], resources: [pods]}]'
GUARDED = {"selector": {"matchLabels": {"guarded": "yes"}}}


def reading(name, kind, **source):
    data = [{"name": "found", "kind": kind, **source}]
    return policy(name, ["ConfigMap"], "length(found) == `0`", match={"names": [name]}, data=data)


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    values = {"policies": {"builtin": {"core": "Disabled"}, "files": {"own": reading("from-file", "Node")}}}
    with Release(cluster, tmp_path_factory.mktemp("release"), values) as release:
        yield release.install(replicas=1)


@pytest.fixture
def apply(cluster, release):
    """Applies a policy with kubectl, and returns the warnings."""
    applied = {}

    def apply(obj):
        applied[obj["metadata"]["name"]] = obj
        return eventually(lambda: cluster.kubectl("apply", "-f-", input=obj)).stderr

    yield apply
    for obj in applied.values():
        cluster.delete(obj)


def ready(cluster, name, reason):
    """The policy's Ready condition, once it has this reason."""

    def look():
        found = cluster.get(f"/apis/admit.dev/v1/policies/{name}")
        (condition,) = found.get("status", {}).get("conditions") or [{}]
        assert (condition.get("reason"), condition.get("observedGeneration")) == (
            reason,
            found["metadata"]["generation"],
        )
        return condition

    return eventually(look)


def grant(release, *resources):
    release.values["rbac"] = {"extraReads": [{"apiGroups": [""], "resources": [name]} for name in resources]}
    release.upgrade()


def test_data_that_may_not_be_listed_is_named_until_it_is_granted(cluster, release, apply):
    (replica,) = release.replicas
    assert NODES in apply(reading("blind", "Node"))
    condition = ready(cluster, "blind", "MissingData")
    assert (condition["status"], NODES in condition["message"]) == ("False", True)
    assert NODES in cluster.try_create(config_map("blind"), dry_run=True).json["message"]
    assert replica.metric("admit_policies_missing_data", policy="from-file") == 1
    logged = eventually(lambda: len(events := replica.events("policy_missing_data")) == 2 and events)
    assert [(event["policy"], NODES in event["error"]) for event in logged] == [("from-file", True), ("blind", True)]

    grant(release, "nodes")
    assert ready(cluster, "blind", "Loaded")["status"] == "True"
    eventually(lambda: cluster.try_create(config_map("blind"), dry_run=True).ok)
    assert replica.metric("admit_policies_missing_data") == 0
    assert apply(reading("sighted", "Node")) == ""


def test_data_is_not_used_once_access_is_taken_away(cluster, release):
    grant(release, "nodes")
    eventually(lambda: cluster.try_create(config_map("from-file"), dry_run=True).ok)
    grant(release)
    cluster.restart_apiserver()  # An open watch outlasts the access that it was opened with.
    eventually(lambda: NODES in cluster.try_create(config_map("from-file"), dry_run=True).json.get("message", ""))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"kind": "Unicorn.zoo.example"}, "has no kind Unicorn"),
        ({"kind": "Secret", "namespace": "admit-system"}, "the Secrets of Admit's own namespace"),
    ],
)
def test_data_that_no_chart_value_grants(cluster, apply, source, message):
    assert message in apply(reading("blind", **source))
    assert message in ready(cluster, "blind", "MissingData")["message"]


def test_a_parent_is_read_afresh_and_needs_get(cluster, release, apply):
    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return cluster.request("POST", f"/api/v1/namespaces/default/pods/{name}/eviction?dryRun=All", eviction)

    cluster.create(pod("web"))
    assert PODS in apply(policy("stay", ["Pod/eviction", "Pod/proxy"], match=GUARDED))
    assert PODS in ready(cluster, "stay", "MissingData")["message"]
    eventually(lambda: PODS in evict("web").json.get("message", ""))

    grant(release, "pods")
    ready(cluster, "stay", "Loaded")
    for guarded in ["no", "yes"] * 5:
        assert cluster.request("PATCH", cluster.path(pod("web")), {"metadata": {"labels": {"guarded": guarded}}}).ok
        response = evict("web")
        assert "stay says no" in response.text if guarded == "yes" else response.ok
    assert evict("absent").status == 404
    # The pod has no address, so a call that is admitted goes nowhere.
    for name in ("web", "web:80", "https:web:443"):
        assert "stay says no" in cluster.request("GET", f"/api/v1/namespaces/default/pods/{name}/proxy/").text


def test_a_wildcard_needs_only_the_parents_that_its_operations_reach(cluster, release, apply):
    grant(release)
    match = {**GUARDED, "namespaces": ["admit-system"], "operations": ["CREATE"]}
    warnings = apply(policy("wide", ["*/*"], match=match))
    assert sorted(re.findall(r"may not get (\w+)", warnings)) == ["pods", "serviceaccounts"]

    ready(cluster, "wide", "MissingData")
    review = review_of({"kind": "Secret", "metadata": {"name": "admit-certs"}}, "admit-system")
    review["request"]["subResource"] = "token"
    assert "the Secrets of Admit's own namespace" in release.replicas[0].review(review)["status"]["message"]


def test_the_chart_lets_admit_read_what_is_scaled(cluster, apply):
    assert apply(policy("cap", ["Deployment/scale", "ReplicationController/scale"], match=GUARDED)) == ""
    assert ready(cluster, "cap", "Loaded")["message"] == ""


def test_a_kind_with_several_versions(cluster, release, apply):
    widgets = definition("example.com", "Widget", "widgets")
    widgets["spec"]["versions"].append({**widgets["spec"]["versions"][0], "name": "v1beta1", "storage": False})
    cluster.create(widgets)
    eventually(lambda: cluster.request("GET", "/apis/example.com/v1beta1/widgets").ok)
    note = "the policy sees every one as v1; to name another version, write Widget.v1beta1.example.com"
    assert note in apply(policy("widgets", ["Widget.example.com"], "object.spec.size"))
    assert note in ready(cluster, "widgets", "Loaded")["message"]

    assert apply(policy("widgets", ["Widget.v1beta1.example.com"])) == ""
    assert ready(cluster, "widgets", "Loaded")["message"] == ""

    assert "as v1, v1beta1, and not as v2" in apply(policy("widgets", ["Widget.v2.example.com"]))
    condition = ready(cluster, "widgets", "NotRegistered")
    assert (condition["status"], "v2" in condition["message"]) == ("False", True)
    assert release.replicas[0].metric("admit_policies_not_registered", policy="widgets") == 1


def test_a_status_that_the_cluster_refuses_holds_up_no_other_and_is_tried_again(cluster, release, apply):
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-status"}}
    rule = {"apiGroups": ["admit.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*/status"]}
    validation = {"expression": "object.metadata.name != 'stuck'", "reason": "Forbidden"}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    cluster.create({**common, "kind": "ValidatingAdmissionPolicy", "spec": spec})
    spec = {"policyName": "no-status", "validationActions": ["Deny"]}
    binding = cluster.create({**common, "kind": "ValidatingAdmissionPolicyBinding", "spec": spec})
    stuck = policy("stuck", ["Secret"])
    apply(stuck)
    eventually(lambda: cluster.request("PATCH", cluster.path(stuck) + "/status?dryRun=All", {}).status == 403)
    apply(policy("stuck", ["Service"]))
    eventually(lambda: release.replicas[0].metric("admit_healthy", job_name="write policy status") == 0)

    spec = {"policies": ["stuck"], "reason": "why", "match": {"names": ["a"]}}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "free"}, "spec": spec}
    apply(policy("free", ["Service"]))
    apply(exception)
    ready(cluster, "free", "Loaded")
    eventually(lambda: cluster.get(cluster.path(exception)).get("status"), timeout=15)
    cluster.delete(binding)
    ready(cluster, "stuck", "Loaded")
