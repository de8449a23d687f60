"""The index of a rule's exceptions leaves out only those that do not match."""

import random

from tests.kyverno.build import deny, exception, policy, rule, thing
from tests.policy.test_differential import compile_values
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kyverno.exception_index import MatchIndex
from webhook.manifests.simulate.lookups import OfflineLookups

WORDS = ["a", "b", "ab", "ba", "abc"]
GLOBS = [*WORDS, *WORDS, "*", "a*", "ab*", "*b", "a?", "?"]


def some_match(rng):
    def resources():
        fields = {"names": rng.sample(GLOBS, rng.choice([1, 2])), "namespaces": rng.sample(GLOBS, rng.choice([1, 2]))}
        fields |= {"name": rng.choice(GLOBS), "kinds": ["Thing"]}
        return {"resources": dict(rng.sample(sorted(fields.items()), rng.choice([1, 2, 3])))}

    return {rng.choice(["any", "all"]): [resources() for _ in range(rng.choice([1, 2]))]}


def test_the_same_exceptions_apply_as_in_a_plain_scan(monkeypatch):
    rng = random.Random(1)
    exceptions = [exception(name=f"e{n}", match=some_match(rng)) for n in range(100)]
    policies = compile_values([policy(rule(deny())), *exceptions]).policies
    target = Target.of("example.com/v1", "Thing")

    def applied():
        pairs = ((name, namespace) for name in WORDS for namespace in WORDS)
        requests = (Request(target, thing({}, a, namespace=b), None, b, a, OfflineLookups()) for a, b in pairs)
        return [finding.exceptions for request in requests for finding in decide(policies, request).findings]

    indexed = applied()
    monkeypatch.setattr(MatchIndex, "find", lambda self, request: range(len(exceptions)))
    assert indexed == applied()
    assert len(set(indexed)) == 25
