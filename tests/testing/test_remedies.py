import pytest

UNLABELLED = "set: {metadata.labels.team: null}, expect: fail"
OTHER_TEAM = "set: {metadata.labels.team: bank}, expect: fail"
WHOLE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "labels": {"team": "shop"}},
    "spec": {"containers": [{"name": "app", "image": "app:1"}]},
}


def run(project, case, value="shop"):
    remedy = [{"set": "pod.metadata.labels.team", "value": value}]
    project.rule(["Pod"], "", rules=[{"name": "r", "assert": "pod.metadata.labels.team == 'shop'", "remedy": remedy}])
    project.write("fixed.json", WHOLE)
    project.cases(case)
    return project.run("team.test.yaml")


@pytest.mark.parametrize(
    "case",
    [
        f"{UNLABELLED}, fixed: {{metadata.labels.team: shop}}",
        f"{UNLABELLED}, fixed: fixed.json",
        f"{UNLABELLED}, fixed: {WHOLE}",
        f"{UNLABELLED}, operation: UPDATE, fixed: fixed.json",
        f"{OTHER_TEAM}, fixed: {{}}",
        f"{OTHER_TEAM}, overwrite: true, fixed: fixed.json",
    ],
)
def test_the_fixed_object(project, case):
    done = run(project, case)
    assert done.exit_code == 0, done.output


def test_another_fixed_object_fails_and_says_what_was_left(project):
    done = run(project, f"{OTHER_TEAM}, fixed: fixed.json")
    assert done.exit_code == 1
    assert 'metadata.labels.team: expected "shop", got "bank"' in done.output
    assert "left team/r: the remedy would override metadata.labels.team" in done.output


@pytest.mark.parametrize("case", [UNLABELLED, OTHER_TEAM])
def test_a_remedy_that_does_not_work_fails_unasked(project, case):
    done = run(project, case, value="search")
    assert done.exit_code == 1
    assert "team/r: the remedy does not make the rule pass" in done.output


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (f"{UNLABELLED}, overwrite: true", 'needs "fixed"'),
        (f"{UNLABELLED}, fixed: {{apiVersion: v1, kind: Pod, metadata: {{name: other}}}}", "not the same object"),
    ],
)
def test_mistakes(project, case, message):
    done = run(project, case)
    assert (done.exit_code, message in done.output) == (2, True)


def test_a_difference_in_a_secret_shows_no_value(project):
    project.rule(["Secret"], "object.metadata.name")
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {word: aHVudGVy}}"
    project.cases(f"object: {secret}, expect: pass, fixed: {{data.word: b3RoZXI=}}")
    output = project.run("team.test.yaml").output
    assert "data.word: expected [redacted], got [redacted]" in output
    assert "aHVudGVy" not in output


def test_a_difference_after_a_missing_item_shows_the_right_value(project):
    containers = "[{name: first, image: 'first:1'}, {name: app, image: 'app:2'}]"
    done = run(project, f"expect: pass, fixed: {{spec.containers: {containers}}}")
    assert '.image: expected "app:2", got "app:1"' in done.output
