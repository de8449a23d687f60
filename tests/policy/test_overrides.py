import json

import pytest

from tests.policy.deciding import compiled, decide_on, document
from tests.support import run_admit
from tests.support.admit import Server
from tests.support.objects import review_of
from webhook.base.errors import InputError
from webhook.engine.overrides import actions_in
from webhook.manifests.simulate.lookups import OfflineLookups

RULES = """
match: {kinds: [ConfigMap]}
params: {most: 10}
rules:
  - {name: size, assert: to_number(object.data.size) <= params.most, message: "over {{ params.most }}"}
"""
STAGED = """
action: Audit
overrides:
  - {match: {namespaces: [sandbox]}}
  - {match: {namespaceSelector: {matchLabels: {env: prod}}}, action: Deny, params: {most: 5}}
  - {match: {namespaces: [s*]}, action: Warn}
"""


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


CLUSTER = [namespace("shop", env="prod"), namespace("sandbox", env="prod"), namespace("stage"), namespace("dev")]


def sized(size, namespace="shop", **labels):
    metadata = {"name": "c", "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"size": str(size)}}


def said(loaded, *objects, **options):
    return [(each.result, each.action) for each in decide_on(loaded, *objects, **options).findings]


@pytest.mark.parametrize(
    ("place", "size", "expected"),
    [
        ("shop", 5, []),
        ("shop", 7, [("Deny", "over 5")]),
        ("sandbox", 7, []),
        ("sandbox", 11, [("Audit", "over 10")]),
        ("stage", 11, [("Warn", "over 10")]),
        ("dev", 11, [("Audit", "over 10")]),
    ],
)
def test_the_first_override_that_matches_applies(place, size, expected):
    findings = decide_on(compiled(document(RULES + STAGED)), sized(size, place), cluster=CLUSTER).findings
    assert [(each.action, each.message) for each in findings] == expected
    assert all(each.rule.full_name == "p/size" for each in findings)


def test_an_error_has_the_action_of_the_override():
    loaded = compiled(document(RULES.replace("to_number(object.data.size)", "length(object.none)") + STAGED))
    assert said(loaded, sized(1, "stage"), cluster=CLUSTER) == [("error", "Warn")]
    assert said(loaded, sized(1), cluster=CLUSTER) == [("error", "Deny")]


@pytest.mark.parametrize(
    ("action", "override", "size", "expected"),
    [
        ("Audit", "action: Deny", 1, []),
        ("Audit", "action: Deny", 11, [("unknown", "Deny")]),
        ("Deny", "action: Audit", 11, [("unknown", "Deny")]),
        ("Audit", "action: Deny, params: {most: 5}", 7, [("unknown", "Deny")]),
        ("Warn", "action: Deny, params: {most: 20}", 11, [("unknown", "Warn")]),
        ("Deny", "params: {most: 20}", 11, [("unknown", "Deny")]),
        ("Deny", "params: {most: 20}", 21, [("fail", "Deny")]),
        ("Deny", "params: {most: 20}", 1, []),
    ],
)
@pytest.mark.parametrize("match", ["namespaceSelector: {matchLabels: {env: prod}}", "users: [ann]"])
def test_an_override_that_the_input_cannot_settle_is_not_guessed(match, action, override, size, expected):
    loaded = compiled(document(f"{RULES}action: {action}\noverrides: [{{match: {{{match}}}, {override}}}]"))
    assert said(loaded, sized(size)) == expected


def test_a_rule_keeps_its_own_action_and_takes_the_params():
    loaded = compiled(document(RULES.replace("name: size", "name: size, action: Warn") + STAGED))
    assert said(loaded, sized(7), cluster=CLUSTER) == [("fail", "Warn")]
    assert said(loaded, sized(11, "dev"), cluster=CLUSTER) == [("fail", "Warn")]


@pytest.mark.parametrize(
    ("old", "new", "action"),
    [("a", "b", "Warn"), ("a", "a", "Warn"), ("mild", "a", "Deny"), ("a", "tight", "Deny"), ("tight", "tight", "Warn")],
)
def test_an_old_violation_is_no_excuse_after_a_move_to_deny_or_to_other_params(old, new, action):
    overrides = """overrides:
  - {match: {selector: {matchLabels: {tier: mild}}}, action: Warn}
  - {match: {selector: {matchLabels: {tier: tight}}}, params: {most: 5}}
  - {match: {selector: {matchLabels: {tier: b}}}, action: Deny}
"""
    loaded = compiled(document(RULES + overrides))
    for subresource in ("", "status"):
        expected = [] if subresource and old == new else [("fail", action)]
        assert said(loaded, sized(11, tier=new), sized(11, tier=old), subresource=subresource) == expected


def test_actions_in_a_namespace():
    narrow = "  - {match: {namespaces: [dev], names: [db]}, action: Deny}"
    [rule] = compiled(document(RULES + STAGED + narrow)).policies.rules
    lookups = OfflineLookups(CLUSTER, complete=True, now=0.0)
    found = [actions_in(rule, name, lookups) for name in ("shop", "sandbox", "stage", "dev")]
    assert found == [["Deny"], ["Audit"], ["Warn"], ["Deny", "Audit"]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("overrides: [{match: {namespaces: [a]}, params: {mots: 1}}]", 'unknown param "mots"'),
        ("overrides: [{match: {namespaces: [a]}, params: {most: [1]}}]", "must be of type number"),
        ("overrides: [{match: {namespaces: [a], names: }, action: Audit}]", '"names" is blank'),
        ("overrides: [{match: {namespaces: [a]}, action: }]", '"action" is blank'),
        ("overrides: [{match: {}, action: Audit}]", "every request"),
        ("overrides: [{action: Audit}]", "match"),
        ("link: javascript:alert(1)", "http or https"),
        ('link: "https://a.example/\\n"', "http or https"),
        ("link: https://user:secret@a.example/", "http or https"),
    ],
)
def test_mistakes(spec, message):
    with pytest.raises(InputError) as raised:
        compiled(document(RULES + spec))
    assert message in raised.value.problems[0].message


@pytest.mark.slow
def test_check_query_audit_and_impact_follow_overrides(tmp_path):
    def admit(*args):
        return run_admit(*args, cwd=tmp_path)

    (tmp_path / "p.yaml").write_text(document(RULES + STAGED + "link: https://wiki.example/size"))
    (tmp_path / "before.yaml").write_text(document(RULES + "action: Audit"))
    (tmp_path / "one.json").write_text(json.dumps(sized(7)))
    items = [*CLUSTER, sized(7), sized(11, "stage")]
    (tmp_path / "all.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    assert admit("check", "-p", "p.yaml", "one.json").returncode == 3
    checked = admit("check", "-p", "p.yaml", "all.json")
    assert (checked.returncode, checked.stdout.count("see: https://wiki.example/size")) == (1, 2)
    assert admit("query", "-p", "p.yaml", "params.most", "one.json").returncode == 3
    assert admit("query", "-p", "p.yaml", "params.most", "one.json", "--cluster", "all.json").stdout == "5\n"
    results = json.loads(admit("audit", "-p", "p.yaml", "--from", "all.json", "-o", "json").stdout)["results"]
    assert {(each["resource"]["namespace"], each["action"]) for each in results} == {
        ("shop", "Deny"),
        ("stage", "Warn"),
    }
    impact = admit("audit", "-p", "p.yaml", "--impact", "--current", "before.yaml", "--from", "all.json", "-o", "json")
    assert [each["resource"]["namespace"] for each in json.loads(impact.stdout)["results"]] == ["shop"]


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "allowed"), [("enforce", False), ("warn", True)])
def test_the_mode_softens_the_action_of_an_override(tmp_path, mode, allowed):
    override = "overrides: [{match: {selector: {matchLabels: {tier: a}}}, action: Deny, params: {most: 5}}]"
    (tmp_path / "p.yaml").write_text(document(f"{RULES}action: Audit\n{override}"))
    with Server(tmp_path, "-p", tmp_path / "p.yaml", "--mode", mode) as server:
        response = server.review(review_of(sized(7, tier="a")))
    assert response["allowed"] is allowed
    assert "over 5" in json.dumps(response)


def test_overrides_cannot_multiply_a_large_rule_without_limit():
    overrides = ", ".join(f"{{match: {{names: [a{n}]}}, params: {{most: {n}}}}}" for n in range(100))
    with pytest.raises(InputError, match="more than 512 KiB"):
        compiled(document(RULES.replace("over ", "x" * 50_000) + f"overrides: [{overrides}]"))
