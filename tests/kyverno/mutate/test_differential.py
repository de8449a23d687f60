"""Mutate rules against `kyverno apply`: results and patched objects. KYVERNO_ROUNDS=n runs n larger seeds."""

import os
import random
import re

import pytest

from tests.kyverno import corpus, oracle
from tests.kyverno.build import policy
from tests.kyverno.mutate import generate
from tests.support import shared
from webhook.base.changes import difference
from webhook.documents import find_files, read_file
from webhook.kyverno.variables.scalars import merged

ROUNDS = int(os.environ.get("KYVERNO_ROUNDS", "0"))
FAMILIES = [generate.strategic_merges, generate.json_patches, generate.loops, generate.sequences]


pytestmark = pytest.mark.slow


def differences(folder, pairs):
    """Runs each policy on its own objects, in a namespace of its own."""
    policies, resources, specs = [], [], {}
    for number, (document, objects) in enumerate(pairs):
        namespace = f"n{number}"
        policies.append(merged(document, {"kind": "Policy", "metadata": {"name": namespace, "namespace": namespace}}))
        specs[namespace] = document["spec"]
        for index, each in enumerate(objects):
            resources.append(merged(each, {"metadata": {"name": f"{namespace}-{index}", "namespace": namespace}}))
    theirs = oracle.mutated_by_kyverno(folder, policies, resources)
    ours = oracle.mutated_by_admit(policies, resources)
    assert {"pass", "skip"} <= {result for results, _ in theirs.values() for result in results.values()}
    found = []
    for resource in resources:
        (wanted, expected), (results, patched) = (side[resource["metadata"]["name"]] for side in (theirs, ours))
        changes = difference(expected or resource, patched)
        if results != wanted or changes:
            found.append((specs[resource["metadata"]["namespace"]], resource, wanted, results, changes))
    return found


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_generated_rules(family, seed, tmp_path):
    rng = random.Random(seed)
    drawn = [family(rng) for _ in range(100 if ROUNDS else 25)]
    pairs = [(policy(*rules, applyRules=rng.choice(["All", "All", "One"])), [resource]) for rules, resource in drawn]
    assert differences(tmp_path, pairs) == []


def test_corners(tmp_path):
    assert differences(tmp_path, [(policy(*rules), [resource]) for rules, resource in generate.corners()]) == []


def test_upstream_policies_on_other_policies_resources(tmp_path):
    files = find_files([shared("conformance", "kyverno-mutate")], hidden=True)
    values = (each.value for file in files for each in read_file(file) if type(each.value) is dict)
    policies = [each for each in values if each.get("apiVersion") == "kyverno.io/v1"]
    # A namespaced Policy may have none of these.
    policies = [each for each in policies if not re.search("'(apiCall|namespaces|Namespace)'", repr(each))]
    workloads = [
        each for each in corpus.policies_and_resources()[1] if each["kind"] in ("Pod", "Deployment", "CronJob")
    ]
    rng = random.Random(0)
    assert differences(tmp_path, [(each, rng.sample(workloads, 10 if ROUNDS else 2)) for each in policies]) == []
