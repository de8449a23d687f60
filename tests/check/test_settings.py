"""The settings file, and the options that it stands for."""

import json
import os

import pytest

from tests.check.examples import BAD, DIGEST, GOOD, policy
from tests.support.git import commit
from tests.support.programs import program

HEAD = "apiVersion: admit.dev/v1\nkind: Settings\n"


@pytest.fixture
def repository(write):
    write(".admit.yaml", HEAD + "paths: [k8s]\npolicies: [policies]\nexclude: [k8s/vendor]\nnamespace: shop\n")
    write("policies/mine.yaml", policy("`false`"))
    for name in ("k8s/pod.yaml", "k8s/vendor/pod.yaml", "k8s/k8s/vendor/pod.yaml", "docs/pod.yaml"):
        write(name, BAD)


@pytest.mark.parametrize("folder", [".", "k8s", "docs"])
def test_a_bare_check_is_the_same_from_every_folder(repository, check, monkeypatch, tmp_path, folder):
    monkeypatch.chdir(folder)
    done = check()
    found = {(os.path.relpath(each["file"], tmp_path), each["resource"]["namespace"]) for each in done.results}
    assert found == {("k8s/pod.yaml", "shop"), ("k8s/k8s/vendor/pod.yaml", "shop")}
    assert done.verdicts == {"mine": "fail"}


def test_the_command_line_wins(repository, check):
    done = check("-p", "builtin:core", "-n", "default", "docs")
    assert [(each["policy"], each["resource"]["namespace"]) for each in done.results] == [(DIGEST, "default")]
    assert [each["file"] for each in check("--exclude", "k8s/k8s").results] == ["k8s/pod.yaml"]
    assert len(check("--exclude", "!k8s/vendor").results) == 3
    assert check("--no-settings", "k8s/vendor").verdicts == {DIGEST: "fail"}


def test_settings_are_those_of_the_repository_that_is_named(repository, check, monkeypatch, tmp_path):
    monkeypatch.chdir("/")
    assert check(tmp_path / "docs").verdicts == {"mine": "fail"}


def test_settings_with_the_short_suffix_are_not_passed_over(write, check):
    write(".admit.yml", HEAD + "policies: [mine.yaml]\n")
    done = check(write("pod.yaml", GOOD))
    assert done.exit_code == 2 and ".admit.yml: error: the settings are read only from .admit.yaml" in done.stderr
    assert check("--no-settings", "pod.yaml").exit_code == 0


def test_repositories_with_different_settings_are_not_mixed(write, check):
    write("a/.admit.yaml", HEAD)
    write("b/.admit.yaml", HEAD)
    done = check(write("a/pod.yaml", GOOD), write("b/pod.yaml", GOOD))
    assert done.exit_code == 2 and "different settings" in done.stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "fetch: true", ".admit.yaml:3:1: error: a settings file cannot switch fetching"),
        (HEAD + "excludes: [a]", 'did you mean "exclude"?'),
        (HEAD + "exclude: vendor", ".admit.yaml:3:10"),
        (HEAD + "kubeVersion: 1.30", ".admit.yaml:3:14"),
        (HEAD + "set: [a]", ".admit.yaml:3:7"),
        (HEAD + "paths: [nope]", 'there is no "nope"'),
        (HEAD + "values: [../values.yaml]", "a place in the repository"),
        (HEAD + 'cluster: ["a\\0"]', "a place in the repository"),
        (HEAD + "user: a\nuser: b", ".admit.yaml:4:1"),
        ("paths: [.]", '"kind" is missing'),
        ("paths: [.]", 'help: write "apiVersion: admit.dev/v1"'),
        ("- a", ".admit.yaml:1"),
        ("", "found 0"),
    ],
)
def test_mistakes(write, check, text, said):
    write(".admit.yaml", text)
    done = check(write("pod.yaml", GOOD))
    assert done.exit_code == 2 and said in done.stderr


def test_the_file_is_neither_a_manifest_nor_a_policy(write, check):
    write(".admit.yaml", ("\ufeff" + HEAD.replace("\n", "\r\n")).encode("utf-16-le"))
    write("pod.yaml", GOOD)
    assert check(output="text").stdout.startswith("1 object")
    assert "no policies in .admit.yaml" in check("-p", ".admit.yaml").stderr


def test_without_settings_a_path_is_needed(write, check):
    write("pod.yaml", GOOD)
    done = check()
    assert done.exit_code == 2 and "admit check ." in done.stderr


def test_ignored_files_are_left_out_unless_named(write, check):
    write(".gitignore", "out/")
    write("pod.yaml", GOOD)
    write("out/pod.yaml", BAD)
    commit()
    assert (check(".").exit_code, check("out").exit_code) == (0, 1)


@pytest.mark.parametrize(
    ("changed", "status"),
    [("README.md", 0), ("docs/pod.yaml", 0), ("k8s/pod.yaml", 1), ("policies/mine.yaml", 1), (".admit.yaml", 1)],
)
def test_a_changed_policy_or_setting_reaches_everything(repository, write, check, changed, status):
    write("README.md", "")
    assert check("--changed", changed).exit_code == status


def test_options_reach_helm(write, check, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(program("helm")), prepend=os.pathsep)
    write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
    image = '{{ .Values.name }}:{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "a.io/v1" }}'
    write("chart/templates/pod.yaml", BAD.replace("nginx:latest", image))
    write(".admit.yaml", HEAD + "set: [name=a]\nkubeVersion: '1.29'\napiVersions: [a.io/v1]")
    assert json.loads(check().results[0]["found"]) == "a:29-true"
    done = check("--set", "name=b", "--kube-version", "v1.30.2", "--api-versions", "b.io/v1,c.io/v1")
    assert json.loads(done.results[0]["found"]) == "b:30-false"
