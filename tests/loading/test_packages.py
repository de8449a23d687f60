"""Policies that are kept in a kustomization or a chart."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.objects import pod
from tests.support.programs import program
from webhook.base.errors import InputError
from webhook.cli import main
from webhook.loading.load import files_behind, load

POLICY = """\
apiVersion: admit.dev/v1
kind: Policy
metadata:
  name: team
spec:
  action: Warn
  match: {kinds: [Pod]}
  rules:
    - name: label
      assert: object.metadata.labels.team
"""
PATCH = "apiVersion: admit.dev/v1\nkind: Policy\nmetadata: {name: team}\nspec: {action: Deny}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("kustomize", "helm"):
        monkeypatch.setenv("PATH", os.path.dirname(program(name)), prepend=os.pathsep)
    write("p/base/kustomization.yaml", "resources: [team.yaml]")
    write("p/base/team.yaml", POLICY)
    write("p/prod/kustomization.yaml", "{resources: [../base], patches: [{path: deny.yaml}]}")
    write("p/prod/deny.yaml", PATCH)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def actions(*names):
    return {rule.policy.name: rule.action for rule in load(names).policies.rules}


def admit(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("names", [["p"], ["p/prod"], ["p/prod/kustomization.yaml", "p/prod/deny.yaml"]])
def test_patches_are_applied(names):
    assert actions(*names) == {"team": "Deny"}
    assert {os.path.realpath("p/base/team.yaml")} < set(map(os.path.realpath, files_behind(names)))


def test_a_policy_that_nothing_includes_is_loaded_and_named():
    write("p/prod/extra.yaml", POLICY.replace("name: team", "name: extra"))
    write("p/prod/unused-patch.yaml", PATCH)
    assert actions("p") == {"team": "Deny", "extra": "Warn"}
    assert sorted(each.file for each in load(["p"]).warnings) == ["p/prod/extra.yaml", "p/prod/unused-patch.yaml"]


def test_a_policy_that_a_patch_deletes_stays_out():
    write("p/prod/deny.yaml", PATCH.replace("spec: {action: Deny}", "$patch: delete"))
    with pytest.raises(InputError, match="no policies in p"):
        load(["p"])


def test_a_policy_that_is_packed_into_a_config_map_is_loaded():
    write("p/base/kustomization.yaml", "configMapGenerator: [{name: policies, files: [team.yaml]}]")
    assert actions("p/base") == {"team": "Warn"}


def test_without_kustomize_nothing_loads_unpatched(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"(?s)kustomize.*not on PATH.*pass the output"):
        load(["p"])
    write("p/base/tests/kustomization.yaml", "{namePrefix: a-, resources: [pod.yaml]}")
    write("p/base/tests/pod.yaml", json.dumps(pod()))
    assert actions("p/base") == {"team": "Warn"}


def test_a_cycle_is_an_error():
    write("p/base/kustomization.yaml", "resources: [team.yaml, ../prod]")
    with pytest.raises(InputError, match=r"kustomization\.yaml"):
        load(["p"])


def test_lint_takes_every_overlay_and_points_at_the_source():
    write("p/staging/kustomization.yaml", "resources: [../base]")
    write("p/base/team.yaml", POLICY.replace("labels", "lables"))
    problems = json.loads(admit("lint", "-o", "json", "p").stdout)["problems"]
    assert [(each["check"], each["file"], each["line"]) for each in problems] == [
        ("unknown-field", "p/base/team.yaml", 10)
    ]
    with pytest.raises(InputError, match="name one of them"):
        load(["p"])


def test_a_chart():
    write("chart/Chart.yaml", "{apiVersion: v2, name: policies, version: 1.0.0}")
    write("chart/values.yaml", "action: Deny")
    template = "{{- if .Values.action }}\n" + POLICY.replace("Warn", "{{ .Values.action }}") + "{{- end }}\n"
    write("chart/templates/team.yaml", template.replace("labels", "lables"))
    assert actions("chart") == {"team": "Deny"}
    assert admit("lint", "chart").stdout.startswith("chart/templates/team.yaml:11:")


def test_a_test_runs_on_the_patched_policy():
    cases = [{"name": "no label", "object": pod(), "expect": "fail"}]
    test = {"apiVersion": "admit.dev/v1", "kind": "Test", "metadata": {"name": "t"}}
    write("p/team.test.yaml", json.dumps({**test, "spec": {"policies": ["prod"], "cases": cases}}))
    done = admit("test", "p")
    assert done.exit_code == 0, done.output


def test_lint_and_audit_also_name_a_policy_that_nothing_includes():
    write("p/prod/extra.yaml", POLICY.replace("name: team", "name: extra"))
    write("pod.json", json.dumps(pod()))
    problems = json.loads(admit("lint", "-o", "json", "p").stdout)["problems"]
    assert [(each["check"], each["file"]) for each in problems] == [("not-included", "p/prod/extra.yaml")]
    assert "does not include this file" in admit("audit", "-p", "p", "--from", "pod.json").stderr


def test_a_packaged_chart_through_each_command():
    write("chart/Chart.yaml", "{apiVersion: v2, name: policies, version: 1.0.0}")
    write("chart/templates/team.yaml", POLICY.replace("Warn", '{{ "Deny" }}'))
    write("pod.json", json.dumps(pod()))
    subprocess.run(["helm", "package", "chart"], check=True, capture_output=True)
    assert admit("lint", "policies-1.0.0.tgz").exit_code == 0
    assert admit("check", "-p", "policies-1.0.0.tgz", "pod.json").exit_code == 1
    assert admit("audit", "-p", "policies-1.0.0.tgz", "--from", "pod.json").exit_code == 1
