"""What is refused at load, and how it is said."""

import json

import pytest

from tests.kyverno.build import condition, deny, exception, policy, rule, thing
from tests.support import run_admit
from webhook.documents import dump_yaml, read_documents
from webhook.expr.functions.standard import STANDARD
from webhook.kyverno.functions import FUNCTIONS, REFUSED
from webhook.kyverno.load import lower_document

FINE = rule({"deny": {}}, name="fine")


def load(value):
    (document,) = read_documents(dump_yaml(value), "policy.yaml")
    return lower_document(document)


def with_entry(**entry):
    return rule({"deny": {}}, context=[{"name": "e", **entry}])


def with_key(key):
    return rule(deny(condition(key, "Equals", 1)))


@pytest.mark.parametrize(
    ("refused", "feature"),
    [
        ({"name": "r", "match": FINE["match"], "mutate": {"targets": [{"kind": "Secret"}]}}, "mutate.targets"),
        ({"name": "r", "match": FINE["match"], "generate": {"kind": "ConfigMap"}}, "generate"),
        ({"name": "r", "match": FINE["match"], "verifyImages": [{"type": "Notary"}]}, "Notary"),
        (rule({"cel": {"expressions": [{"expression": "true"}]}}), "CEL"),
        (rule({"deny": {}}, celPreconditions=[{"name": "a", "expression": "true"}]), "CEL"),
        (rule({"assert": {"object": {"a": "b"}}}), "assert"),
        (rule({"manifests": {"attestors": [{"count": 1}]}}), "manifests"),
        (rule({"deny": {}}, imageExtractors={"Thing": [{"path": "/a"}]}), "imageExtractors without"),
        (with_entry(globalReference={"name": "a"}), "globalReference"),
        (with_entry(apiCall={"service": {"url": "https://example.com"}}), "external service"),
        (
            rule({"foreach": [{"list": "a", "deny": {}, "context": [{"name": "e", "globalReference": {}}]}]}),
            "globalReference",
        ),
        (with_key("{{ is_external_url('https://example.com') }}"), "is_external_url"),
        (with_key("{{ is_external_url(request.{{ request.operation }}) }}"), "is_external_url"),
    ],
)
def test_a_rule_out_of_scope_is_named_and_the_rest_is_kept(refused, feature):
    lowered = load(policy(refused, FINE))
    (problem,) = lowered.unsupported
    assert ([each.name for each in lowered.rules], lowered.problems) == (["fine"], [])
    assert all(part in problem.message for part in ('"p"', 'rule "r"', feature)) and problem.line > 1


@pytest.mark.parametrize(
    ("document", "feature"),
    [
        ({**policy(FINE), "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy"}, "CEL"),
        ({**policy(FINE), "apiVersion": "kyverno.io/v2", "kind": "CleanupPolicy"}, "CleanupPolicy"),
        ({**policy(FINE), "apiVersion": "kyverno.io/v2", "kind": "ClusterCleanupPolicy"}, "ClusterCleanupPolicy"),
        (
            policy(FINE, webhookConfiguration={"matchConditions": [{"name": "a", "expression": "true"}]}),
            "matchConditions",
        ),
    ],
)
def test_a_document_out_of_scope_is_named(document, feature):
    lowered = load(document)
    assert (lowered.rules, [feature in each.message for each in lowered.unsupported]) == ([], [True])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (policy(rule({"patern": {}})), 'did you mean "pattern"'),
        (policy(rule(deny(condition(1, "Equls", 1)))), 'did you mean "Equals"'),
        (policy(with_key("{{ lenght(request.object) }}")), 'did you mean "length"'),
        (policy(with_key("{{ regex_match('(', request.name) }}")), "bad regular expression"),
        (policy(with_key("{{ request.a-b }}")), "double quotes"),
        (policy(with_key("{{ reqest.name }}")), "names nothing"),
        (policy(with_key("{{ request.userInfo.username }}")), "background"),
        (policy(with_key("$(NAME)")), "reference"),
        (policy(rule({"foreach": [{"list": "a b", "deny": {}}]})), "invalid expression"),
        (policy(rule({"deny": {}}, kinds=["{{ request.kind }}"])), "not allowed in match"),
        (policy(rule({"deny": {}}, kinds=[])), "no kinds"),
        (policy(rule({"deny": {}}, kinds=["a/b/c/d/e"])), "not a kind"),
        (policy(with_entry(configMap={"name": "a"})), '"namespace" is missing'),
        (policy(rule({"message": "only"})), "exactly one of"),
        (policy(FINE, FINE), "another rule has this name"),
        (policy(), "no rules"),
        ({**policy(FINE), "kind": "clusterpolicy"}, 'did you mean "ClusterPolicy"'),
        ({**policy(FINE), "apiVersion": "kyverno.io/v2"}, "write kyverno.io/v1"),
        (policy(FINE, validationFailureAction="Enforced"), 'cannot be "Enforced"'),
        (exception(conditions=[condition(1, "Like", 1)]), "unknown operator"),
    ],
)
def test_a_mistake_is_a_problem_with_a_place_and_the_policy_gives_no_rules(document, expected):
    lowered = load(document)
    assert (lowered.rules, len(lowered.problems)) == ([], 1)
    assert expected in str(lowered.problems[0]) and lowered.problems[0].line


def test_a_policy_read_back_from_a_cluster_loads():
    stored = {**FINE, "mutate": {}, "generate": {"clone": {}, "cloneList": {}}, "exclude": {"resources": {}}}
    document = {**policy({**stored, "skipBackgroundRequests": True, "context": None}), "status": {"ready": True}}
    document["metadata"] |= {"uid": "1", "creationTimestamp": None}
    assert [each.name for each in load(document).rules] == ["fine"]


def test_there_are_51_functions_beyond_the_standard():
    # Kyverno counts its own `sum` among them.
    assert len(FUNCTIONS.keys() - STANDARD.keys()) + len(REFUSED) + 1 == 51


def test_the_command_refuses_until_it_is_told_to_skip(tmp_path):
    mixed = policy(
        {"name": "m", "match": FINE["match"], "generate": {"kind": "Secret"}}, FINE, validationFailureAction="Enforce"
    )
    (tmp_path / "policy.yaml").write_text(dump_yaml(mixed))
    command = ("check", "-p", tmp_path / "policy.yaml", "-o", "json", "-")
    refused = run_admit(*command, input=dump_yaml(thing({})))
    skipped = run_admit(*command, "--skip-unsupported", input=dump_yaml(thing({})))
    assert (refused.returncode, skipped.returncode) == (2, 1)
    assert "generate is not supported" in refused.stderr and "generate is not supported" in skipped.stderr
    assert [each["rule"] for each in json.loads(skipped.stdout)["results"]] == ["fine"]


@pytest.mark.parametrize(
    ("other", "rules"),
    [
        ({"generate": {"kind": "ConfigMap"}}, 1),
        ({"mutate": {"patchesJson6902": "[]"}}, 1),
        ({"mutate": {"foreach": [{"list": "a", "patchesJson6902": "[]"}]}}, 1),
        ({"mutate": {"patchStrategicMerge": {"a": "b"}}}, 3),
    ],
)
def test_another_rule_can_turn_autogen_off(other, rules):
    assert len(load(policy(rule({"deny": {}}, ["Pod"]), {"name": "m", "match": FINE["match"], **other})).rules) == rules
