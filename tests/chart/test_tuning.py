import json

import pytest
import yaml

from tests.chart.test_render import helm, render
from webhook.documents import Document
from webhook.loading.compile import compile_documents

PROD = {"namespaceSelector": {"matchLabels": {"env": "prod"}}}


def values(tmp_path, tuning):
    (tmp_path / "values.json").write_text(json.dumps({"policies": {"tuning": tuning}}))
    return ["-f", tmp_path / "values.json"]


@pytest.mark.parametrize("binary", ["helm", "helm3"])
def test_a_policy_gets_its_own_tuning_and_then_that_of_its_set(tmp_path, binary):
    tuning = {
        "core": {
            "overrides": [{"match": PROD, "action": "Deny", "params": {"resources": ["cpu"]}}],
            "params": {"resources": ["cpu", "memory"]},
            "exclude": {"namespaces": ["a"]},
            "link": "https://wiki.example/core?a=1&b=2",
        },
        "core/require-resource-limits": {
            "overrides": [{"match": {"namespaces": ["b"]}, "action": "Audit"}],
            "params": {"resources": ["memory"]},
            "exclude": [{"namespaces": ["c"]}],
        },
    }
    data = render(binary=binary, args=values(tmp_path, tuning))["ConfigMap", "admit-policies"]["data"]
    loaded = compile_documents(Document(yaml.safe_load(text), name) for name, text in data.items())
    policies = {each.definition.name: each for each in loaded.native}
    limits, digest = policies["require-resource-limits"], policies["require-image-digest"]
    rule = limits.rules[0][0]
    assert (rule.action, rule.policy.link) == ("Warn", tuning["core"]["link"])
    assert [(each.action, each.params) for each in rule.overrides] == [("Audit", {}), ("Deny", {"resources": ["cpu"]})]
    assert limits.names.params["resources"] == ["memory"]
    assert [each.namespaces for each in limits.definition.layers[-1][0].exclude] == [["c"], ["a"]]
    assert [(each.match, each.params) for each in digest.rules[0][0].overrides] == [(PROD, {})]


@pytest.mark.parametrize(
    ("tuning", "message"),
    [
        ({"croe": {}}, 'nothing bundled is named "croe"'),
        ({"best-practices": {}}, "not turned on"),
        ({"core": {"params": {"resource": []}}}, 'no param "resource"'),
        ({"core": {"overrides": [{"match": PROD, "params": {"resources": "cpu"}}]}}, "must be a list"),
        ({"core": {"overrides": [{"match": {"namespace": ["a"]}}]}}, "namespace"),
        ({"core": {"overrides": [{"action": "Deny"}]}}, "match"),
    ],
)
def test_a_mistake_stops_the_render(tmp_path, tuning, message):
    result = helm(args=values(tmp_path, tuning))
    assert result.returncode and message in result.stderr
