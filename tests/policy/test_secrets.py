"""Nothing that a finding shows holds a Secret's data, or the value of an environment variable."""

import json

import pytest

from tests.policy.judging import compiled, document, judge
from tests.policy.test_differential import served, told
from tests.support.objects import pod
from webhook.engine.request import Request, Target
from webhook.manifests.world import OfflineWorld
from webhook.server.review import Router

COPY = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "shop", "annotations": COPY}}
SECRET["data"] = {"key": "hunter2"}
EXCEPTION = document("policies: [p]\nreason: why\nmatch: {names: ['*']}", "e", "PolicyException")


def policy(kind, rule, head=""):
    rule = json.dumps({"name": "r", "assert": "`false`", **rule})
    return document(f"match: {{kinds: [{kind}]}}\nparams: {{side: object}}\n{head}\nrules: [{rule}]")


def shown(decision):
    assert decision.findings
    return str([told(decision), [finding.fix for finding in decision.findings]])


@pytest.mark.parametrize(
    "rule",
    [
        {"message": "{{ object.data.key }}"},
        {"fix": "{{ request.object.data }}"},
        {"message": "{{ request.*.data }}"},
        {"message": "{{ lookup(request, params.side).data }}"},
        {"message": "{{ items(request)[].value.data }}"},
        {"message": "{{ object.metadata.annotations.* }}"},
        {"assert": "object.data.key == 'x'"},
        {"assert": "lookup(object.metadata.labels, object.data.key)"},
        {"assert": "!(values(object.data)[?@])"},
        {"assert": "quantity(object.data.key) > `0`"},
        {"forEach": "entry in items(object.data)", "assert": "entry.key == 'x'"},
        {"field": "object.data"},
    ],
    ids=str,
)
def test_a_secret_under_review(rule):
    for extra in ([], [EXCEPTION]):
        loaded = compiled(policy("Secret", rule), *extra)
        for old in (None, SECRET):
            assert "hunter2" not in shown(judge(loaded, SECRET, old))
            assert "hunter2" not in shown(served(Router(loaded.policies), SECRET, old))


@pytest.mark.parametrize(
    "rule", [{"message": "{{ token }}"}, {"assert": "lookup(object.metadata.labels, token)"}], ids=str
)
def test_a_secret_in_the_cluster(rule):
    head = "data: [{name: secrets, kind: Secret}]\nvariables: [{name: token, expression: 'secrets[0].data.key'}]"
    assert "hunter2" not in shown(judge(compiled(policy("Pod", rule, head)), pod(), cluster=[SECRET]))


@pytest.mark.parametrize(
    "assertion",
    [
        "length(containers[0].env[].value) == `0`",
        "(pod.spec.containers[0].env[?name == 'A'].value | [0]) == 'x'",
        "contains(passwords, 'x')",
        "!(containers[].env[].value)",
        "to_string(containers[0].env) == ''",
        "values(containers[0].env[0]) == `[]`",
    ],
)
def test_an_environment_variable(assertion):
    subject = pod()
    subject["spec"]["containers"][0]["env"] = [{"name": "A", "value": "hunter2"}]
    head = "variables: [{name: passwords, expression: 'containers[].env[].value'}]"
    decision = judge(compiled(policy("Pod", {"assert": assertion}, head)), subject)
    request = Request(Target.of("v1", "Pod"), subject, None, "", "", OfflineWorld())
    request.find_pod(())
    explained = [finding.rule.explain(request, finding) for finding in decision.findings]
    assert all(explained)
    assert "hunter2" not in shown(decision) + str(explained)
