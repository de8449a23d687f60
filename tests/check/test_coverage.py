"""Pod templates that no policy covers are named, with the line that covers them, and their pods are decided."""

import pytest

from tests.check.examples import DIGEST, PINNED, SETTINGS, policy

TEMPLATE = {"spec": {"containers": [{"image": "api:1"}]}}
ROLLOUT = ("argoproj.io/v1alpha1", "Rollout", {"template": TEMPLATE})
EXTENDING = "apiVersion: admit.dev/v1\nkind: Policy\nmetadata: {name: core}\nspec:\n  extends: builtin:core\n  "


def custom(api_version, kind, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "api"}, "spec": spec}


@pytest.mark.parametrize(
    "value",
    [
        custom(*ROLLOUT),
        custom("serving.knative.dev/v1", "Service", {"template": TEMPLATE}),
        custom("keda.sh/v1alpha1", "ScaledJob", {"jobTargetRef": {"template": TEMPLATE}}),
    ],
)
def test_the_line_in_the_help_covers_the_template(write, check, value):
    before = check(write("a.json", value))
    [warning] = before.json["uncovered"]
    assert before.exit_code == 3
    line = warning["help"].partition("add to spec: ")[2]
    after = check("-p", write("policy.yaml", EXTENDING + line), "a.json")
    assert after.verdicts[f"core/{DIGEST}"] == "fail" and not after.json.get("uncovered")
    assert '"null"' not in after.stdout


def test_a_template_in_a_list_needs_a_rule_of_its_own(write, check):
    write("a.json", custom("ray.io/v1", "RayCluster", {"workers": [{"template": TEMPLATE}]}))
    [warning] = check("a.json").json["uncovered"]
    assert "object.spec.workers[0].template.spec.containers" in warning["help"]
    own = policy("object.spec.workers[].template.spec.containers[].image", kinds=["RayCluster.ray.io"])
    assert not check("-p", write("policy.json", own), "-p", "builtin:core", "a.json").json.get("uncovered")


@pytest.mark.parametrize(
    "value",
    [
        custom("argoproj.io/v1alpha1", "Rollout", {"workloadRef": {"kind": "Deployment", "name": "api"}}),
        custom("example.com/v1", "App", {"patches": [{"spec": {"template": TEMPLATE}}]}),
        custom("example.com/v1", "App", {"podTemplate": {"spec": {"containers": [{"name": "main"}]}}}),
        custom("example.com/v1", "Definition", {"openAPIV3Schema": {"default": TEMPLATE}}),
        custom("kyverno.io/v1", "ClusterPolicy", {"rules": [{"validate": {"pattern": TEMPLATE}}]}),
    ],
)
def test_no_false_alarm(write, check, value):
    assert not check(write("a.json", value), write("b.yaml", SETTINGS)).json.get("uncovered")


def test_nothing_is_said_if_no_policy_is_about_pods(write, check):
    write("policy.json", policy("object.data", kinds=["ConfigMap"]))
    assert not check("-p", "policy.json", write("a.json", custom(*ROLLOUT))).json.get("uncovered")


@pytest.mark.parametrize(
    ("container", "args", "status"),
    [
        ({"image": PINNED}, [], 0),
        ({"image": PINNED, "securityContext": {"privileged": True}}, [], 3),
        ({"image": PINNED, "securityContext": {"privileged": True}}, ["--operation", "UPDATE", "--old", "a.json"], 3),
        ({"image": PINNED, "securityContext": {"privileged": True}}, ["--operation", "DELETE"], 0),
    ],
)
def test_a_template_whose_pods_would_be_denied_does_not_pass(write, check, container, args, status):
    value = custom(*ROLLOUT[:2], {"template": {"spec": {"containers": [{"name": "api", **container}]}}})
    done = check("-p", "builtin:pod-security/baseline", *args, write("a.json", value))
    assert done.exit_code == status
    field = "spec.template.spec.containers[0].securityContext.privileged"
    found = [(each["rule"], each["result"], each["field"]) for each in done.results if each["result"] != "skip"]
    assert found == ([("privileged", "unknown", field)] if status else [])


def test_the_pods_have_the_namespace_of_their_owner_and_the_labels_of_their_template(write, check):
    own = policy("object.metadata.labels.team == 'a'", kinds=["Pod"])
    own["spec"]["match"]["namespaces"] = ["shop"]
    write("p.json", own)

    def status(namespace, team):
        value = custom(*ROLLOUT[:2], {"template": {**TEMPLATE, "metadata": {"labels": {"team": team}}}})
        value["metadata"]["namespace"] = namespace
        return check("-p", "p.json", write("a.json", value)).exit_code

    assert [status("shop", "a"), status("shop", "b"), status("other", "b")] == [0, 3, 0]


def test_a_placeholder_in_a_template_is_found_at_its_field(write, check):
    value = custom(*ROLLOUT[:2], {"template": {"spec": {"containers": [{"name": "api", "image": "${IMAGE}"}]}}})
    [result] = (each for each in check(write("a.json", value)).results if each["policy"] == DIGEST)
    assert result["field"] == "spec.template.spec.containers[0].image"


def test_a_policy_that_lists_the_kind_does_not_stand_in_for_the_others(write, check):
    write("core.yaml", EXTENDING + "action: Warn\n  workloads: [{kind: Rollout.argoproj.io, template: spec.template}]")
    write("a.json", custom(*ROLLOUT[:2], {"template": {"spec": {**TEMPLATE["spec"], "hostPID": True}}}))
    done = check("-p", "core.yaml", "-p", "builtin:pod-security/baseline", "a.json")
    assert done.exit_code == 3
    assert [each["rule"] for each in done.results if each["result"] == "unknown"] == ["host-pid"]


def test_a_template_of_which_nobody_is_known_to_make_pods_is_only_named(write, check):
    done = check(write("a.json", custom("example.com/v1", "App", {"template": TEMPLATE})))
    assert (done.exit_code, done.results, len(done.json["uncovered"])) == (0, [], 1)
