"""Finding tests, coverage, the report formats and watch mode."""

import json
import re
import signal
from xml.etree import ElementTree

import pytest

from tests.support import ADMIT, ROOT, Process, eventually
from tests.support.objects import definition, policy

FULL = (
    "expect: pass",
    "set: {metadata.labels.team: bank}, expect: fail",
    "set: {spec.containers.0.image: app}, expect: fail",
)
KYVERNO_POLICY = """\
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: owned}
spec:
  rules:
    - name: team
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {metadata: {labels: {team: "?*"}}}}
"""


def test_no_test_is_an_error(project):
    done = project.run()
    assert done.exit_code == 2 and "no tests found in ." in done.stderr


@pytest.mark.parametrize("path", [".", "team.yaml", "team.test.yaml"])
def test_ways_to_name_a_test(project, path):
    project.cases(*FULL)
    assert project.run(path, path).stdout.endswith("Coverage: 100% of 2 rules.\n3 cases: 3 passed.\n")


def test_a_bundled_name(project):
    done = project.run("builtin:core", "--min-coverage", "100")
    assert done.exit_code == 0 and "require-image-digest" in done.stdout


def test_a_test_in_its_policys_file(project):
    test = project.cases(*FULL)
    project.write("team.yaml", (project.folder / "team.yaml").read_text("utf-8") + "---\n" + test.read_text("utf-8"))
    test.unlink()
    assert project.run(".", "--min-coverage", "100").exit_code == 0


def test_other_files_are_passed_over(project):
    project.cases(*FULL)
    project.write("values.test.yaml", "replicas: 1\ncases: [upper, lower]\n")
    project.write("chart/templates/policy.yaml", "apiVersion: admit.dev/v1\nkind: Policy\n{{- if .Values.a }}\n")
    project.write("broken.yaml", "{")
    assert project.run().exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("admit.dev/v1", "admit.io/v1", 'did you mean "admit.dev/v1"?'),
        ("kind: Test", "kind: Tests", 'did you mean "Test"?'),
        ("  cases:", "  case:", 'did you mean "cases"?'),
        ("  cases:", "  cases: [", "team.test.yaml:"),
        ("case 1", "case 0", 'another case is named "case 0"'),
        ("  cases:", "  policies: [tem.yaml]\n  cases:", 'did you mean "team.yaml"?'),
    ],
)
def test_a_slip_does_not_make_a_test_vanish(project, old, new, message):
    text = project.cases(*FULL).read_text("utf-8")
    project.write("good.yaml", text.replace("  cases:", "  policies: [team.yaml]\n  cases:"))
    project.write("team.test.yaml", text.replace(old, new))
    done = project.run()
    assert done.exit_code == 2 and message in done.output, done.output
    assert "ok   suite  3 cases  good.yaml" in done.stdout


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "  \n")]
)
def test_files_as_people_save_them(project, encoding, newline):
    project.cases(*FULL, "set: {metadata.labels.team: café}, expect: {tagged: skip}")
    clean = project.run(".", "-o", "json")
    for file in project.folder.iterdir():
        file.write_bytes(file.read_text("utf-8").replace("\n", newline).encode(encoding))
    assert (clean.exit_code, project.run(".", "-o", "json").stdout) == (0, clean.stdout)


def test_utf16_without_its_mark_is_reported(project):
    file = project.cases(*FULL)
    file.write_bytes(file.read_text("utf-8").encode("utf-16-le"))
    done = project.run()
    assert done.exit_code == 2 and "team.test.yaml" in done.stderr


@pytest.mark.parametrize(("minimum", "status"), [("75", 0), ("76", 1)])
def test_coverage_threshold(project, minimum, status):
    project.cases(*FULL[:2])
    done = project.run(".", "--min-coverage", minimum)
    assert done.exit_code == status
    assert "Coverage: 75% of 2 rules" in done.stdout and "no case makes team/tagged fail" in done.stdout


def test_a_failed_case_covers_nothing(project):
    project.cases("expect: fail")
    assert "Coverage: 0% of 2 rules" in project.run().stdout


def test_a_policy_with_no_test_counts(project):
    project.cases(*FULL)
    project.write("more/other.yaml", (project.folder / "team.yaml").read_text("utf-8"))
    done = project.run(".", "--min-coverage", "100")
    assert done.exit_code == 1 and "Coverage: 50% of 4 rules" in done.stdout


def test_a_ban_need_not_pass(project):
    project.rule(["Pod"], "`false`")
    project.cases("expect: fail")
    assert project.run(".", "--min-coverage", "100").exit_code == 0


def test_a_threshold_with_nothing_to_measure_is_an_error(project):
    project.cases("expect: fail", spec="policies: [builtin:core]")
    assert project.run("team.test.yaml").exit_code == 0
    assert project.run("team.test.yaml", "--min-coverage", "1").exit_code == 2


def test_policies_are_linted_first(project):
    project.rule(["Pod"], "object.spec.hostNetwrk != `true`")
    project.cases("expect: pass")
    done = project.run()
    assert done.exit_code == 2 and done.stderr.count('did you mean "hostNetwork"?') == 1
    assert project.run(".", "--no-lint").exit_code == 0


def test_json(project):
    project.cases("expect: pass", "expect: fail", "expect: {nothing: fail}")
    report = json.loads(project.run(".", "-o", "json").stdout)
    assert report["summary"] == {"passed": 1, "failed": 2}
    assert report["cases"][1] == {
        "test": "suite",
        "name": "case 1",
        "file": "team.test.yaml",
        "line": 13,
        "passed": False,
        "failures": ["expected fail, got pass"],
    }
    assert report["coverage"]["percent"] == 50
    assert [rule["missing"] for rule in report["coverage"]["rules"]] == [["fail"], ["fail"]]


def test_junit(project):
    project.cases("expect: pass", "expect: fail", "expect: {nothing: fail}")
    root = ElementTree.fromstring(project.run(".", "-o", "junit", "--min-coverage", "100").stdout)
    outcomes = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert outcomes == {"case 0": [], "case 1": ["failure"], "case 2": ["error"], "coverage": ["failure"]}


def test_text_from_a_test_cannot_act_on_the_terminal(project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    project.cases('set: {metadata.labels.team: "\\e[2J"}, expect: pass')
    output = project.run().stdout
    assert "\x1b[31m" in output and "\x1b[2J" not in output and "\\x1b[2J" in output


@pytest.mark.parametrize("kind", ["Test", "test"])
@pytest.mark.parametrize(("result", "status"), [("fail", 0), ("pass", 1)])
def test_a_kyverno_test_in_a_hidden_folder(project, kind, result, status):
    project.write("owned/policy.yaml", KYVERNO_POLICY)
    project.write("owned/.kyverno-test/pod.yaml", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}})
    head = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": kind, "metadata": {"name": "owned"}}
    results = [{"policy": "owned", "rule": "team", "kind": "Pod", "resources": ["web"], "result": result}]
    test = {**head, "policies": ["../policy.yaml"], "resources": ["pod.yaml"], "results": results}
    project.write("owned/.kyverno-test/kyverno-test.yaml", test)
    done = project.run("owned")
    assert done.exit_code == status and "1 case" in done.stdout, done.output


def test_a_kyverno_policy_in_a_test_of_ours(project):
    project.write("team.yaml", KYVERNO_POLICY)
    project.cases("expect: pass", "set: {metadata.labels: null}, expect: {owned/team: fail}")
    done = project.run()
    assert done.exit_code == 0, done.output


@pytest.mark.slow
def test_watch_runs_again_for_each_change_and_outlives_mistakes(project, tmp_path_factory):
    project.cases("expect: pass")
    policy = project.folder / "team.yaml"
    text = policy.read_text("utf-8")
    log = tmp_path_factory.mktemp("watch") / "output"
    watcher = Process([*ADMIT, "test", "--watch", "team.test.yaml"], log, cwd=project.folder)

    def after(change, expected):
        seen = len(watcher.output())
        change()
        eventually(lambda: expected in (new := watcher.output()[seen:]) and new.endswith("Ctrl-C stops.\n"))

    try:
        eventually(lambda: "Watching" in watcher.output())
        after(lambda: policy.write_text(text.replace("[shop, ", "["), "utf-8"), "1 failed")
        after(policy.unlink, "the test has no policy")
        after(lambda: policy.write_text(text, "utf-8"), "1 case: 1 passed.")
        watcher.popen.send_signal(signal.SIGINT)
        assert watcher.popen.wait(60) == 0
    finally:
        watcher.kill()
    assert "Traceback" not in watcher.output()


def test_the_manuals_example(project):
    page = (ROOT / "docs/testing.md").read_text("utf-8")
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.DOTALL):
        project.write(name, text)
    assert f"$ admit test .\n{project.run().stdout}```" in page


@pytest.mark.parametrize(
    ("crd", "args", "status", "said"),
    [
        ("elsewhere/crd.yaml", (), 0, ""),
        ("elsewhere/crd.yaml", ("--crd", "elsewhere"), 2, 'did you mean "colour"?'),
        ("policies/crd.yaml", (), 2, 'did you mean "colour"?'),
        ("elsewhere/crd.yaml", ("--crd", "team.yaml"), 2, "no CustomResourceDefinition in team.yaml"),
    ],
    ids=["absent", "named", "beside", "not one"],
)
def test_custom_kinds_are_linted_by_their_definition(project, crd, args, status, said):
    mouse = definition("zoo.example", "Mouse", "mice")
    spec = {"type": "object", "properties": {"colour": {"type": "string"}}}
    mouse["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": {"spec": spec}}
    project.write(crd, mouse)
    project.write("policies/mice.yaml", policy("mice", ["Mouse.zoo.example"], "object.spec.color != 'pink'"))
    obj = {"apiVersion": "zoo.example/v1", "kind": "Mouse", "metadata": {"name": "m"}, "spec": {"colour": "grey"}}
    head = {"apiVersion": "admit.dev/v1", "kind": "Test", "metadata": {"name": "mice"}}
    project.write(
        "policies/mice.test.yaml", head | {"spec": {"cases": [{"name": "a", "object": obj, "expect": "pass"}]}}
    )
    done = project.run("policies", *args)
    assert done.exit_code == status
    assert said in done.stderr
