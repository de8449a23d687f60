"""Pod templates that no policy covers are named, with the line that covers them."""

import pytest

from tests.check.examples import DIGEST, SETTINGS, policy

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
    assert before.exit_code == 0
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
