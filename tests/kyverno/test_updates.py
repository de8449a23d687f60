"""Old violations that excuse nothing: those that new code gains from, and those that the update brings on."""

import pytest

from tests.engine.test_updates import changed
from tests.kyverno.build import condition, deny, policy, rule, thing, workload
from tests.kyverno.test_semantics import outcome

CONTAINERS = "request.object.spec.containers"
IS_PRIVILEGED = condition("{{ element.securityContext.privileged || `false` }}", "Equals", True)
UNPRIVILEGED = {"=(securityContext)": {"=(privileged)": False}}
ON_THE_POD = [
    {"pattern": {"spec": {"=(hostPID)": False}}},
    deny(condition("{{ request.object.spec.hostPID }}", "Equals", True)),
    {"podSecurity": {"level": "baseline", "version": "latest"}},
]
ON_A_CONTAINER = [
    {"pattern": {"spec": {"containers": [UNPRIVILEGED]}}},
    {"foreach": [{"list": CONTAINERS, "pattern": UNPRIVILEGED}]},
    {"foreach": [{"list": CONTAINERS, **deny(IS_PRIVILEGED)}]},
    {"podSecurity": {"level": "baseline", "version": "latest"}},
]
POD = workload("Pod", {"containers": [{"name": name, "image": "app"} for name in "ab"]})
EDITS = [
    ("metadata.labels", {"a": "b"}),
    ("spec.ephemeralContainers", [{"name": "debug", "image": "shell"}]),
    ("spec.containers.1.image", "other"),
    ("spec.containers.0.image", "other"),
]


def results(body, old, edits):
    only = policy(rule(body, [old["kind"]]), validationFailureAction="Enforce")
    return [outcome(only, changed(old, *edit), old)[0] for edit in edits]


@pytest.mark.parametrize("body", ON_THE_POD)
def test_new_code_ends_the_excuse_of_the_pod(body):
    assert results(body, changed(POD, "spec.hostPID", True), EDITS) == ["skip", "fail", "fail", "fail"]


@pytest.mark.parametrize("body", ON_A_CONTAINER)
def test_new_code_ends_the_excuse_of_its_own_container_only(body):
    old = changed(POD, "spec.containers.0.securityContext", {"privileged": True})
    assert results(body, old, EDITS) == ["skip", "skip", "skip", "fail"]


def test_a_precondition_on_the_change_is_not_met_by_the_old_object():
    moved = condition("{{ request.object.spec.team }}", "NotEquals", "{{ request.oldObject.spec.team || '' }}")
    body = {"foreach": [{"list": "request.object.spec.parts", "preconditions": [moved], "pattern": {"ticket": "?*"}}]}
    old = thing({"team": "a", "parts": [{"name": "p"}]})
    assert results(body, old, [("spec.team", "b")]) == ["fail"]


@pytest.mark.parametrize(
    "loop",
    [
        {"list": "request.object.spec.parts[?host != 'good']", "deny": {}},
        {
            "list": "request.object.spec.parts",
            "preconditions": [condition("{{ element.host }}", "NotEquals", "good")],
            **deny(condition("{{ element.name }}", "NotEquals", "trusted")),
        },
    ],
)
def test_the_value_that_picks_an_element_is_part_of_its_violation(loop):
    old = thing({"parts": [{"name": "p", "host": "bad"}]})
    assert results({"foreach": [loop]}, old, [EDITS[0], ("spec.parts.0.host", "worse")]) == ["skip", "fail"]


def test_offending_items_that_only_the_change_brings_on_are_not_old_ones():
    kept = "{{ request.object.spec.team == request.oldObject.spec.team && request.object.spec.users || `[]` }}"
    body = deny(condition("{{ request.object.spec.users }}", "AnyNotIn", kept))
    old = thing({"team": "a", "users": ["ann"]})
    assert results(body, old, [EDITS[0], ("spec.team", "b")]) == ["pass", "fail"]
