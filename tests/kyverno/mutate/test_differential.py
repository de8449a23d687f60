"""Mutate rules against `kyverno apply`: results and patched objects. KYVERNO_ROUNDS=n runs n larger seeds."""

import os
import random

import pytest

from tests.kyverno import oracle
from tests.kyverno.build import policy
from tests.kyverno.mutate import generate
from webhook.base.changes import difference

ROUNDS = int(os.environ.get("KYVERNO_ROUNDS", "0"))
FAMILIES = [generate.strategic_merges, generate.json_patches, generate.loops, generate.sequences]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(ROUNDS or 1))
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_generated_rules_give_kyvernos_results_and_objects(family, seed, tmp_path):
    rng, policies, resources = random.Random(seed), [], []
    for number in range(100 if ROUNDS else 30):
        rules, resource = family(rng)
        name = f"n{number}"
        resource["metadata"] |= {"name": name, "namespace": name}
        resources.append(resource)
        policies.append(policy(*rules, name=name, namespace=name, applyRules=rng.choice(["All", "All", "One"])))
    theirs, ours = (
        oracle.mutated_by_kyverno(tmp_path, policies, resources),
        oracle.mutated_by_admit(policies, resources),
    )
    assert {"pass", "skip"} <= {result for results, _ in theirs.values() for result in results.values()}
    found = []
    for each, resource in zip(policies, resources, strict=True):
        (wanted, expected), (results, patched) = (side[resource["metadata"]["name"]] for side in (theirs, ours))
        changes = difference(expected or resource, patched)
        if results != wanted or changes:
            found.append((each["spec"]["rules"], resource, wanted, results, changes))
    assert found == []
