"""Nothing that a finding shows holds a Secret's data, or the value of an environment variable."""

import json
from itertools import product

import pytest

from tests.policy.deciding import compiled, decide_on, document
from tests.policy.test_differential import served, told
from tests.support.objects import pod
from webhook.base.errors import InputError
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.policy.expression import FUNCTIONS
from webhook.server.router import Router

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
            assert "hunter2" not in shown(decide_on(loaded, SECRET, old))
            assert "hunter2" not in shown(served(Router(loaded.policies), SECRET, old))


@pytest.mark.parametrize(
    "rule", [{"message": "{{ token }}"}, {"assert": "lookup(object.metadata.labels, token)"}], ids=str
)
def test_a_secret_in_the_cluster(rule):
    head = "data: [{name: secrets, kind: Secret}]\nvariables: [{name: token, expression: 'secrets[0].data.key'}]"
    assert "hunter2" not in shown(decide_on(compiled(policy("Pod", rule, head)), pod(), cluster=[SECRET]))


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
    decision = decide_on(compiled(policy("Pod", {"assert": assertion}, head)), subject)
    request = Request(Target.of("v1", "Pod"), subject, None, "", "", OfflineLookups())
    request.find_pod(())
    explained = [finding.rule.explain(request, finding) for finding in decision.findings]
    assert all(explained)
    assert "hunter2" not in shown(decision) + str(explained)


def all_that_is_shown(loaded, password):
    subject = pod()
    subject["spec"]["containers"] = [{"env": [{"value": password, "name": "A"}], "name": "c"}]
    subject["metadata"]["annotations"] = dict.fromkeys(COPY, json.dumps(subject["spec"]))
    request = Request(Target.of("v1", "Pod"), subject, None, "", "", OfflineLookups(now=0.0))
    request.find_pod(())
    decision = decide_on(loaded, subject)
    return [told(decision), [finding.rule.explain(request, finding) for finding in decision.findings]]


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if function.params])
@pytest.mark.slow
def test_nothing_shown_depends_on_an_environment_variable_whatever_function_it_goes_through(name):
    holders = ["object", "containers", "containers[0].env[0]", "containers[0].env[0].value", "to_string(pod.spec)"]
    fillers = {"expref": "&to_string(@)", "number": "`1`", "object": "`{}`", "array": "`[]`"}
    text = "'v1.34'" if name == "release_at_least" else "'x'"
    params, compared = FUNCTIONS[name].params, 0
    for holder, position in product(holders, range(len(params))):
        arguments = [fillers.get(each.split("|")[0], text) for each in params]
        arguments[position] = holder
        call = f"{name}({', '.join(arguments)})"
        rules = [
            {"assert": f"[{call}, {call}.value, {call}[0].env[0].value] == `1`", "message": "no"},
            {"forEach": f"each in [{call}]", "assert": "each == `1`", "message": "no"},
        ]
        for rule in rules:
            try:
                loaded = compiled(policy("Pod", rule))
            except InputError:
                continue
            compared += 1
            assert all_that_is_shown(loaded, "hunter2") == all_that_is_shown(loaded, "swordfish"), rule
    assert compared


@pytest.mark.parametrize(
    "rule",
    [
        {"forEach": "c in containers", "assert": "lookup(c.resources, pod.spec.containers[0].env[0].value)"},
        {"assert": "object.metadata.annotations == `{}`"},
        {"assert": "to_string(object.metadata.annotations) == ''"},
        {"forEach": "entry in items(object.metadata.annotations)", "assert": "entry.value == ''"},
        {"forEach": "c in containers", "assert": "(c | to_string(@)) == ''"},
        {"assert": "!(containers[?name].to_string(@))"},
        {"assert": "[[[[[[[containers]]]]]]][][][][][][][].env[].value == `1`"},
    ],
    ids=str,
)
def test_other_ways_to_an_environment_variable(rule):
    loaded = compiled(policy("Pod", rule))
    seen = all_that_is_shown(loaded, "hunter2")
    assert all(seen)
    assert "hunter2" not in str(seen)


def test_the_rest_of_a_container_is_still_explained():
    loaded = compiled(policy("Pod", {"forEach": "c in containers", "assert": "to_upper(c.name) == keys(c)[0]"}))
    (explained,) = all_that_is_shown(loaded, "hunter2")[1]
    assert [value for _, value in explained] == [
        '"c"',
        '"C"',
        dict(explained)["c"],
        '["env", "name"]',
        '"env"',
        "false",
    ]
