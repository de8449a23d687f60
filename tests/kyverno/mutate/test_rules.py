"""Mutate rules where Admit differs from Kyverno on purpose, and what the comparison with it cannot show."""

import copy
import json

import pytest

from tests.kyverno.build import condition, exception, mutate_rule, policy, thing, workload
from webhook.base.changes import difference
from webhook.base.data import format_path
from webhook.documents import Document
from webhook.engine.mutation.run import run_mutators
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kyverno.load import lower_document

MOUNTS = [{"name": "v", "mountPath": "/v"}, {"name": "w", "mountPath": "/w"}]
TWICE = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
CONTAINERS = [
    {"name": "a", "image": "a", "volumeMounts": MOUNTS, "env": TWICE},
    {"name": "b", "image": "b", "imagePullPolicy": "Never"},
]
POD = workload("Pod", {"containers": CONTAINERS, "schedulingGates": [{"name": "g"}]}, labels={"app": "web"})
LABEL = {"patchStrategicMerge": {"metadata": {"labels": {"new": "x"}}}}


def load(*rules, exceptions=(), **spec):
    excepted = [lower_document(Document(each, "exception.yaml")).exception for each in exceptions]
    return lower_document(Document(policy(*rules, **spec), "policy.yaml"), excepted)


def run(rules, resource=POD, **more):
    """The outcomes by rule, and the new value at each path that changed."""
    lowered, before = load(*rules, **more), copy.deepcopy(resource)
    assert (lowered.problems, lowered.unsupported) == ([], [])
    target = Target.of(resource["apiVersion"], resource["kind"])
    request, outcomes = run_mutators(lowered.mutators, Request(target, resource, None, "default", "a", None))
    assert resource == before
    changes = {format_path(each.path): each.value for each in difference(resource, request.object)}
    return {mutator.name: outcome for mutator, outcome in outcomes.items()}, changes


def containers(*items):
    return {"patchStrategicMerge": {"spec": {"containers": list(items)}}}


def operations(*items):
    return {"patchesJson6902": json.dumps(items)}


@pytest.mark.parametrize(
    ("mutate", "expected"),
    [
        pytest.param(
            containers({"(name)": "*", "+(imagePullPolicy)": "Always"}),
            {"spec.containers[0].imagePullPolicy": "Always"},
            id="each-item-decides-its-own-addition",
        ),
        pytest.param(
            containers({"(name)": "*", "tty": True}, {"(image)": "b", "stdin": True}),
            {"spec.containers[0].tty": True, "spec.containers[1].tty": True, "spec.containers[1].stdin": True},
            id="two-templates-both-apply",
        ),
        pytest.param(
            containers({"(name)": "a", "volumeMounts": [{"(name)": "w", "readOnly": True}]}),
            {"spec.containers[0].volumeMounts[1].readOnly": True},
            id="a-template-needs-no-merge-key",
        ),
        pytest.param(
            containers({"name": "a", "env": [{"name": "B", "value": "3"}]}),
            {"spec.containers[0].env[0]": {"name": "B", "value": "3"}},
            id="duplicates-stay",
        ),
        pytest.param(
            {"patchStrategicMerge": {"(metadata)": {"labels": {"app": "w*"}}, "spec": {"hostname": "h"}}},
            {"spec.hostname": "h"},
            id="a-condition-is-not-written",
        ),
        pytest.param(
            {"patchStrategicMerge": {"spec": {"schedulingGates": [{"name": "h"}]}}},
            {"spec.schedulingGates[0]": {"name": "h"}},
            id="newer-lists-have-merge-keys",
        ),
        pytest.param(
            containers({"name": "a", "args": ["(x)"]}), {"spec.containers[0].args": ["(x)"]}, id="a-value-is-no-anchor"
        ),
        pytest.param(
            operations({"op": "move", "from": "/metadata/labels/app", "path": "/metadata/labels/b"}),
            {"metadata.labels.app": None, "metadata.labels.b": "web"},
            id="move-leaves-the-input-alone",
        ),
    ],
)
def test_no_data_is_lost(mutate, expected):
    assert run([mutate_rule(mutate)])[1] == expected


def test_a_template_keeps_the_rest_of_a_list_without_a_merge_key():
    rule = mutate_rule(containers({"(name)": "b", "tty": True}), ["Thing"])
    assert run([rule], thing({"containers": CONTAINERS}))[1] == {"spec.containers[1].tty": True}


def test_a_nested_foreach_is_generated_for_controllers_unless_it_has_a_json_patch():
    def nested(patch, name):
        inner = {"list": "element.volumeMounts[]", **patch}
        return mutate_rule({"foreach": [{"list": "request.object.spec.containers", "foreach": [inner]}]}, name=name)

    rules = [nested(LABEL, "merge"), nested(operations({"op": "add", "path": "/spec/a", "value": 1}), "json")]
    outcomes, changes = run(rules, workload("Deployment", POD["spec"], labels={}))
    assert (list(outcomes), changes) == (["autogen-merge"], {"spec.template.metadata.labels.new": "x"})


@pytest.mark.parametrize("form", ['"{}"', "'{}'", "{}", "|-\n    {}"])
@pytest.mark.parametrize("text", ['x"\n- op: remove\n  path: "/spec', "it's # not: a comment", "x{{ request }}"])
def test_data_cannot_add_operations_to_a_json_patch(form, text):
    value = form.format("{{ request.object.spec.text }}")
    rule = mutate_rule({"patchesJson6902": f"- op: add\n  path: /spec/new\n  value: {value}"}, ["Thing"])
    assert run([rule], thing({"text": text}))[1] == {"spec.new": text}


@pytest.mark.parametrize(
    ("mutate", "message"),
    [
        (containers({"image": "c"}), "each item in a patch of containers needs a name"),
        ({"patchStrategicMerge": {"$patch": "delete"}}, "no object with a kind"),
        (operations({"op": "remove", "path": "/kind"}), "no object with a kind"),
        (operations({"op": "test", "path": "/metadata/labels/app", "value": "db"}), "it has another value"),
        (operations({"op": "add", "path": "/spec/containers/-9/a", "value": 1}), "no such place"),
        (operations({"op": "add", "path": "/spec/a/999999999999", "value": 1}), "out of budget"),
        ({"foreach": [{"list": "`[1]`", **LABEL}, {"list": "request.object.no", **LABEL}]}, "failed to evaluate list"),
    ],
)
def test_an_error_changes_nothing_and_later_rules_run(mutate, message):
    later = mutate_rule({"patchStrategicMerge": {"spec": {"hostname": "h"}}}, name="later")
    outcomes, changes = run([mutate_rule(mutate), later])
    assert (outcomes["r"].result, changes) == ("error", {"spec.hostname": "h"})
    assert message in outcomes["r"].message


def test_an_error_on_a_secret_shows_no_data():
    rule = mutate_rule(
        {"patchesJson6902": "- {op: replace, path: '/{{ request.object.data.k }}', value: 1}"}, ["Secret"]
    )
    outcomes, _ = run([rule], {"apiVersion": "v1", "kind": "Secret", "metadata": {}, "data": {"k": "hunter2"}})
    assert outcomes["r"].result == "error" and "hunter2" not in outcomes["r"].message


@pytest.mark.parametrize(("label", "result"), [("app", "skip"), ("new", "pass")])
def test_an_exception_matches_the_input_of_the_policy(label, result):
    match = {"any": [{"resources": {"selector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}}]}
    rules = [mutate_rule(LABEL), mutate_rule(containers({"name": "a", "tty": True}), name="s")]
    outcomes, _ = run(rules, exceptions=[exception(rules=["s"], match=match)])
    assert (outcomes["s"].result, outcomes["s"].exceptions) == (result, ("kyverno/e",) if result == "skip" else ())


@pytest.mark.parametrize(
    ("named", "expected"), [([], {"CREATE", "UPDATE"}), (["CONNECT", "DELETE"], {"CONNECT"}), (["CREATE"], {"CREATE"})]
)
def test_operations(named, expected):
    rule = mutate_rule(LABEL, match={"any": [{"resources": {"kinds": ["Thing"], "operations": named}}]})
    assert load(rule).mutators[0].scope.operations == expected


def test_settings_and_needs_reach_the_mutator():
    context = [{"name": "c", "configMap": {"name": "c", "namespace": "n"}}]
    user = {"all": [condition("{{ request.userInfo.username }}", "Equals", "{{ c.data.a }}")]}
    stored = {"validate": {"allowExistingViolations": True}, "context": context, "preconditions": user}
    (mutator,) = load(mutate_rule(LABEL, ["Thing"], **stored), failurePolicy="Ignore").mutators
    assert (mutator.action, [each.kind for each in mutator.sources]) == ("Warn", ["ConfigMap"])
    assert mutator.needs_live_request and ("object", "metadata", "labels", "new") in mutator.reads


def test_a_patch_of_only_nulls_is_not_taken_for_an_unset_field():
    rule = mutate_rule({"patchStrategicMerge": {"spec": {"schedulingGates": None}}})
    assert run([rule])[1] == {"spec.schedulingGates": None}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (mutate_rule({**LABEL, "patchesJson6902": "[]"}), "exactly one of"),
        (mutate_rule({"foreach": [{"list": "a"}]}), "exactly one of"),
        (mutate_rule({"patchStrategicMerg": {"a": 1}}), 'did you mean "patchStrategicMerge"'),
        (mutate_rule({"patchStrategicMerge": [1]}), "must be a map"),
        (mutate_rule({"patchesJson6902": "- op: ["}), "not valid YAML"),
        (mutate_rule({"patchesJson6902": "op: add"}), "a list of operations"),
        (mutate_rule(operations({"op": "set", "path": "/a"})), "op must be one of"),
        (mutate_rule(operations({"op": "add", "path": "/a"})), 'needs "value"'),
        (mutate_rule(operations({"op": "remove", "path": "a"})), "starts with /"),
        (mutate_rule({"patchesJson6902": "- {op: set, path: /a, value: '{{ request.name }}'}"}), "op must be one of"),
        (mutate_rule(LABEL, validate={"deny": {}}), "both mutate and validate"),
    ],
)
def test_a_mistake_is_a_problem_at_load(rule, expected):
    lowered = load(rule, mutate_rule(LABEL, name="fine"))
    assert (lowered.mutators, len(lowered.problems)) == ([], 1)
    assert expected in str(lowered.problems[0])


def test_a_refused_context_entry_is_found_inside_a_foreach():
    entry = {"list": "a", "context": [{"name": "e", "globalReference": {"name": "a"}}], **LABEL}
    assert load(mutate_rule({"foreach": [entry]})).left_out == {"r": ["a globalReference context entry"]}
