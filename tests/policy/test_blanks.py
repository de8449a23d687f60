"""A key with no value never widens a match, an exclude or an exception."""

import json

import pytest
import yaml

from tests.kyverno import build
from tests.policy.deciding import compiled, document
from webhook.base.errors import InputError

RULES = "\nrules: [{name: r, assert: '`false`'}]"
POLICY = document("match: {kinds: [Pod]}" + RULES)
NARROWING = ("names", "namespaces", "operations", "selector", "namespaceSelector", "users", "groups")


def exception(spec):
    return document(f"policies: [p]\nreason: why\n{spec}", "e", "PolicyException")


def mistakes(*texts):
    with pytest.raises(InputError) as raised:
        compiled(*texts)
    return [problem.message for problem in raised.value.problems]


@pytest.mark.parametrize("key", NARROWING)
def test_in_a_policy(key):
    assert mistakes(document(f"match: {{kinds: [Pod], {key}: }}" + RULES)) == [f'"{key}" is blank']
    for exclude in (f"{{kinds: [Pod], {key}: }}", f"[{{kinds: [Job]}}, {{kinds: [Pod], {key}: }}]"):
        assert mistakes(document(f"match: {{kinds: [Pod]}}\nexclude: {exclude}" + RULES)) == [f'"{key}" is blank']
    assert mistakes(document(f"extends: builtin:core\nmatch: {{{key}: }}")) == [f'"{key}" is blank']


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        *((f"match: {{kinds: [Pod], {key}: }}", f'"{key}" is blank') for key in (*NARROWING, "containers", "images")),
        ("match: {names: [a], kinds: }", '"kinds" is blank'),
        ("match: {names: [a], selector: {matchLabels: {app: }}}", '"app" is blank'),
        ("match: {names: [a], selector: {matchLabels: }}", '"matchLabels" is blank'),
        ("match: {names: [a], selector: {matchLabels: {}}}", '"selector" names no label'),
        ("match: {names: [a], namespaces: []}", '"namespaces" must not be empty'),
        ("match: {names: [a]}\nrules:", '"rules" is blank'),
        ("match: {names: [a]}\nexpires:", '"expires" is blank'),
        ("match: {names: [a]}\nexpires: ''", '"expires" must not be empty'),
    ],
)
def test_in_an_exception(spec, message):
    assert mistakes(POLICY, exception(spec)) == [message]


def test_blanks_that_widen_no_carve_out_still_load():
    loaded = compiled(document("description:\nexclude:\nparams: {a: }\nmatch: {kinds: [Pod], selector: {}}" + RULES))
    assert len(loaded.policies.rules) == 1


def test_a_blank_that_kubectl_removed_is_found_in_its_own_copy():
    written = yaml.safe_load(exception("match: {names: [a], namespaces: }"))
    stored = yaml.safe_load(exception("match: {names: [a]}"))
    stored["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(written)}
    assert mistakes(POLICY, yaml.safe_dump(stored)) == ['"namespaces" is blank']
    stored["spec"]["match"]["namespaces"] = ["shop"]
    assert len(compiled(POLICY, yaml.safe_dump(stored)).policies.exceptions) == 1


def test_in_kyverno_documents():
    validate, blank = {"pattern": {"spec": {"a": 1}}}, {"resources": {"kinds": ["Pod"], "namespaces": None}}
    for wrong in (
        build.policy({**build.rule(validate), "match": {"any": [blank]}}),
        build.policy(build.rule(validate, exclude=blank)),
        build.exception(match={"all": [blank]}),
    ):
        (message,) = mistakes(yaml.safe_dump(wrong))
        assert message.endswith('"namespaces" is blank')
    excludes_nothing = build.rule(validate, exclude={"any": [{"resources": {"namespaces": None}}]})
    assert len(compiled(yaml.safe_dump(build.policy(excludes_nothing))).policies.rules) == 1
