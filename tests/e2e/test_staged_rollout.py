"""One policy goes from Audit to Warn to Deny across three namespaces, and every command agrees with the webhook.

`status` and `check` run as a developer who has only what the chart grants, and the right to get Deployments.
"""

import json

import pytest

from tests.support import eventually, run_admit
from tests.support.objects import config_map, container, definition, pod, policy
from tests.support.release import Release

NAMESPACES = ("dev", "staging", "prod")
LINK = "https://wiki.example.com/owners"
VALUES = {
    "policies": {"builtin": {"core": "Disabled"}},
    "audit": {"enabled": False},
    "rbac": {"extraReads": [{"apiGroups": [""], "resources": ["services", "secrets", "pods/exec"]}]},
    "developers": {
        "subjects": [{"kind": "ServiceAccount", "name": "dana", "namespace": "default"}],
        "storedObjects": [{"apiGroups": ["apps"], "resources": ["deployments"]}],
    },
}
EXCEPTION = {
    "apiVersion": "admit.dev/v1",
    "kind": "PolicyException",
    "metadata": {"name": "legacy"},
    "spec": {"policies": ["owner"], "match": {"namespaces": [*NAMESPACES], "names": ["legacy*"]}, "reason": "retiring"},
}


def deployment(name, namespace, **labels):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container()]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": namespace, **({"labels": labels} if labels else {})}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def owner(action, **by_env):
    overrides = [{"match": {"namespaceSelector": {"matchLabels": {"env": k}}}, "action": v} for k, v in by_env.items()]
    staged = {"overrides": overrides} if overrides else {}
    return policy("owner", ["Deployment"], "object.metadata.labels.owner != `null`", action=action, link=LINK, **staged)


def enforce(cluster, resource):
    generation = cluster.apply(resource)["metadata"]["generation"]

    def condition():
        found = cluster.get(cluster.path(resource)).get("status", {}).get("conditions", [{}])[0]
        return found.get("observedGeneration") == generation and found

    return eventually(condition)


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    for name in NAMESPACES:
        cluster.namespace(name, {"env": name})
        cluster.create(deployment("old", name))
        cluster.create(deployment("legacy", name))
    for name in ("dana", "nobody"):
        cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.upgrade()
        release.start()
        eventually(lambda: cluster.try_create(owner("Audit"), dry_run=True).ok)
        enforce(cluster, owner("Audit"))
        enforce(cluster, EXCEPTION)
        eventually(lambda: release.webhook().get("rules"))
        yield release


@pytest.fixture(scope="module")
def dana(cluster, release):
    return cluster.account_kubeconfig("default", "dana")


def status(kubeconfig, *args):
    result = run_admit("status", "--kubeconfig", kubeconfig, "-o", "json", *args)
    assert result.stderr == ""
    return result.returncode, json.loads(result.stdout)


def check(kubeconfig, *objects, args=()):
    """The exit status, and the report."""
    manifests = "\n---\n".join(map(json.dumps, objects))
    result = run_admit(
        "check", "--kubeconfig", kubeconfig, "--watch", "admit", "-o", "json", *args, "-", input=manifests
    )
    assert result.stdout and "the settings'" not in result.stderr, result.stderr
    return result.returncode, json.loads(result.stdout)


def outcomes(report):
    return {
        (each["resource"]["namespace"], each["resource"]["name"]): each.get("exception") or each["action"]
        for each in report["results"]
        if each["result"] in ("fail", "skip")
    }


def webhook_outcome(cluster, obj):
    """What the API server did with a create, by its own audit log where the client is told nothing."""
    response = cluster.try_create(obj, dry_run=True)
    if not response.ok:
        assert "owner says no" in response.text
        return "Deny"
    if response.headers.get("Warning"):
        return "Warn"
    (event,) = eventually(lambda: [e for e in cluster.audit_events() if e["auditID"] == response.headers["Audit-Id"]])
    annotations = event["annotations"]
    return "Audit" if "validate.admit.dev/violations" in annotations else annotations["validate.admit.dev/exceptions"]


@pytest.mark.parametrize(
    ("stage", "actions"),
    [
        pytest.param(owner("Audit"), ("Audit", "Audit", "Audit"), id="audit"),
        pytest.param(owner("Audit", dev="Warn"), ("Warn", "Audit", "Audit"), id="warn-in-dev"),
        pytest.param(owner("Audit", dev="Deny", staging="Warn"), ("Deny", "Warn", "Audit"), id="one-of-each"),
        pytest.param(owner("Deny", prod="Warn"), ("Deny", "Deny", "Warn"), id="warn-in-prod"),
        pytest.param(owner("Deny"), ("Deny", "Deny", "Deny"), id="deny"),
    ],
)
def test_each_stage(cluster, dana, stage, actions):
    assert enforce(cluster, stage)["status"] == "True"
    by_namespace = dict(zip(NAMESPACES, actions, strict=True))

    def expected(violator, excepted):
        return {(n, violator): action for n, action in by_namespace.items()} | {
            (n, excepted): "legacy" for n in NAMESPACES
        }

    new = expected("new", "legacy-2")
    objects = {key: deployment(key[1], key[0]) for key in new}
    assert {key: webhook_outcome(cluster, obj) for key, obj in objects.items()} == new
    code, report = check(dana, *objects.values())
    assert (code, outcomes(report)) == (int("Deny" in actions), new)

    audit = run_admit("audit", "--kubeconfig", cluster.kubeconfig, "--watch", "admit", "-o", "json")
    assert (audit.returncode, outcomes(json.loads(audit.stdout))) == (int("Deny" in actions), expected("old", "legacy"))

    for namespace, action in by_namespace.items():
        code, said = status(dana, "-n", namespace)
        listed = [(each["name"], each["actions"], each["exceptions"]) for each in said["policies"]]
        assert (code, listed) == (0, [("owner", [action], ["legacy"])]), said


def test_a_denial_starts_with_the_policy_and_the_fault(cluster, release):
    enforce(cluster, owner("Deny"))
    lines = cluster.try_create(deployment("new", "dev"), dry_run=True).json["message"].split("\n")
    assert lines[0] == 'admission webhook "validate.admit.dev" denied the request: owner: owner says no'
    assert lines[-1] == f"    see: {LINK}"


def test_check_merges_with_what_is_stored_as_kubectl_does(cluster, dana):
    enforce(cluster, owner("Deny"))
    cluster.kubectl("apply", "-f", "-", input=deployment("applied", "dev", owner="a"))
    cluster.create(deployment("labelled", "dev", owner="a"))
    # The first loses its label, the second keeps it, the third never had one, and the last is not sent.
    objects = [*(deployment(name, "dev") for name in ("applied", "labelled", "old")), deployment("new", "kube-system")]
    for obj in objects:
        obj["spec"]["replicas"] = 3
    answers = [cluster.kubectl("apply", "--dry-run=server", "-f", "-", input=obj, check=False) for obj in objects]
    assert [(each.returncode, "Warning: owner" in each.stderr) for each in answers] == [(1, 0), (0, 0), (0, 1), (0, 0)]
    code, report = check(dana, *objects)
    assert (code, outcomes(report)) == (1, {("dev", "applied"): "Deny", ("dev", "old"): "Warn"})


def test_check_sees_the_clusters_data_defaults_and_definitions(cluster, dana):
    widgets = definition("example.com", "Widget", "widgets", scope="Cluster")
    size = {"size": {"type": "integer", "default": 3}}
    widgets["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = size
    cluster.create(widgets)
    limits = {"limits": [{"type": "Container", "default": {"ephemeral-storage": "1Gi"}}]}
    cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": limits}, "dev")
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
    cluster.collection(widget)
    services = [{"name": "services", "kind": "Service"}]
    enforce(cluster, policy("size", ["Widget.example.com"], "object.size == `3`"))
    enforce(cluster, policy("disk", ["Pod"], 'containers[0].resources.limits."ephemeral-storage" != `null`'))
    taken = "!contains(services[].metadata.name, object.metadata.name)"
    enforce(cluster, policy("taken", ["ConfigMap"], taken, {"namespaces": ["default"]}, data=services))
    objects = [widget, pod(namespace="dev"), pod(namespace="prod"), config_map("kubernetes"), config_map("free")]
    eventually(lambda: [cluster.try_create(obj, dry_run=True).ok for obj in objects] == [1, 1, 0, 0, 1])
    code, report = check(dana, *objects, args=["--operation", "CREATE"])
    assert (code, outcomes(report)) == (1, {("prod", "app"): "Deny", ("default", "kubernetes"): "Deny"})
    assert "unread" not in report

    # Dana may not get ConfigMaps, so nothing can be said for sure of applying one.
    code, report = check(dana, config_map("kubernetes"))
    assert (code, [each["result"] for each in report["results"]]) == (3, ["unknown"])
    assert report["unread"][0]["message"].startswith("the stored configmaps in default: ")
    assert [each["name"] for each in status(dana, "-n", "prod")[1]["policies"]] == ["disk", "owner", "size"]


def test_check_makes_a_kyverno_policys_api_calls_and_follows_the_settings(cluster, dana, tmp_path):
    enforce(cluster, owner("Deny"))
    call = {"urlPath": "/api/v1/namespaces/{{request.namespace}}/services", "jmesPath": "length(items)"}
    rule = {
        "name": "none",
        "match": {"any": [{"resources": {"kinds": ["Deployment"]}}]},
        "context": [{"name": "services", "apiCall": call}],
        "validate": {"deny": {"conditions": {"any": [{"key": "{{services}}", "operator": "Equals", "value": 0}]}}},
    }
    spec = {"validationFailureAction": "Enforce", "rules": [rule]}
    files = {
        "served.yaml": {
            "apiVersion": "kyverno.io/v1",
            "kind": "ClusterPolicy",
            "metadata": {"name": "k"},
            "spec": spec,
        },
        ".admit.yaml": {
            "apiVersion": "admit.dev/v1",
            "kind": "Settings",
            "paths": ["k8s"],
            "policies": ["builtin:core"],
            "cluster": ["k8s/b.yaml"],
        },
        "k8s/a.yaml": deployment("new", "default"),
        "k8s/b.yaml": deployment("new", "dev", owner="a"),
    }
    (tmp_path / "k8s").mkdir()
    for name, value in files.items():
        (tmp_path / name).write_text(json.dumps(value))

    def failures(*args):
        result = run_admit("check", "--kubeconfig", dana, "--watch", "admit", "-o", "json", *args, cwd=tmp_path)
        assert "the settings' `cluster` is not used" in result.stderr
        found = json.loads(result.stdout)["results"]
        return {(each["resource"]["namespace"], each["policy"], each["result"]) for each in found}

    assert failures() == {("default", "owner", "fail")}
    assert failures("-p", "served.yaml") == {("default", "owner", "fail"), ("dev", "k", "fail")}
    call["urlPath"] = "/api/v1/nodes"
    (tmp_path / "served.yaml").write_text(json.dumps(files["served.yaml"]))
    assert failures("-p", "served.yaml", "k8s/b.yaml") == {("dev", "k", "unknown")}


def test_developers_only_read_and_never_a_secret(cluster, dana):
    assert status(dana)[0] == check(dana, deployment("new", "dev", owner="a"))[0] == 0
    user = "system:serviceaccount:default:dana"
    events = [each for each in cluster.audit_events() if each["user"]["username"] == user]
    assert {each["verb"] for each in events} == {"get", "list"}
    assert not [each for each in events if "secrets" in each["requestURI"]]
    for what in (["secrets"], ["pods", "--subresource=exec"], ["configmaps/other"]):
        answer = cluster.kubectl("auth", "can-i", "get", *what, "-n", "admit-system", f"--as={user}", check=False)
        assert answer.stdout.strip() == "no"


def test_what_may_not_be_read_is_named(cluster, release):
    nobody = cluster.account_kubeconfig("default", "nobody")
    code, said = status(nobody)
    assert (code, said["policies"]) == (3, None)
    assert 'cannot list resource "validatingwebhookconfigurations"' in said["doubts"][0]
    result = run_admit("check", "--kubeconfig", nobody, "--watch", "admit", "-", input=json.dumps(pod()))
    assert result.returncode == 2
    assert 'cannot list resource "policies"' in result.stderr


def test_status_says_what_is_not_in_force(cluster, release, dana):
    expired = {**EXCEPTION, "metadata": {"name": "over"}, "spec": {**EXCEPTION["spec"], "expires": "2020-01-01"}}
    enforce(cluster, expired)
    enforce(cluster, owner("Warn", prod="Deny"))
    code, said = status(dana)
    assert (code, [(each["name"], each["state"]) for each in said["notInForce"]]) == (0, [("over", "expired")])
    (replica,) = said["replicas"]
    assert replica["state"] == "running"
    assert replica["heartbeat"] < replica["certificateExpires"] <= said["authorities"][0]["expires"]
    assert status(dana, "-n", "kube-system")[1]["policies"] == []

    enforce(cluster, policy("nodes", ["Service"], "length(nodes) > `0`", data=[{"name": "nodes", "kind": "Node"}]))
    eventually(lambda: "may not list nodes" in str(release.get("configmaps", "admit-replicas")["data"]))
    result = run_admit("status", "--kubeconfig", dana)
    cluster.delete(policy("nodes", ["Service"]))
    assert result.returncode == 1
    assert "  nodes  impaired\n    Admit may not list nodes" in result.stdout
    assert "    override    Deny for namespaceSelector env=prod\n" in result.stdout


def test_a_softer_mode_and_then_no_replica(cluster, release, dana):
    enforce(cluster, owner("Deny"))
    release.stop(release.replicas[0])
    code, said = status(dana)
    assert (code, said["faults"]) == (1, ["no replica is running, so the writes that policies match are refused"])
    release.start("--mode=warn")
    eventually(lambda: webhook_outcome(cluster, deployment("new", "dev")) == "Warn")
    said = eventually(lambda: (answer := status(dana))[0] == 0 and answer[1])
    assert {action for each in said["policies"] for action in each["actions"]} == {"Warn"}
    code, report = check(dana, deployment("new", "dev"))
    assert (code, outcomes(report)) == (0, {("dev", "new"): "Warn"})
