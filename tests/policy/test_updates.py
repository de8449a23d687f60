"""An old violation does not block other changes, and never excuses a new one."""

import copy

import pytest

from tests.policy.judging import compiled, deployment, document, judge
from tests.support.objects import container, pod

OLD = pod(image="nginx:1", labels={"team": "a"}, finalizers=["x"])
DIGEST = compiled(builtin=["builtin:core/require-image-digest"])


def changed(subject, path, value):
    subject = node = copy.deepcopy(subject)
    *parents, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in parents:
        node = node[step]
    node[last] = value
    return subject


def actions(loaded, new, old, **options):
    return [finding.action for finding in judge(loaded, new, old, **options).findings]


@pytest.mark.parametrize(
    ("old", "path", "value", "expected"),
    [
        pytest.param(OLD, "metadata.labels.team", "b", ["Warn"], id="label"),
        pytest.param(OLD, "metadata.finalizers", [], ["Warn"], id="finalizer"),
        pytest.param(OLD, "spec.containers.0.image", "nginx:2", ["Deny"], id="another-bad-image"),
        pytest.param(OLD, "spec.ephemeralContainers", [container("debug", "nginx:1")], ["Warn", "Deny"], id="copy"),
        pytest.param(OLD, "spec.initContainers", [container("first")], ["Warn"], id="moved-down"),
        pytest.param(deployment(OLD), "spec.replicas", 3, ["Warn"], id="replicas"),
        pytest.param(deployment(OLD), "spec.template.metadata.labels.team", "b", ["Deny"], id="template"),
    ],
)
def test_core(old, path, value, expected):
    assert actions(DIGEST, changed(old, path, value), old) == expected


def policy(*lines, match="", head=""):
    rule = "".join(f"\n    {line}" for line in lines)
    return compiled(document(f"match: {{kinds: [Pod, Deployment]{match}}}\n{head}\nrules:\n  - name: r{rule}"))


OWNER = "assert: object.metadata.labels.owner"
TEAM_B = changed(OLD, "metadata.labels.team", "b")


@pytest.mark.parametrize(
    ("loaded", "expected"),
    [
        pytest.param(policy(OWNER), "Warn", id="plain"),
        pytest.param(policy(OWNER, head="existingViolations: Deny"), "Deny", id="opted-out"),
        pytest.param(policy(OWNER, match=", operations: [UPDATE]"), "Deny", id="only-updates"),
        pytest.param(policy("when: request.operation == 'UPDATE'", OWNER), "Deny", id="when-update"),
        pytest.param(policy(OWNER, match=", selector: {matchLabels: {team: b}}"), "Deny", id="newly-selected"),
        pytest.param(policy(OWNER + " || request.userInfo.username == 'admin'"), "Deny", id="by-user"),
        pytest.param(policy("assert: '`false`'"), "Deny", id="freeze"),
        pytest.param(policy("assert: object.metadata.labels == oldObject.metadata.labels"), "Deny", id="immutable"),
        pytest.param(policy(OWNER + " && object.metadata.labels.team == 'a'"), "Deny", id="second-half"),
        pytest.param(policy("assert: length(object.x) > `0`"), "Deny", id="error"),
        pytest.param(
            policy("assert: length(containers[?name == root().object.metadata.labels.team]) > `0`"),
            "Deny",
            id="value-read-in-a-filter",
        ),
    ],
)
def test_what_counts_as_the_same_violation(loaded, expected):
    assert actions(loaded, TEAM_B, OLD, user="dev") == [expected]


def test_a_rule_about_the_controller_itself_ignores_its_template():
    old = deployment(OLD)
    assert actions(policy(OWNER), changed(old, "spec.template.spec.containers.0.image", "x"), old) == ["Warn"]


@pytest.mark.parametrize("assertion", ["assert: length(object.x) > `0`", "assert: object.metadata == `{}`"])
def test_a_terminating_object_can_always_lose_its_finalizers_but_not_change(assertion):
    old = changed(OLD, "metadata.deletionTimestamp", "2027-01-01T00:00:00Z")
    released = changed(old, "metadata.finalizers", [])
    assert actions(policy(assertion), released, old) == ["Warn"]
    assert actions(policy(assertion), changed(released, "metadata.labels.team", "b"), old) == ["Deny"]


def test_an_old_violation_that_an_exception_covered_is_not_an_excuse():
    spec = "policies: [require-image-digest]\nreason: x\nmatch: {selector: {matchLabels: {team: a}}}"
    loaded = compiled(document(spec, kind="PolicyException"), builtin=["builtin:core/require-image-digest"])
    assert actions(loaded, TEAM_B, OLD) == ["Deny"]
