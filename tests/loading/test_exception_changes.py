"""Compiling only the exceptions that changed gives the set that a whole load would."""

import random

from tests.kyverno import build
from webhook.documents import Document
from webhook.loading.compile import compile_documents
from webhook.loading.exception_changes import with_exceptions_changed


def document(kind, name, spec, origin=""):
    value = {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    return Document(value, origin or f"{kind}/{name}")


def some_resource(rng):
    if rng.random() < 0.25:
        rule = {"name": rng.choice("rs"), "assert": rng.choice(["`true`"] * 4 + ["("]), "message": "no"}
        return document("Policy", rng.choice(["pods", "nods"]), {"match": {"kinds": ["Pod"]}, "rules": [rule]})
    spec = {
        "policies": [rng.choice(["pods", "nods"])],
        "reason": rng.choice(["old"] * 9 + [" "]),
        "match": rng.choice([{"names": ["a"]}, {"selector": {"matchLabels": {"a": "b"}}}]),
    }
    return document("PolicyException", rng.choice("abcdefgh"), spec | rng.choice([{}, {"rules": ["r"]}]))


def summary(loaded):
    policies = loaded.policies
    exceptions = [(each.name, each.rules, each.clues) for each in policies.exceptions]
    documents = [status.document for status in loaded.statuses]
    return exceptions, policies.exception_index.reads, documents, loaded.accepted, loaded.errors, loaded.warnings


def test_any_sequence_of_changes_gives_what_a_whole_load_does():
    rng, resources, short = random.Random(1), {}, 0
    files = [document("PolicyException", "a", {"policies": ["pods"], "reason": "x", "match": {"names": ["a"]}}, "file")]
    loaded = compile_documents(files, resources={})
    for _ in range(200):
        if resources and rng.random() < 0.4:
            del resources[origin := rng.choice(list(resources))]
        else:
            new = some_resource(rng)
            resources[origin := new.file] = new
        changed = with_exceptions_changed(loaded, resources, [origin], True)
        short += changed is not None
        loaded = changed or compile_documents(files, resources=resources, earlier=loaded)
        assert summary(loaded) == summary(compile_documents(files, resources=resources))
    assert short > 50


def test_a_new_policy_leaves_the_exceptions_of_others_compiled():
    spec = {"match": {"kinds": ["Pod"]}, "rules": [{"name": "r", "assert": "`true`", "message": "no"}]}
    exception = document("PolicyException", "e", {"policies": ["old"], "reason": "x", "match": {"names": ["a"]}})
    documents = [document("Policy", "old", spec), exception]
    first = compile_documents(documents)
    second = compile_documents([*documents, document("Policy", "new", spec)], earlier=first)
    assert second.policies.exceptions[0] is first.policies.exceptions[0]


def test_a_kyverno_policy_is_compiled_again_only_when_its_own_exceptions_change():
    rule = build.rule({"pattern": {"spec": {"v": 1}}})
    policies = {"p": {}, "q": {"name": "q"}, "a/p": {"namespace": "a"}, "b/p": {"namespace": "b"}}
    resources = {name: Document(build.policy(rule, **fields), name) for name, fields in policies.items()}
    loaded = compile_documents([], resources=resources)
    # The policy that the one exception names, if there is one, and the policies that this change reaches.
    for named, expected in [("p", {"p"}), ("p", {"p"}), ("a/p", {"p", "a/p"}), (None, {"a/p"}), (None, set())]:
        exceptions = {"e": Document(build.exception(named), "e")} if named else {}
        before, loaded = loaded, compile_documents([], resources=resources | exceptions, earlier=loaded)
        assert {each.policy.name for each in loaded.policies.rules if each not in before.policies.rules} == expected
        assert [each.kyverno.name for each in loaded.statuses if each.kyverno.embedded] == [named] * bool(named)
