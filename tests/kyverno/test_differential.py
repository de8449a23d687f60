"""Admit against `kyverno apply`.

KYVERNO_ROUNDS=n runs n seeds of each family, ten times as large, and the whole cross.
"""

import os
import random
import re

import pytest

from tests.kyverno import corpus, generate, oracle
from tests.kyverno.build import mutate_rule, policy
from webhook.kyverno.validate.pattern_syntax import RANGE
from webhook.kyverno.variables.scalars import as_quantity, merged

ROUNDS = int(os.environ.get("KYVERNO_ROUNDS", "0"))
FAMILIES = [
    generate.pod_security,
    generate.leaves,
    generate.anchors,
    generate.expressions,
    generate.selection,
]


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_generated_policies_get_kyvernos_results(family, seed, tmp_path):
    theirs, found = oracle.differences(tmp_path, **family(random.Random(seed), 1000 if ROUNDS else 100))
    assert len({result for result, _ in theirs.values()}) > 1
    assert found == []


def _is_listed_as_stricter(condition, spec):
    """Whether docs/kyverno.md says of such operands that a `deny` may hold where Kyverno's does not."""
    name, written = condition["operator"], (condition["key"], condition["value"])
    fields = [re.fullmatch(r"{{ request\.object\.spec\.(.) }}", str(side)) for side in written]
    key, value = (spec[field[1]] if field else side for field, side in zip(fields, written, strict=True))
    compares_texts = name.removeprefix("Not").startswith("Equal") and type(key) is type(value) is str
    if compares_texts and as_quantity(key) is not None and as_quantity(value) is None:
        return True
    if name == "AnyNotIn" and type(key) is list and type(value) is str and RANGE(value):
        return True
    if all(fields):
        return False
    if fields[1] and name.endswith("In") and type(value) is str and re.match(r"[-\d[]|true", value):
        return True
    return "Not" in name and bool(re.search(r"[*?]", str(key if fields[0] else value)))


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
def test_generated_conditions_get_kyvernos_results_or_are_stricter_as_listed(seed, tmp_path):
    made = generate.conditions(random.Random(seed), 1000 if ROUNDS else 100)
    theirs, found = oracle.differences(tmp_path, **made)
    assert {result for result, _ in theirs.values()} >= {"pass", "fail"}
    assert len(found) < len(theirs) / 40
    for (name, *_, resource), (their, _), (our, _) in found:
        (condition,) = made["policies"][int(name[1:])]["spec"]["rules"][0]["validate"]["deny"]["conditions"]["all"]
        spec = made["resources"][int(resource[1:])]["spec"]
        assert (their, our, _is_listed_as_stricter(condition, spec)) == ("pass", "fail", True), (condition, spec)


@pytest.mark.parametrize("seed", range(ROUNDS or 1))
def test_the_same_conditions_get_kyvernos_results_in_mutate_rules(seed, tmp_path):
    made = generate.conditions(random.Random(seed), 1000 if ROUNDS else 100)
    blocks = [each["spec"]["rules"][0]["validate"]["deny"]["conditions"] for each in made["policies"]]
    # Kyverno prints a number this large in one way in a mutate rule, and in another in a validate rule.
    blocks = [block for block in blocks if 1000000 not in block["all"][0].values()]
    rules = [
        mutate_rule({"patchStrategicMerge": {"status": {f"r{n}": "held"}}}, ["Thing"], f"r{n}", preconditions=block)
        for n, block in enumerate(blocks)
    ]
    arguments = [policy(*rules)], made["resources"]
    theirs, ours = oracle.mutated_by_kyverno(tmp_path, *arguments), oracle.mutated_by_admit(*arguments)
    assert {result for results, _ in theirs.values() for result in results.values()} == {"pass", "skip"}
    assert [
        (block, each["spec"], pair)
        for each in made["resources"]
        for n, block in enumerate(blocks)
        if len(set(pair := [side[each["metadata"]["name"]][0][f"r{n}"] for side in (theirs, ours)])) > 1
    ] == []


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
