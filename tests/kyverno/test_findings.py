"""A Kyverno rule reports everything that is wrong, while its result and its first message stay Kyverno's."""

import pytest

from tests.kyverno.build import condition, deny, policy, rule, thing, workload
from tests.kyverno.test_semantics import BODIES, IMAGES, decision_on, outcome, pod

IS_BAD = condition("{{ element.n }}", "GreaterThan", 5)


def findings(body, new, old=None, **spec):
    only = policy(rule(body, [new["kind"]]), **{"validationFailureAction": "Enforce", **spec})
    return decision_on(only, new, old).findings


@pytest.mark.parametrize("body", sorted(BODIES.keys() - {"deny"}))
def test_each_offending_container_has_a_finding(body):
    found = findings(BODIES[body], pod("abad", "bgood", "cworse"))
    assert [(each.container, each.field, each.value, each.item) for each in found] == [
        ("a", "spec.containers[0].image", "bad", ("spec", "containers", 0)),
        ("c", "spec.containers[2].image", "worse", ("spec", "containers", 2)),
    ]


def test_two_fields_of_one_container_are_one_finding():
    found = findings({"pattern": {"spec": {"containers": [{"image": "good*", "name": "x"}]}}}, pod("abad", "bgood"))
    assert [each.message for each in found] == [
        "validation error: rule r failed at path /spec/containers/0/image/",
        "validation error: rule r failed at path /spec/containers/1/name/",
    ]


def test_elements_that_cannot_be_told_apart_are_one_finding():
    assert len(findings({"foreach": [{"list": f"{IMAGES}[].image", "deny": {}}]}, pod("abad", "bworse"))) == 1


def test_any_pattern_reports_only_what_its_closest_choice_needs():
    choices = [{"spec": {"containers": [{"image": image}]}} for image in ("good", "fair")]
    assert [each.container for each in findings({"anyPattern": choices}, pod("abad", "bfair"))] == ["a"]


def test_pod_security_describes_everything_first_and_then_each_other_container():
    containers = [{"name": name, "image": "i", "securityContext": {"privileged": True}} for name in "ab"]
    found = findings({"podSecurity": {"level": "baseline"}}, workload("Pod", {"containers": containers}))
    named = [(each.container, [n for n in (0, 1) if f"containers[{n}]" in each.message]) for each in found]
    assert named == [("a", [0, 1]), ("b", [1])]


@pytest.mark.parametrize(("action", "actions"), [("Enforce", ["Deny", "Warn"]), ("Audit", ["Audit", "Audit"])])
def test_an_error_is_listed_behind_a_failure(action, actions):
    body, new = {"foreach": [{"list": "request.object.spec.v", **deny(IS_BAD)}]}, thing({"v": [{}, {"n": 9}]})
    found = findings(body, new, validationFailureAction=action, failurePolicy="Ignore")
    assert [(each.result, each.field) for each in found] == [("fail", "spec.v[1].n"), ("error", "spec.v[0]")]
    assert [each.action for each in found] == actions


def test_what_is_unknown_of_a_later_element_leaves_the_failure_standing():
    conditions = {"any": [IS_BAD, condition("{{ request.userInfo.username }}", "Equals", "x")]}
    body = {"foreach": [{"list": "request.object.spec.v", "deny": {"conditions": conditions}}]}
    found = findings(body, thing({"v": [{"n": 9}, {"n": 1}]}), background=False)
    assert [each.result for each in found] == ["fail", "unknown"]


@pytest.mark.parametrize("body", sorted(BODIES.keys() - {"deny"}))
def test_an_update_is_denied_for_its_new_violation_only(body):
    found = findings(BODIES[body], pod("abad", "bbad"), pod("abad", "bgood"))
    assert [(each.container, each.result, each.existing) for each in found] == [
        ("a", "skip", True),
        ("b", "fail", False),
    ]


def test_an_excused_failure_does_not_stop_the_next_rule():
    rules = rule(BODIES["pattern"], ["Pod"]), rule({"pattern": {"metadata": {"labels": {"a": "b"}}}}, ["Pod"], "next")
    only = policy(*rules, applyRules="One", validationFailureAction="Enforce")
    decision = decision_on(only, pod("abad", labels={"a": "c"}), pod("abad", labels={"a": "b"}))
    assert [result for _, result in decision.results()] == ["skip", "fail"]


def test_a_rule_for_one_user_excuses_only_the_removal_of_a_finalizer():
    match = {"any": [{"resources": {"kinds": ["Pod"]}, "subjects": [{"kind": "User", "name": "ann"}]}]}
    only = policy(rule(BODIES["pattern"], match=match), validationFailureAction="Enforce", background=False)
    going, user = {"deletionTimestamp": "2026-01-01T00:00:00Z"}, {"username": "ann"}
    assert outcome(only, pod("abad"), pod("abad"), user=user)[0] == "fail"
    assert outcome(only, pod("abad", **going), pod("abad", finalizers=["a/b"], **going), user=user)[0] == "skip"
