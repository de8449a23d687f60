"""`oldPod` and `oldContainers`, and what the update rule compares of a selector."""

import json

import pytest

from tests.engine.test_updates import actions, changed, policy
from tests.policy.deciding import decide_on, deployment
from tests.policy.test_differential import served
from tests.support import run_admit
from tests.support.objects import pod
from webhook.server.router import Router

OLD = pod(image="a.example/app:1", labels={"team": "a"})
SAME_REGISTRY = policy(
    "forEach: [new in containers, 'old in oldContainers[?name == root().new.name]']",
    "assert: image(new.image).registry == image(old.image).registry",
)


@pytest.mark.parametrize("wrap", [lambda each: each, deployment], ids=["pod", "deployment"])
@pytest.mark.parametrize(("image", "expected"), [("a.example/app:2", []), ("b.example/app:1", ["Deny"])])
def test_a_change_is_judged_against_the_old_containers(wrap, image, expected):
    new = changed(OLD, "spec.containers.0.image", image)
    assert actions(SAME_REGISTRY, wrap(new), wrap(OLD)) == expected
    assert actions(SAME_REGISTRY, wrap(new), None) == []


def test_they_are_null_on_create_and_the_pod_itself_on_delete():
    assert actions(policy("assert: oldPod == `null` && oldContainers == `null`"), OLD, None) == []
    deleting = policy("forEach: c in oldContainers", "assert: '!(c.image)'", match=", operations: [DELETE]")
    [finding] = decide_on(deleting, None, deployment(OLD), operation="DELETE").findings
    assert finding.path == ("spec", "template", "spec", "containers", 0, "image")


def test_the_old_template_is_predicted_like_the_new():
    alike = policy("assert: oldPod.spec.tolerations && oldPod.spec.volumes == pod.spec.volumes")
    assert actions(alike, deployment(OLD), deployment(OLD)) == []


def test_a_violation_that_reads_them_is_never_an_old_one():
    loaded = policy("when: oldPod.metadata.labels.team != 'b'", "assert: pod.metadata.labels.owner")
    assert actions(loaded, changed(OLD, "metadata.labels.x", "y"), OLD) == ["Deny"]


def test_audits_leave_them_to_a_live_request():
    assert [rule.needs_live_request for rule in SAME_REGISTRY.policies.rules] == ["reads oldObject"]


def test_partial_input_is_unknown_only_where_the_old_pod_hides_something(tmp_path):
    text = json.dumps(OLD)
    (new := tmp_path / "new.yaml").write_text(text.replace("a.example/app:1", "${IMAGE}"))
    (old := tmp_path / "old.yaml").write_text(text)
    results = [
        run_admit("query", "oldContainers[0].image", "--old", stored, sent) for stored, sent in ((old, new), (new, old))
    ]
    assert [done.returncode for done in results] == [0, 3]
    assert "a.example/app:1" in results[0].stdout


def test_a_server_decodes_what_only_they_read():
    loaded = policy("assert: oldContainers[0].workingDir != '/old'")
    old = deployment(changed(OLD, "spec.containers.0.workingDir", "/old"))
    assert len(served(Router(loaded.policies), deployment(OLD), old).findings) == 1


@pytest.mark.parametrize(
    ("lines", "head"),
    [
        (["assert: oldPod == 'mine'"], "variables: [{name: oldPod, expression: \"'mine'\"}]"),
        (["forEach: oldContainers in ['mine']", "assert: oldContainers == 'mine'"], ""),
    ],
)
def test_a_policy_may_use_the_names_for_its_own_values(lines, head):
    loaded = policy(*lines, head=head)
    assert actions(loaded, OLD, OLD) == []
    assert not any(rule.needs_live_request for rule in loaded.policies.rules)


@pytest.mark.parametrize(("label", "expected"), [("other", "Warn"), ("team", "Deny"), ("tier", "Deny")])
def test_only_the_labels_that_a_selector_tests_must_be_unchanged(label, expected):
    selector = "{matchLabels: {team: z}, matchExpressions: [{key: tier, operator: Exists}]}"
    loaded = policy("assert: selector_match(params.s, object.metadata.labels)", head=f"params: {{s: {selector}}}")
    assert actions(loaded, changed(OLD, f"metadata.labels.{label}", "b"), OLD) == [expected]
