"""Annotations written through `status` or a Binding, behind a real API server, under rules that spell out no key."""

import json

import pytest

from tests.kyverno import build
from tests.support import eventually
from tests.support.admit import run_admit
from tests.support.objects import pod, policy, review_of
from tests.support.release import Release

NGINX = "nginx.ingress.kubernetes.io/"
SNIPPET = {f"{NGINX}server-snippet": "deny all;"}
UNKNOWN_PLUGIN = {"net.example/address": "10.0.0.1"}
CALICO = {"cni.projectcalico.org/podIP": "10.0.0.1/32"}


def looping(name, kind, assertion):
    result = policy(name, [kind], assertion)
    result["spec"]["rules"][0]["forEach"] = "each in items(object.metadata.annotations)"
    return result


FILES = {
    "snippets": looping("snippets", "Ingress", f"!glob_match('{NGINX}*-snippet', each.key)"),
    "short": looping("short", "Node", "length(each.value) < `5`"),
    "kyverno": build.policy(
        build.rule({"pattern": {"metadata": {"=(annotations)": {"X(debug.example/*)": "null"}}}}, ["Pod"]),
        name="kyverno",
        validationFailureAction="Enforce",
    ),
}
VALUES = {"policies": {"builtin": {"core": "Disabled", "pod-security/baseline": "Deny"}, "files": FILES}}


def ingress(**annotations):
    spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    metadata = {"name": "web", "annotations": annotations}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


def node(name, annotations):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "annotations": annotations}}


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.install(replicas=1)
        eventually(lambda: "snippets says no" in cluster.try_create(ingress(**SNIPPET), dry_run=True).text)
        yield release


@pytest.fixture
def write(cluster, release, tmp_path):
    """Annotates through `status`. Returns whether that was sent and whether it passed, on which a dry run agrees."""
    (tmp_path / "policies.json").write_text("\n".join(map(json.dumps, FILES.values())))

    def write(obj, annotations, user="admin", check=False):
        before = release.replicas[0].metric("admit_requests_total")
        patch = json.dumps({"metadata": {"annotations": annotations}})
        options = ["--subresource=status", "--type=merge", "--dry-run=server", "--as", user]
        options += ["--as-group=system:masters", "-p", patch, "-f", "-"]
        result = cluster.kubectl("patch", *options, input=obj, check=False)
        passed = result.returncode == 0
        assert passed or "denied the request" in result.stderr
        if check:
            review = review_of(obj | {"metadata": obj["metadata"] | {"annotations": annotations}})
            group, _, version = obj["apiVersion"].rpartition("/")
            request = review["request"]
            request["kind"]["group"] = group
            request["resource"] = {"group": group, "version": version, "resource": cluster.path(obj).split("/")[-2]}
            request |= {
                "operation": "UPDATE",
                "subResource": "status",
                "oldObject": obj,
                "userInfo": {"username": user},
            }
            checked = run_admit("check", "-p", tmp_path / "policies.json", "-", input=json.dumps(review))
            assert checked.returncode == (0 if passed else 1), checked.stdout + checked.stderr
        return release.replicas[0].metric("admit_requests_total") > before, passed

    return write


DENIED, ALLOWED, NOT_SENT = (True, False), (True, True), (False, True)


def test_a_rule_that_tests_a_prefix_is_sent_only_the_keys_that_have_it(cluster, write):
    web = cluster.create(ingress(), cluster.namespace())
    assert write(web, SNIPPET, check=True) == DENIED
    assert write(web, {f"{NGINX}rewrite-target": "/"}, check=True) == ALLOWED
    assert write(web, UNKNOWN_PLUGIN) == NOT_SENT


def test_pod_security_and_a_kyverno_pattern_leave_any_network_plugin_alone(cluster, write):
    app = cluster.create(pod(), cluster.namespace())
    assert write(app, {"debug.example/shell": "on"}, check=True) == DENIED
    assert write(app, UNKNOWN_PLUGIN, check=True) == write(app, CALICO) == NOT_SENT


def test_a_rule_on_every_key_is_sent_all_but_the_clusters_own_writes(cluster, write):
    bare, noted = cluster.create(node("bare", {})), cluster.create(node("noted", {"a": "1"}))
    long = {"a": "too long"}
    assert write(bare, long, check=True) == write(noted, long) == write(bare, long | CALICO) == DENIED
    assert write(noted, {"a": "2"}) == write(noted, {"a": None}) == write(noted, None) == ALLOWED
    assert write(bare, CALICO, check=True) == write(noted, CALICO) == NOT_SENT
    assert write(bare, long, "system:node:bare", check=True) == NOT_SENT
    assert write(bare, long, "system:serviceaccount:kube-system:any") == NOT_SENT


@pytest.mark.parametrize("count", [128, 700])
def test_many_long_keys_do_not_break_the_condition(cluster, write, count):
    keys = {f"projectcalico.org/{number:063}": "" for number in range(count)}
    assert write(cluster.create(node(f"many-{count}", {})), keys) == (count > 128, True)


@pytest.mark.parametrize("path", ["pods/app/binding", "bindings"])
def test_a_policy_on_bindings_stops_what_they_copy_to_a_pod(cluster, release, path):
    def bind(namespace, annotations, query=""):
        metadata = {"name": "app", "annotations": annotations, "labels": {"copied": "yes"}}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "node"}}
        return cluster.request("POST", f"/api/v1/namespaces/{namespace}/{path}{query}", binding)

    first, second = (cluster.create(pod(), cluster.namespace()) for _ in range(2))
    assert bind(first["metadata"]["namespace"], {"debug.example/shell": "on"}).ok
    bound = cluster.get(cluster.path(first))["metadata"]
    assert (bound["annotations"], bound.get("labels")) == ({"debug.example/shell": "on"}, None)

    guard = cluster.create(policy("bare", ["Pod/binding", "Binding"], "!(object.metadata.annotations)"))
    namespace = second["metadata"]["namespace"]
    try:
        eventually(lambda: "bare says no" in bind(namespace, {"a": "b"}, "?dryRun=All").text, timeout=10)
        assert bind(namespace, {}).ok
    finally:
        cluster.delete(guard)
        eventually(lambda: "binding" not in str(release.webhook()["rules"]))
