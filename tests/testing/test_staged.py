import json

import pytest

from tests.policy.deciding import document
from tests.policy.test_overrides import RULES, STAGED, sized
from webhook.testing.runner import run_tests

PROD = {"namespaceLabels": {"env": "prod"}}
CASES = [
    {"name": "elsewhere", "expect": "pass"},
    {"name": "prod", **PROD, "expect": {"q/size": {"action": "Deny", "message": "over 5"}}},
    {"name": "params", "params": {"most": 1}, "expect": {"q/size": {"action": "Warn", "message": "over 1"}}},
    {"name": "both", **PROD, "params": {"most": 100}, "expect": "fail"},
]


@pytest.mark.parametrize(("policies", "base"), [(None, "base.yaml"), (["q.yaml", "far/base.yaml"], "far/base.yaml")])
@pytest.mark.parametrize("path", ["q.yaml", "."])
def test_cases_follow_the_overrides_of_a_base_in_another_file(tmp_path, policies, base, path):
    (tmp_path / "far").mkdir()
    (tmp_path / "q.yaml").write_text(document("extends: p\nmatch: {kinds: [ConfigMap]}", "q"))
    (tmp_path / base).write_text(document(RULES.replace("[ConfigMap]", "[Service]") + STAGED))
    spec = {"policies": policies, "object": sized(7), "cases": CASES}
    test = {"apiVersion": "admit.dev/v1", "kind": "Test", "metadata": {"name": "t"}, "spec": spec}
    (tmp_path / "q.test.yaml").write_text(json.dumps(test))
    run = run_tests([str(tmp_path / path)], False, [], None)
    assert (run.problems, [case.failures for case in run.cases]) == ([], [[]] * len(CASES))
