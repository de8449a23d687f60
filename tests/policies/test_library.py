"""What holds for every bundled policy, for `admit policies`, and for the examples."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support import ROOT, run_admit
from webhook.documents import read_documents, read_file
from webhook.policy.bundled import bundled_files

SETS = ["builtin:best-practices", "builtin:core", "builtin:platform", "builtin:pod-security", "builtin:supply-chain"]
FILES = [Path(file) for name in SETS for file in bundled_files(name)]
BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    "metadata": {"name": "all", "namespace": "shop"},
    "spec": {"maxUnavailable": 1, "selector": {}},
}


@pytest.fixture(scope="module")
def entries():
    return json.loads(run_admit("policies", "-o", "json").stdout)["policies"]


@pytest.mark.parametrize("folder", ["policies", "examples"])
@pytest.mark.slow
def test_tests_pass_with_full_coverage_and_no_lint(folder):
    done = run_admit("test", ROOT / folder, "--min-coverage", "100")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_policy_is_complete(file):
    [document] = read_file(str(file))
    spec = document.value["spec"]
    assert document.value["metadata"]["name"] == file.stem
    assert spec["description"].endswith(".")
    assert spec["severity"] and spec["category"]
    assert all(rule["message"] and rule["fix"] for rule in spec["rules"])
    assert file.with_suffix(".test.yaml").is_file()


def test_every_policy_is_listed_once_and_its_params_are_explained(entries):
    assert sorted(entry["name"] for entry in entries) == sorted({file.stem for file in FILES})
    assert [param["name"] for entry in entries for param in entry["params"] if not param["description"]] == []


def test_a_params_name_means_one_thing(entries):
    """Extending a set gives a param to every member that has one of that name."""
    meanings = {}
    for param in (param for entry in entries for param in entry["params"]):
        assert meanings.setdefault(param["name"], param) == param


def test_catalogue_is_current():
    generated = run_admit("policies", "-o", "markdown").stdout
    assert (ROOT / "docs/catalogue.md").read_text() == generated, "run: admit policies -o markdown > docs/catalogue.md"


@pytest.mark.parametrize(
    "name", ["no-latest-tag", "best-practices/no-latest-tag", "builtin:best-practices/no-latest-tag"]
)
def test_showing_a_policy_prints_one_that_loads(name):
    [shown] = read_documents(run_admit("policies", name).stdout.encode(), "shown")
    assert shown.value == read_file(str(ROOT / "policies/best-practices/no-latest-tag.yaml"))[0].value


def test_listing_a_set_takes_in_what_it_includes():
    listed = run_admit("policies", "restricted").stdout
    assert "no-host-ports" in listed and "no-root-user" in listed and "no-latest-tag" not in listed


def test_a_misspelt_name_gets_a_suggestion():
    done = run_admit("policies", "no-latest-tags")
    assert done.returncode == 2
    assert 'did you mean "builtin:best-practices/no-latest-tag"?' in done.stderr


def test_one_deployment_can_satisfy_the_whole_library(tmp_path):
    options = [part for name in SETS if name != "builtin:supply-chain" for part in ("-p", name)]  # That needs signers.
    (cluster := tmp_path / "cluster.json").write_text(json.dumps(BUDGET))
    example = ROOT / "examples/compliant.yaml"
    done = run_admit("check", *options, "--cluster", cluster, "--cluster", example, example)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 allowed" in done.stdout


README_COMMANDS = re.findall(r"^admit (.*?) +# exits with (\d)$", (ROOT / "examples/README.md").read_text(), re.M)


@pytest.mark.parametrize(("command", "status"), README_COMMANDS)
@pytest.mark.slow
def test_commands_of_the_examples(command, status):
    done = run_admit(*shlex.split(command), cwd=ROOT / "examples")
    assert (done.returncode, done.stderr) == (int(status), ""), done.stdout


def test_each_example_has_a_command():
    folders = [path.name for path in (ROOT / "examples").iterdir() if path.is_dir()]
    assert [name for name in folders if not any(name in command for command, _ in README_COMMANDS)] == []
