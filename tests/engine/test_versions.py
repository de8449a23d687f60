"""A rule reads a kind in one version, whichever was sent."""

import pytest
import yaml

from tests.kyverno import build
from tests.lint.policies import notes_of, policy_text
from tests.policy.deciding import compiled, decide_on
from webhook.base.errors import InputError
from webhook.engine.target import Target
from webhook.kube.kinds import preferred_version

HPA = "HorizontalPodAutoscaler"
V1_FIELD = "object.spec.targetCPUUtilizationPercentage"


def version_read(text, api_version, kind, preferred=""):
    group, version = api_version.split("/")
    target = Target("CREATE", group, version, kind, kind.lower() + "s", preferred=preferred)
    (read,) = (name for name, plan in compiled(text).policies.plans(target).items() if plan.rules)
    return read


@pytest.mark.parametrize(
    ("kinds", "assertion", "for_v1", "for_v2"),
    [
        (HPA, "object.spec.metrics", "v2", "v2"),
        (HPA, "object.spec.maxReplicas && object.metadata.labels.team", "v1", "v2"),
        (HPA, "object.metadata.annotations.owner", "v2", "v2"),
        (HPA, "keys(object.spec)", "v2", "v2"),
        (HPA, V1_FIELD, "v1", "v1"),
        (HPA, f"object.spec.metrics || {V1_FIELD}", "v2", "v2"),
        (HPA, "object.apiVersion != 'autoscaling/v1'", "v1", "v2"),
        (HPA, "request.kind.version != 'v1'", "v1", "v2"),
        (f"{HPA}.v1.autoscaling", "object.spec.maxReplicas", "v1", "v1"),
        ("*", "object.metadata.name", "v1", "v2"),
        (f"* {HPA}", "object.spec.metrics", "v2", "v2"),
    ],
)
def test_autoscalers(kinds, assertion, for_v1, for_v2):
    text = policy_text(assertion, kinds)
    assert [version_read(text, f"autoscaling/{sent}", HPA) for sent in ("v1", "v2")] == [for_v1, for_v2]


@pytest.mark.parametrize(
    ("kinds", "preferred", "expected"),
    [("Widget.a.io", "v2", "v2"), ("Widget", "v2", "v2"), ("Widget.a.io", "", "v1"), ("Widget.v3.a.io", "v2", "v3")],
)
def test_custom_kinds(kinds, preferred, expected):
    assert version_read(policy_text("object.spec.size", kinds), "a.io/v1", "Widget", preferred) == expected


@pytest.mark.parametrize(
    ("kind", "field", "expected"),
    [
        (HPA, "metrics", "v2"),
        (HPA, "targetCPUUtilizationPercentage", "v1"),
        (f"autoscaling/v2/{HPA}", "maxReplicas", "v2"),
        (f"autoscaling/*/{HPA}", "metrics", "v1"),
    ],
)
def test_kyverno_rules(kind, field, expected):
    policy = build.policy(build.rule({"pattern": {"spec": {field: "?*"}}}, [kind]))
    assert version_read(yaml.safe_dump(policy), "autoscaling/v1", HPA) == expected


def test_an_object_that_was_not_converted_is_unknown():
    decision = decide_on(
        compiled(policy_text("`true`", "Widget.v2.a.io")), build.thing({}, kind="Widget", api_version="a.io/v1")
    )
    assert [(each.result, each.message) for each in decision.findings] == [
        ("unknown", "the object as a.io/v2 is not known")
    ]
    assert not decision.allowed


@pytest.mark.parametrize(
    ("kinds", "more", "message"),
    [
        ("Ingress.v1beta1.networking.k8s.io", {}, "clusters serve Ingress only as v1"),
        (f"{HPA}.v2beta2.autoscaling", {}, "only as v1 and v2"),
        ("*.v1.apps", {}, "a wildcard takes each object"),
        (HPA, {"exclude": {"kinds": [f"{HPA}.v1.autoscaling"]}}, 'only "match"'),
        (HPA, {"data": [{"name": "all", "kind": f"{HPA}.v1.autoscaling"}]}, 'only "match"'),
    ],
)
def test_versions_that_cannot_be_named(kinds, more, message):
    with pytest.raises(InputError, match=message):
        compiled(policy_text("object", kinds, **more))


def test_lint_checks_the_version_that_the_rule_reads():
    def version(name, field):
        spec = {"type": "object", "properties": {field: {"type": "string"}}}
        return {"name": name, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}

    versions = [version("v1beta1", "colour"), version("v1", "paint")]
    crd = {"spec": {"group": "a.io", "names": {"kind": "Widget"}, "versions": versions}}
    assert not notes_of(policy_text("object.spec.paint", "Widget.a.io"), [crd])
    assert not notes_of(policy_text("object.spec.colour", "Widget.v1beta1.a.io"), [crd])
    (note,) = notes_of(policy_text("object.spec.colour", "Widget.a.io"), [crd])
    assert (note.level, note.check) == ("error", "unknown-field")
    assert note.help == "the rule sees every Widget as v1. To read this field, match Widget.v1beta1.a.io"
    (note,) = notes_of(policy_text("object.spec", "Widget.v2.a.io"), [crd])
    assert note.message == "Widget is not served as v2"
    (note,) = notes_of(policy_text(f"object.spec.metrics || {V1_FIELD}", HPA))
    assert note.level == "warning" and note.help.endswith(f"match {HPA}.v1.autoscaling")


def test_rules_of_one_policy_may_read_different_versions():
    policy = yaml.safe_load(policy_text("target", HPA, variables={"target": V1_FIELD}))
    policy["spec"]["rules"].append({"name": "second", "assert": "object.spec.metrics"})
    text = yaml.safe_dump(policy)
    plans = compiled(text).policies.plans(Target.of("autoscaling/v2", HPA))
    assert {name: [rule.name for rule in plan.rules] for name, plan in plans.items()} == {"v1": ["r"], "v2": ["second"]}
    assert not notes_of(text)


def test_versions_rank_as_in_discovery():
    ranked = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"]
    assert [preferred_version(sorted(ranked[index:])) for index in range(len(ranked))] == ranked
