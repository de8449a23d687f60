"""`admit test` on Kyverno's tests of mutate rules."""

import json
from collections import Counter

import pytest

from tests.kyverno.build import mutate_rule, policy, rule, thing
from tests.kyverno.oracle import write
from tests.support import run_admit, shared
from webhook.documents import read_file
from webhook.testing.kyverno.cases import run_test


@pytest.mark.slow
def test_every_upstream_expectation_holds_but_the_lenient_ones():
    report = json.loads(run_admit("test", "-o", "json", shared("conformance", "kyverno-mutate")).stdout)
    assert report["summary"] == {"passed": 81, "failed": 5}
    policies = Counter(case["name"].partition("/")[0] for case in report["cases"] if case["failures"])
    assert policies == {"add-ambient-mode-namespace": 4, "mutate-wildcard": 1}


def setting(name, **spec):
    return policy(mutate_rule({"patchStrategicMerge": {"spec": spec}}, ["Thing"]), name=name)


def failures(folder, policies, expected, result="pass"):
    write(folder / "policies.yaml", policies)
    write(folder / "resources.yaml", [thing({"v": 1, "empty": {}})])
    row = {"policy": "p", "rule": "r", "resources": ["a"], "result": result, "patchedResources": "patched.yaml"}
    if expected:
        write(folder / "patched.yaml", expected)
    test = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "results": [row]}
    test |= {"policies": ["policies.yaml"], "resources": ["resources.yaml"]}
    (case,) = run_test(read_file(write(folder / "kyverno-test.yaml", [test]))[0])
    return "".join(case.failures)


def test_the_object_is_compared_after_earlier_policies_and_before_later_ones(tmp_path):
    policies = [setting("z", before=1), setting("p", v=2), setting("a", after=1)]
    assert failures(tmp_path, policies, [thing({}, "other"), thing({"v": 2, "before": 1, "none": []})]) == ""


def test_validation_follows_all_mutation(tmp_path):
    policies = [policy(rule({"pattern": {"spec": {"v": 2}}})), setting("later", v=2)]
    assert failures(tmp_path, policies, [thing({"v": 2})]) == ""


@pytest.mark.parametrize(
    ("value", "result", "expected", "message"),
    [
        (2, "pass", [thing({"v": 3})], "differs from patched.yaml\nspec.v: expected 3, got 2"),
        (2, "pass", [thing({"v": 2, "w": "x"})], 'spec.w: expected "x", got nothing'),
        (1, "skip", [thing({"v": 3})], "spec.v: expected 3, got 1"),
        (2, "fail", [thing({"v": 3})], "expected fail, got pass"),
        (2, "pass", [thing({"v": 2}, "b")], "patched.yaml has no example.com/v1 Thing default/a"),
        (2, "pass", None, "patched.yaml: error: no such file"),
    ],
)
def test_a_failure_says_what_differs(tmp_path, value, result, expected, message):
    assert message in failures(tmp_path, [setting("p", v=value)], expected, result)
