"""Admit against `kyverno apply`.

KYVERNO_ROUNDS=n runs n seeds of each family, ten times as large, and the whole cross.
"""

import os
import random

import pytest

from tests.kyverno import corpus, generate, oracle
from webhook.kyverno.variables.scalars import merged

ROUNDS = int(os.environ.get("KYVERNO_ROUNDS", "0"))
FAMILIES = [
    generate.pod_security,
    generate.leaves,
    generate.anchors,
    generate.conditions,
    generate.expressions,
    generate.selection,
]


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_generated_policies_get_kyvernos_results(family, seed, tmp_path):
    theirs, found = oracle.differences(tmp_path, **family(random.Random(seed), 1000 if ROUNDS else 100))
    assert len({result for result, _ in theirs.values()}) > 1
    assert found == []


def test_corners_get_kyvernos_results_and_messages(tmp_path):
    theirs, found = oracle.differences(tmp_path, **generate.features())
    assert {result for result, _ in theirs.values()} == {"pass", "fail", "skip", "error", "warn"}
    assert found == []


@pytest.mark.parametrize("operation", ["CREATE", "UPDATE", "DELETE"])
def test_every_corpus_policy_on_other_policies_resources(operation, tmp_path):
    policies, resources = corpus.policies_and_resources()
    if not ROUNDS or operation != "CREATE":
        resources = random.Random(operation).sample(resources, 200 if ROUNDS else 25)
    values = {"globalValues": {"request.operation": operation}}
    if operation == "UPDATE":
        policies = [merged(each, {"spec": {"validationFailureAction": "Enforce"}}) for each in policies]
    theirs, found = oracle.differences(tmp_path, policies, resources, values=values, user=generate.USER)
    assert len(theirs) > 10 * len(resources)
    # The one listed difference that shows here: an error on an element of a foreach is not swallowed.
    swallowed = [
        each for each in found if each[1][0] in ("pass", "none") and each[2][1].startswith("validation failure: failed")
    ]
    assert found == swallowed
