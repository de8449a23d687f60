"""Policies as custom resources, and what they can see of the cluster, with the chart's RBAC."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import eventually
from tests.support.objects import config_map, definition, policy, review_of
from tests.support.release import Release

VALUES = {
    "policies": {"builtin": {"core": "Disabled"}, "kyverno": True, "kyvernoExceptionNamespaces": ["exceptions"]},
    "rbac": {
        "extraReads": [{"apiGroups": [""], "resources": ["configmaps", "services"]}],
        "subjectAccessReviews": True,
    },
}
POLICIES = "/apis/admit.dev/v1/policies"


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    cluster.create(definition("kyverno.io", "ClusterPolicy", "clusterpolicies", scope="Cluster"))
    cluster.create(definition("kyverno.io", "Policy", "policies"))
    cluster.create(definition("kyverno.io", "PolicyException", "policyexceptions", "v2"))
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.upgrade()
        release.start(), release.start()
        eventually(lambda: cluster.try_create(policy("probe", ["Pod"]), dry_run=True).ok)
        yield release


@pytest.fixture
def enforce(cluster, release):
    """Creates a policy, and returns once both replicas have it and the API server refuses `violator` for it."""
    created = []

    def counts():
        return [replica.metric("admit_policies") for replica in release.replicas]

    def enforce(obj, violator=None, namespace="default"):
        created.append(cluster.create(obj))
        eventually(lambda: counts() == [len(created)] * 2)
        if violator:
            eventually(lambda: cluster.try_create(violator, namespace, dry_run=True).status == 403)

    yield enforce
    for obj in created:
        cluster.delete(obj)
    eventually(lambda: counts() == [0, 0] and not release.webhook().get("rules"))


def ready(cluster, name):
    conditions = cluster.get(f"{POLICIES}/{name}").get("status", {}).get("conditions")
    return conditions and conditions[0]


def service(name, **labels):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}


def kyverno(name, kind, key, context):
    """Denies when `key` is true."""
    deny = {"conditions": {"all": [{"key": key, "operator": "Equals", "value": True}]}}
    validate = {"failureAction": "Enforce", "message": f"{name} says no", "deny": deny}
    rule = {
        "name": "rule",
        "match": {"any": [{"resources": {"kinds": [kind], "operations": ["CREATE"]}}]},
        "context": context,
    }
    spec = {"background": False, "rules": [{**rule, "validate": validate}]}
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec}


def test_kubectl_apply_enforces_a_new_kind(cluster, release, record_property):
    eventually(lambda: cluster.try_create(service("a"), dry_run=True).ok)
    cluster.kubectl("apply", "-f-", input=policy("no-services", ["Service"], severity="high"))
    applied = time.monotonic()
    eventually(lambda: "no-services says no" in cluster.try_create(service("a"), dry_run=True).text, interval=0.01)
    record_property("seconds_until_enforced", time.monotonic() - applied)
    assert [(r["apiGroups"], r["resources"]) for r in release.webhook()["rules"]] == [([""], ["services"])]
    cluster.kubectl("wait", "--for=condition=Ready", "policy.admit.dev/no-services")
    table = cluster.kubectl("get", "policies.admit.dev").stdout.split()
    assert table[:9] == ["NAME", "ACTION", "SEVERITY", "READY", "AGE", "no-services", "Deny", "high", "True"]

    spec = {"policies": ["no-services"], "match": {"names": ["a"]}, "reason": "a test"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "a"}, "spec": spec}
    cluster.kubectl("apply", "-f-", input=exception)
    cluster.kubectl("wait", "--for=condition=Ready", "policyexception.admit.dev/a")
    eventually(lambda: cluster.try_create(service("a"), dry_run=True).ok)
    assert cluster.try_create(service("b"), dry_run=True).status == 403
    cluster.kubectl("delete", "policy.admit.dev/no-services", "policyexception.admit.dev/a")
    eventually(lambda: cluster.try_create(service("b"), dry_run=True).ok)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        pytest.param(policy("p", ["Pod"], "startswith(object.kind, 'P')"), 'did you mean "starts_with"', id="function"),
        pytest.param(policy("p", ["Pod"], exclued={"names": ["a"]}), 'did you mean "exclude"', id="key"),
        pytest.param(policy("p", ["Pod"], "object.spec.hostNetwrok"), 'did you mean "hostNetwork"', id="field"),
        pytest.param(policy("p", ["Pod"], "object.spec.["), "spec.rules[0].assert", id="syntax"),
    ],
)
def test_a_broken_policy_is_refused(cluster, release, broken, message):
    result = cluster.kubectl("apply", "-f-", input=broken, check=False)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_an_exception_for_no_policy_is_admitted_with_a_warning(cluster, release):
    spec = {"policies": ["absent"], "match": {"names": ["a"]}, "reason": "applied before its policy"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "a"}, "spec": spec}
    result = cluster.kubectl("apply", "--dry-run=server", "-f-", input=exception)
    assert 'no loaded policy is named "absent"' in result.stderr


def test_kubectl_warns_once_for_many_exceptions_to_one_absent_policy(cluster, release):
    spec = {"policies": ["absent"], "match": [{"names": ["a"]}, {"names": ["b"]}], "reason": "before its policy"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "spec": spec}
    items = [exception | {"metadata": {"name": name}} for name in "abcde"]
    result = cluster.kubectl(
        "apply", "--dry-run=server", "-f-", input={"apiVersion": "v1", "kind": "List", "items": items}
    )
    assert (result.stdout.count("created"), result.stderr.count("Warning")) == (5, 1), result.stderr


def test_one_broken_resource_stops_no_other(cluster, release, enforce):
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/admit"

    def select(selector):
        patch = [{"op": "replace", "path": "/webhooks/1/objectSelector", "value": selector}]
        assert cluster.request("PATCH", path, patch, content_type="application/json-patch+json").ok

    enforce(policy("edited", ["Service"]), service("a"))
    select({"matchLabels": {"no": "such"}})  # As if it had been applied while Admit was away.
    broken = policy("edited", ["Service"], "nonsense(")
    eventually(lambda: cluster.request("PATCH", f"{POLICIES}/edited", broken).ok)
    select({})
    condition = eventually(lambda: (c := ready(cluster, "edited")) and c["status"] == "False" and c)
    assert "spec.rules[0].assert" in condition["message"]
    eventually(lambda: [r.metric("admit_policy_resources_rejected") for r in release.replicas] == [1, 1])
    enforce(policy("later", ["ConfigMap"]), config_map())
    assert "edited says no" in cluster.try_create(service("a"), dry_run=True).text, "its last good version holds"
    assert cluster.request("PATCH", f"{POLICIES}/edited", {"metadata": {"finalizers": [], "labels": {"a": "b"}}}).ok


def test_a_new_namespace_is_judged_by_its_labels(cluster, enforce):
    strict = {"namespaceSelector": {"matchLabels": {"tier": "strict"}}}
    enforce(policy("strict", ["ConfigMap"], match=strict), config_map(), cluster.namespace(labels={"tier": "strict"}))
    for tier in ["strict", "lax"] * 10:
        response = cluster.try_create(config_map(), cluster.namespace(labels={"tier": tier}))
        assert response.ok if tier == "lax" else "strict says no" in response.text


def test_a_namespace_that_does_not_exist_is_no_pass(cluster, release, enforce):
    enforce(policy("strict", ["ConfigMap"], match={"namespaceSelector": {"matchLabels": {"tier": "strict"}}}))
    response = release.replicas[0].review(review_of(config_map(), "never-made"))
    assert 'there is no namespace "never-made"' in response["status"]["message"]


def test_a_wildcard_leaves_out_leases_events_and_access_reviews(cluster, release, enforce):
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l"}}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": {"namespace": "default"}}
    spec = {"resourceAttributes": {"verb": "get", "resource": "pods"}}
    access = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "metadata": {}, "spec": spec}
    enforce(policy("all", ["*", "Pod/exec"], "object.kind == 'Policy'"), config_map())
    assert [cluster.try_create(obj, dry_run=True).status for obj in (lease, event, access)] == [201, 201, 201]
    release.upgrade()
    enforce(policy("leases", ["Lease"]), lease)
    assert cluster.try_create(event, dry_run=True).ok


def test_a_kind_whose_crd_comes_later_with_an_odd_plural(cluster, enforce):
    enforce(policy("no-mice", ["Mouse.zoo.example"]))
    eventually(lambda: ready(cluster, "no-mice"))
    cluster.create(definition("zoo.example", "Mouse", "mice"))
    mouse = {"apiVersion": "zoo.example/v1", "kind": "Mouse", "metadata": {"name": "m"}}
    eventually(lambda: "no-mice says no" in cluster.try_create(mouse, dry_run=True).text)


def test_config_map_context_follows_the_watch(cluster, enforce):
    namespace = cluster.namespace()
    context = [{"name": "settings", "configMap": {"name": "settings", "namespace": namespace}}]
    enforce(kyverno("banned", "Service", "{{ settings.data.ban == request.object.metadata.name }}", context))
    eventually(lambda: cluster.try_create(service("b"), dry_run=True).status == 403)  # A missing one is an error.
    cluster.create(config_map(ban="a"), namespace)
    assert [cluster.try_create(service(name), dry_run=True).ok for name in "ab"] == [False, True]
    cluster.apply(config_map(ban="b"), namespace)
    eventually(lambda: [cluster.try_create(service(name), dry_run=True).ok for name in "ab"] == [True, False])


def test_api_calls_see_the_create_just_before(cluster, release, enforce):
    call = {"urlPath": "/api/v1/namespaces/{{ request.namespace }}/services", "jmesPath": "length(items) > `0`"}
    obj = kyverno("one-service", "Service", "{{ taken }}", [{"name": "taken", "apiCall": call}])
    enforce(obj, service("second"))  # The default namespace has the API server's.
    for _ in range(10):
        namespace = cluster.namespace()
        assert [cluster.try_create(service(name), namespace).status for name in "ab"] == [201, 403]

    def lists():
        uri = f"/api/v1/namespaces/{namespace}/services"
        return sum(event["requestURI"] == uri and event["verb"] == "list" for event in cluster.audit_events())

    def cached():
        before = lists()
        assert not any(release.replicas[0].review(review_of(service("b"), namespace))["allowed"] for _ in range(40))
        return lists() - before < 20

    eventually(cached)
    cluster.delete(service("a"), namespace)
    eventually(lambda: cluster.try_create(service("b"), namespace).ok)


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        pytest.param("/api/v1/namespaces/admit-system/services", True, id="granted"),
        pytest.param("/api/v1/nodes", False, id="not-granted"),
        pytest.param("/api/v1/namespaces/admit-system/secrets?fieldSelector=metadata.name=admit-certs", False, id="ca"),
    ],
)
def test_a_failed_api_call_denies(release, enforce, path, allowed):
    enforce(kyverno("calls", "Service", "{{ found == 'x' }}", [{"name": "found", "apiCall": {"urlPath": path}}]))
    assert release.replicas[0].review(review_of(service("a")))["allowed"] == allowed


def test_a_slow_api_call_holds_up_no_other_review(release, enforce):
    call = {"urlPath": "/api/v1/namespaces/default/configmaps?watch=true"}
    enforce(kyverno("slow", "Service", "{{ found == 'x' }}", [{"name": "found", "apiCall": call}]))
    replica, answered = release.replicas[0], 0
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(replica.review, review_of(service("a")))
        time.sleep(1)
        while not slow.done():
            answered += replica.review(review_of(config_map()))["allowed"]
            time.sleep(0.05)
    assert answered > 1
    assert "did not answer" in slow.result()["status"]["message"]


def test_an_api_call_can_post_an_access_review(cluster, release, enforce):
    spec = {"user": "{{ request.object.metadata.name }}", "groups": ["{{ request.object.metadata.labels.group }}"]}
    spec["resourceAttributes"] = {
        "verb": "create",
        "group": "authorization.k8s.io",
        "resource": "selfsubjectaccessreviews",
    }
    data = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    call = {"urlPath": "/apis/authorization.k8s.io/v1/subjectaccessreviews", "method": "POST"}
    call["data"] = [{"key": key, "value": value} for key, value in data.items()]
    enforce(kyverno("access", "Service", "{{ !(review.status.allowed) }}", [{"name": "review", "apiCall": call}]))
    answers = [release.replicas[0].review(review_of(service("a", group=g))) for g in ("system:authenticated", "none")]
    assert answers[0]["allowed"], answers[0]
    assert "access says no" in answers[1]["status"]["message"]


def test_declared_data_is_watched(cluster, release, enforce):
    unique = "length(others[?metadata.labels.id == 'taken']) == `0`"
    namespace = cluster.namespace()
    enforce(
        policy("unique", ["ConfigMap"], unique, data=[{"name": "others", "kind": "Service", "namespace": namespace}])
    )
    assert cluster.try_create(config_map(), dry_run=True).ok
    cluster.create(service("a", id="taken"), namespace)
    eventually(lambda: "unique says no" in cluster.try_create(config_map(), dry_run=True).text)
    cluster.delete(service("a"), namespace)
    eventually(lambda: cluster.try_create(config_map(), dry_run=True).ok)


@pytest.mark.parametrize(("kind", "message"), [("Node", "forbidden"), ("Unicorn.zoo.example", "has no kind Unicorn")])
def test_data_that_cannot_be_read_is_no_pass(release, enforce, kind, message):
    enforce(policy("blind", ["ConfigMap"], "length(found) == `0`", data=[{"name": "found", "kind": kind}]))
    assert message in release.replicas[0].review(review_of(config_map()))["status"]["message"]


def test_kyverno_exceptions_count_only_in_the_named_namespaces(cluster, enforce):
    def exception(name):
        match = {"any": [{"resources": {"kinds": ["Service"], "names": [name]}}]}
        spec = {"exceptions": [{"policyName": "none", "ruleNames": ["rule"]}], "match": match}
        return {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": name}, "spec": spec}

    enforce(kyverno("none", "Service", True, []), service("a"))
    cluster.create(exception("a"), "default")
    cluster.create(exception("b"), cluster.namespace("exceptions"))
    eventually(lambda: cluster.try_create(service("b"), dry_run=True).ok)
    assert cluster.try_create(service("a"), dry_run=True).status == 403


def test_an_unsupported_kyverno_policy_is_named_in_the_log(cluster, release):
    obj = kyverno("generates", "Pod", True, [])
    obj["spec"]["rules"][0]["generate"] = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}
    del obj["spec"]["rules"][0]["validate"]
    cluster.create(obj)
    eventually(
        lambda: "clusterpolicy.kyverno.io/generates" in json.dumps(release.replicas[0].events("policy_rejected"))
    )
    cluster.delete(obj)


@pytest.mark.parametrize(
    "action",
    [
        "list secrets --all-namespaces",
        "get secrets/other -n admit-system",
        "create secrets -n admit-system",
        "create validatingwebhookconfigurations",
        "update validatingwebhookconfigurations/other",
        "update policies.admit.dev",
    ],
)
def test_the_service_account_may_not(cluster, release, action):
    account = "--as=system:serviceaccount:admit-system:admit"
    assert cluster.kubectl("auth", "can-i", *action.split(), account, check=False).stdout == "no\n"


def test_a_replica_that_cannot_read_the_cluster_is_not_ready(cluster, release):
    replica = release.start(f"--kubeconfig={cluster.account_kubeconfig('default', 'default')}", wait=False)
    release.replicas.remove(replica)
    try:
        replica.wait_until(lambda: any("forbidden" in event["error"] for event in replica.events("job_failed")))
        with pytest.raises(OSError, match="503") as caught:
            replica.request("GET", "/readyz")
        assert "waiting for policies, a certificate, namespaces" in caught.value.read().decode()
    finally:
        assert replica.stop() == 0
