import json

import pytest

from tests.policy.deciding import compiled, document
from webhook.base.errors import InputError
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.manifests import OfflineLookups

NON_ROOT = "builtin:pod-security/restricted/non-root-containers"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"value": 1}, "exactly one of"),
        ({"set": "c.tty", "remove": "c.tty"}, "exactly one of"),
        ({"set": "c.tty"}, 'needs a "value"'),
        ({"set": "c.tty", "value": None}, 'needs a "value"'),
        ({"remove": "c.args", "value": "-v"}, "takes no value"),
        ({"remove": "c.ports[*].hostPort"}, "a path to one field"),
        ({"remove": "c.args[-1]"}, "a path to one field"),
        ({"remove": "c.tty || c.stdin"}, "a path to one field"),
        ({"remove": "spec.hostPID"}, 'unknown name "spec"'),
        ({"remove": "oldObject.spec"}, "must start from"),
        ({"remove": "pod"}, "must name a field"),
        ({"remove": "label.key"}, "only label or label.value"),
        ({"set": "object.metadata.name", "value": "a"}, "which object it is"),
        ({"set": "c.image", "value": "{{ params.image }}"}, 'unknown param "image"'),
        ({"set": "c.image", "value": "{{ c.name"}, "not closed"),
        ({"set": "pod.metadata.labels", "value": {"{{ c.name }}": "a"}}, "a key cannot hold"),
        ({"remove": "c.tty", "when": "regex_match('(', c.name)"}, "regular expression"),
    ],
)
def test_mistakes_are_refused_at_load(step, message):
    loops = ["c in containers", "label in items(pod.metadata.labels)"]
    rule = {"name": "r", "forEach": loops, "assert": "c.tty", "remedy": [step]}
    with pytest.raises(InputError) as raised:
        compiled(document(json.dumps({"match": {"kinds": ["Workload"]}, "rules": [rule]})))
    assert message in raised.value.problems[0].message
    assert raised.value.problems[0].line


def test_a_review_reads_no_more_for_a_remedy_and_a_bundled_one_is_not_parsed():
    rule = "{name: r, assert: pod.spec.hostname, remedy: [{set: pod.spec.hostname, value: '{{ pod.spec.subdomain }}'}]}"
    bundled, _, own = compiled(
        document(f"{{match: {{kinds: [Pod]}}, rules: [{rule}]}}"), builtin=[NON_ROOT]
    ).policies.rules
    assert own.reads == {("pod", "spec", "hostname")}
    assert "parsed" not in vars(bundled.remedy)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", None),
        ("mutate: true", [True, True]),
        ("overrides: [{match: {namespaces: [dev]}, mutate: true}]", [True, False]),
        ("mutate: true, overrides: [{match: {namespaces: [dev]}, mutate: false}]", [False, True]),
        ("mutate: true, overrides: [{match: {namespaces: [dev]}, action: Warn}]", [True, True]),
        ("mutate: true, overrides: [{match: {users: [ann]}, mutate: false}]", [False, False]),
    ],
)
def test_mutate_follows_overrides(settings, expected):
    base = document(f"{{extends: {NON_ROOT}, {settings}}}")
    rules = compiled(base, document("{extends: p, mutate: false}", "quiet")).policies.by_policy
    mutates = rules["p"][0].mutates
    requests = [Request(Target.of("v1", "Pod"), {}, None, name, "a", OfflineLookups([])) for name in ("dev", "prod")]
    assert (mutates and [mutates(each) for each in requests]) == expected
    assert rules["quiet"][0].mutates is None
