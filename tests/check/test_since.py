"""`--since`: a commit's objects are the old ones."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.check.examples import BAD, GOOD
from tests.support.git import commit, git
from tests.support.objects import policy
from tests.support.programs import program

CHART = "{apiVersion: v2, name: web, version: 1.0.0}"
WORSE = BAD.replace("nginx:latest", "nginx:other")
LABELLED = BAD.replace("metadata:\n", "metadata:\n  labels: {a: b}\n")


@pytest.fixture
def runs(tmp_path_factory, monkeypatch):
    """Puts the real kustomize and helm on PATH, and gives a function that counts their runs."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "log").touch()
    for name in ("kustomize", "helm"):
        (folder / name).write_text(f'#!/bin/sh\necho run >> {folder}/log\nexec {program(name)} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return lambda: len((folder / "log").read_text().split())


@pytest.fixture
def since(check):
    return lambda *arguments: check("--since", "HEAD", *arguments)


@pytest.fixture
def overlays(write, runs):
    write("base/kustomization.yaml", "resources: [pod.yaml]")
    write("base/pod.yaml", BAD)
    for name in ("staging", "prod"):
        write(f"{name}/kustomization.yaml", f"{{namespace: {name}, resources: [../base]}}")
    commit()


def denied(done):
    return sorted(each.get("entry") or each["file"] for each in done.results if each["action"] == "Deny")


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        pytest.param(BAD, BAD, 0, id="unchanged"),
        pytest.param(BAD, LABELLED, 0, id="old-violation"),
        pytest.param(GOOD, BAD, 1, id="new-violation"),
        pytest.param(BAD, WORSE, 1, id="another-bad-value"),
        pytest.param(BAD, BAD.replace("name: web", "name: api", 1), 1, id="renamed"),
        pytest.param(BAD + "  hostPID: 7\n", BAD, 1, id="old-was-never-admitted"),
        pytest.param("kind: [", BAD, 1, id="old-does-not-parse"),
        pytest.param(GOOD + "  hostpid: true\n", GOOD + "  hostpid: true\n", 0, id="untouched-flaw"),
        pytest.param(GOOD, GOOD + "  hostpid: true\n", 2, id="new-flaw"),
    ],
)
def test_a_file(write, since, before, after, status):
    write("pod.yaml", before)
    commit()
    write("pod.yaml", after)
    assert since().exit_code == status


@pytest.mark.parametrize(("before", "status"), [("bad", 0), ("good", 1)])
def test_an_event_is_the_same_in_its_other_group(write, since, before, status):
    event = {"kind": "Event", "metadata": {"name": "a"}}
    write("p.yaml", policy("p", ["Event"], "object.message == 'good'"))
    write("event.yaml", {"apiVersion": "v1", **event, "message": before})
    commit()
    write("event.yaml", {"apiVersion": "events.k8s.io/v1", **event, "note": "bad"})
    assert since("-p", "p.yaml", "event.yaml").exit_code == status


def test_a_moved_file_is_old_and_a_copy_is_new(write, since):
    write("a/pod.yaml", BAD)
    commit()
    write("b/pod.yaml", BAD)
    assert denied(since()) == ["b/pod.yaml"]
    shutil.rmtree("a")
    done = since()
    assert done.exit_code == 0 and done.results[0]["existing"]


def test_only_what_changed_is_built_twice(overlays, write, since, runs):
    write("prod/kustomization.yaml", "{namespace: prod, resources: [../base], images: [{name: nginx, newTag: x}]}")
    assert denied(since()) == ["prod"]
    assert runs() == 3


def test_a_new_overlay_is_new_and_a_renamed_one_is_not(overlays, since):
    shutil.copytree("staging", "test")
    os.rename("prod", "production")
    assert denied(since()) == ["test"]


def test_an_object_that_moves_to_another_overlay_is_new(write, since, runs):
    write("staging/kustomization.yaml", "resources: [pod.yaml]")
    write("staging/pod.yaml", BAD)
    write("prod/kustomization.yaml", "resources: []")
    commit()
    write("staging/kustomization.yaml", "resources: []")
    write("prod/kustomization.yaml", "resources: [pod.yaml]")
    os.rename("staging/pod.yaml", "prod/pod.yaml")
    assert denied(since()) == ["prod"]


def test_an_old_side_that_does_not_build_is_named_and_excuses_nothing(overlays, write, since):
    write("prod/kustomization.yaml", "resources: [missing.yaml]")
    commit()
    assert since().exit_code == 0
    write("prod/kustomization.yaml", "{namespace: prod, resources: [../base]}")
    done = since()
    assert denied(done) == ["prod"] and "missing.yaml" in done.stderr


def test_what_cannot_be_rendered_fails_only_once_it_is_touched(write, since, runs):
    remote = "resources: ['https://127.0.0.1:1/team/base.git?ref=v1']\n"
    write("remote/kustomization.yaml", remote)
    write("pod.yaml", GOOD)
    commit()
    done = since()
    assert done.exit_code == 0 and "team/base" in done.stderr
    write("remote/kustomization.yaml", remote + "namespace: other")
    assert since().exit_code == 3


def test_an_unknown_fails_only_once_it_is_touched(write, since):
    write("pod.yaml", BAD.replace("nginx:latest", "${IMAGE}"))
    commit()
    assert since().exit_code == 0
    write("pod.yaml", BAD.replace("nginx:latest", "${OTHER}"))
    assert since().exit_code == 3


@pytest.mark.parametrize("changed", ["values", "set"])
def test_each_commit_has_its_own_values(write, since, runs, changed):
    def give(image):
        write("prod.yaml", {"image": image})
        given = ["prod.yaml"] if changed == "values" else [f"image={image}"]
        write(".admit.yaml", {"apiVersion": "admit.dev/v1", "kind": "Settings", changed: given})

    write("chart/Chart.yaml", CHART)
    write("chart/templates/pod.yaml", BAD.replace("nginx:latest", "{{ .Values.image }}"))
    give("nginx:1")
    commit()
    assert since().exit_code == 0
    give("nginx:2")
    assert since().exit_code == 1


def test_flux_clusters_are_kept_apart(write, since, runs):
    def deploy(cluster, name="apps"):
        spec = {"path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
        head = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
        write(f"clusters/{cluster}/apps.yaml", json.dumps({**head, "metadata": {"name": name}, "spec": spec}))

    write("apps/pod.yaml", BAD)
    for cluster in ("staging", "prod"):
        write(f"clusters/{cluster}/flux-system/kustomization.yaml", "resources: [gotk-sync.yaml]")
        write(
            f"clusters/{cluster}/flux-system/gotk-sync.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
        )
    deploy("staging")
    commit()
    deploy("staging", "renamed")
    assert since().exit_code == 0
    os.remove("clusters/staging/apps.yaml")
    deploy("prod")
    assert since().exit_code == 1


@pytest.mark.parametrize(("folder", "path"), [("prod", "."), ("..", "{name}"), ("/", "{whole}")])
def test_from_any_folder_and_with_nothing_written(overlays, write, since, tmp_path, monkeypatch, folder, path):
    write("base/pod.yaml", LABELLED)
    before = {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}
    monkeypatch.chdir(folder)
    done = since(path.format(name=tmp_path.name, whole=tmp_path))
    assert done.exit_code == 0 and done.results
    assert {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")} == before


def test_a_submodule_and_a_file_that_archives_leave_out(write, since, tmp_path, monkeypatch):
    write("vendor/pod.yaml", BAD)
    monkeypatch.chdir("vendor")
    commit()
    monkeypatch.chdir(tmp_path)
    write(".gitmodules", '[submodule "vendor"]\npath = vendor\nurl = ./vendor\n')
    write(".gitattributes", "*.yaml export-ignore")
    write("pod.yaml", BAD.replace("name: web", "name: api", 1))
    commit()
    assert since().exit_code == 0
    write("vendor/pod.yaml", WORSE)
    assert denied(since()) == ["vendor/pod.yaml"]


@pytest.mark.parametrize("ref", ["nope", "--output=x", "", "HEAD:pod.yaml", "HEAD..HEAD", "^HEAD"])
def test_a_ref_that_is_no_commit(write, check, ref):
    write("pod.yaml", GOOD)
    commit()
    done = check(f"--since={ref}", ".")
    assert done.exit_code == 2 and "has no commit" in done.stderr
    assert not Path("x").exists()


def test_outside_git_and_in_a_shallow_clone(write, check, tmp_path):
    write("pod.yaml", GOOD)
    assert "git repository" in check("--since", "HEAD", ".").stderr
    commit()
    commit()
    git("clone", "--depth=1", tmp_path.as_uri(), "clone")
    assert "fetch-depth: 0" in check("--since", "HEAD~", "clone").stderr
    assert check("--since", "HEAD", "clone").exit_code == 0


APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec: {source: {repoURL: "https://example.com/a.git", path: app}, destination: {%s}}
"""
FLUX = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: web, namespace: flux-system}
spec: {path: app, sourceRef: {kind: GitRepository, name: flux-system}, %s}
"""


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        pytest.param(APPLICATION % "name: dev", APPLICATION % "name: prod", 1, id="name"),
        pytest.param(APPLICATION % "server: a.example", APPLICATION % "server: b.example", 1, id="server"),
        pytest.param(APPLICATION % "name: dev", APPLICATION.replace("web", "api") % "name: prod", 1, id="renamed-too"),
        pytest.param(APPLICATION % "name: dev", APPLICATION.replace("web", "api") % "name: dev", 0, id="only-renamed"),
        pytest.param(
            APPLICATION % "name: in-cluster", APPLICATION % "server: 'https://kubernetes.default.svc'", 0, id="same"
        ),
        pytest.param("", APPLICATION % "name: dev", 0, id="taken-over"),
        pytest.param(FLUX % "prune: true", FLUX % "kubeConfig: {secretRef: {name: prod}}", 1, id="flux"),
    ],
)
def test_objects_that_are_sent_to_another_cluster_are_new(write, since, runs, before, after, status):
    write("app/pod.yaml", BAD)
    write("deployer.yaml", before)
    commit()
    write("deployer.yaml", after)
    assert since().exit_code == status


@pytest.mark.parametrize("output", ["json", "sarif", "junit", "github"])
def test_what_is_let_through_is_in_every_format(write, check, runs, output):
    write("remote/kustomization.yaml", "resources: [https://example.com/a.yaml]")
    write("flawed.yaml", GOOD + "  hostpid: true\n")
    commit()
    done = check("--since", "HEAD", output=output)
    assert done.exit_code == 0
    assert "example.com/a.yaml" in done.stdout and "hostpid" in done.stdout
