"""A case's `mutated`."""

import pytest

from tests.support.mutation import labelled, mutating

UNLABELLED = "set: {metadata.labels.team: null}"
RULE = {
    "name": "r",
    "assert": "pod.metadata.labels.team == 'shop'",
    "remedy": [{"set": "pod.metadata.labels.team", "value": "shop"}],
}


@pytest.mark.parametrize(
    ("mutate", "case", "failure"),
    [
        (True, "expect: pass, mutated: {metadata.labels.team: shop}", ""),
        (True, "expect: fail", ""),
        (False, "expect: fail, mutated: {}", ""),
        (True, "expect: pass, mutated: {metadata.labels.team: bank}", 'expected "bank", got "shop"'),
    ],
)
def test_a_case_says_what_admission_makes_of_its_object(project, mutate, case, failure):
    project.rule(["Pod"], "", rules=[RULE], mutate=mutate)
    project.cases(f"{UNLABELLED}, {case}")
    done = project.run("team.test.yaml")
    assert (done.exit_code, failure in done.output) == (bool(failure), True), done.output


def test_a_kyverno_mutator_passes_if_it_changes_the_object(project):
    project.write("team.yaml", mutating("team", ["Pod"], labelled(team="shop")))
    project.cases(f"{UNLABELLED}, expect: pass, mutated: {{metadata.labels.team: shop}}", "expect: skip")
    done = project.run("team.test.yaml")
    assert done.exit_code == 0, done.output
