"""Admit against `kyverno apply`.

KYVERNO_ROUNDS=n runs n seeds of each family, ten times as large, and the whole cross.
"""

import os
import random

import pytest

from tests.kyverno import generate, oracle

ROUNDS = int(os.environ.get("KYVERNO_ROUNDS", "0"))
FAMILIES = [generate.leaves, generate.anchors, generate.conditions, generate.expressions, generate.selection]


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
