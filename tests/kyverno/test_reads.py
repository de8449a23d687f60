"""The server decodes only what rules say they read, so a rule must give the same findings on that as on the whole."""

import json
import random

import pytest

from tests.kyverno import corpus, generate
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.policy_set import PolicySet
from webhook.engine.pruning import pruned_decoder
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.compile import compile_each
from webhook.manifests import OfflineLookups


def upstream():
    policies, resources = corpus.policies_and_resources()
    return {"policies": policies, "resources": random.Random(0).sample(resources, 150)}


def findings(policies, target, resource):
    request = Request(target, resource, None, "n1", "a", OfflineLookups([], complete=True), generate.USER)
    return [(each.rule.name, each.result, each.message, each.path) for each in decide(policies, request).findings]


@pytest.mark.parametrize(
    "family",
    [generate.features, generate.anchors, generate.expressions, generate.selection, generate.pod_security, None],
    ids=lambda family: family.__name__ if family else "upstream",
)
def test_what_is_not_read_does_not_matter(family):
    inputs = family(random.Random(0), 60) if family else upstream()
    documents = [Document(each, "p") for each in (*inputs["policies"], *inputs.get("exceptions", ()))]
    texts = [(Target.of(each["apiVersion"], each["kind"]), json.dumps(each)) for each in inputs["resources"]]
    shrunk = 0
    for status in compile_each(documents):
        policies = PolicySet(status.rules)
        decoders = {target: pruned_decoder(policies.plan(target).reads()) for target in dict(texts)}
        for target, text in texts:
            if policies.plan(target).rules:
                whole, part = json.loads(text), decoders[target].decode(text)
                shrunk += whole != part
                assert findings(policies, target, part) == findings(policies, target, whole), status.kyverno.name
    assert shrunk > 100
