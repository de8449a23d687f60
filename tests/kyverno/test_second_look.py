"""One item that makes an expression raise does not hide the others from a rule."""

import pytest

from tests.kyverno import oracle
from tests.kyverno.build import condition, deny, mutate_rule, policy, rule, thing
from tests.kyverno.images.build import enforcing, running
from tests.kyverno.images.test_rule import BAD, SIGNED, result
from tests.kyverno.test_semantics import decision_on, outcome

PICKED = "request.object.spec.v[?contains(resources, 'secrets')]"
GETS = condition(f"{{{{ {PICKED}.verbs[] }}}}", "AnyIn", ["get"])
EACH_GETS = deny(condition("{{ element.verbs }}", "AnyIn", ["get"]))
VERBS = {"name": "verbs", "variable": {"jmesPath": f"{PICKED}.verbs[] || `[]`"}}
DEFAULTED = {"name": "picked", "variable": {"jmesPath": PICKED, "default": []}}
RULES = {
    "list": rule({"foreach": [{"list": PICKED, **EACH_GETS}]}),
    "flattened-list": rule({"foreach": [{"list": f"{PICKED}[]", **EACH_GETS}]}),
    "nested-list": rule({"foreach": [{"list": "['a']", "foreach": [{"list": PICKED, **EACH_GETS}]}]}),
    "key": rule(deny(GETS)),
    "precondition": rule({"deny": {}}, preconditions=[GETS]),
    "variable": rule(deny(condition("{{ verbs }}", "AnyIn", ["get"])), context=[VERBS]),
    "default": rule(deny(condition("{{ picked[].verbs[] }}", "AnyIn", ["get"])), context=[DEFAULTED]),
    "projection": rule(deny(condition("{{ request.object.spec.v[].sort(verbs)[] }}", "AnyIn", ["get"]))),
    "members": rule(deny(condition("{{ request.object.spec.[sort(v[0].verbs), keys(w)][] }}", "AnyIn", ["get"]))),
}


def role(verb, name="a"):
    return thing({"v": [{"resources": ["secrets"], "verbs": [verb]}, {"nonResourceURLs": ["/healthz"]}]}, name)


@pytest.mark.parametrize("name", RULES)
def test_a_violation_beside_an_item_that_raises_is_found(name):
    assert outcome(policy(RULES[name]), role("get"))[0] == "fail"


def test_kyverno_misses_those_and_all_other_results_are_its_own(tmp_path):
    policies = [policy(each, name=name) for name, each in RULES.items()]
    _, found = oracle.differences(tmp_path, policies, [role("get", "bad"), role("create", "good")])
    assert {(key[0], key[-1], ours[0]) for key, _, ours in found} == {(name, "bad", "fail") for name in RULES}


def test_a_denial_that_rests_on_the_error_stands():
    only = policy(rule(deny(condition("get", "AnyNotIn", f"{{{{ {PICKED}.verbs[] || `[]` }}}}"))))
    assert outcome(only, role("get"))[0] == "fail"


def test_an_item_that_raises_does_not_dodge_verification():
    images = "{{ request.object.spec.containers[?!args || contains(args, 'a') || contains(command, 'a')].name[] }}"
    pod = running(BAD, BAD)
    pod["spec"]["containers"][1]["args"] = ["b"]
    assert result(enforcing(SIGNED, preconditions=[condition(images, "AnyIn", ["c0"])]), pod) == "fail"


def test_a_mutate_rule_keeps_kyvernos_result(tmp_path):
    only = policy(mutate_rule({"patchStrategicMerge": {"spec": {"w": 1}}}, ["Thing"], preconditions=[GETS]))
    assert oracle.mutated_by_admit([only], [role("get")])["a"][0] == {"r": "skip"}
    assert oracle.mutated_by_kyverno(tmp_path, [only], [role("get")])["a"][0] == {"r": "skip"}


def test_another_violation_does_not_hide_them_either():
    loops = [{"list": "[request.object.spec.v[1]]", "deny": {}}, {"list": PICKED, **EACH_GETS}]
    findings = decision_on(policy(rule({"foreach": loops})), role("get")).findings
    assert {each.path[:3] for each in findings} == {("spec", "v", 0), ("spec", "v", 1)}
