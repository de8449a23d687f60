import os
import subprocess
from pathlib import Path

import pytest

from tests.manifests.repository.argo.following import CHART, URL, Followed, application, argo, line_at, write
from tests.support.git import git
from tests.support.programs import program
from webhook.documents import read_file
from webhook.manifests.repository.model import ChartBuild, FilesBuild, KustomizeBuild, RemoteChart


@pytest.fixture
def remote():
    git("init")
    git("remote", "add", "origin", "git@git.example:team/fleet.git")


@pytest.mark.parametrize(
    ("files", "blocks", "expected"),
    [
        (["Chart.yaml"], {}, ChartBuild),
        (["Chart.yaml", "kustomization.yml"], {}, KustomizeBuild),
        (["Chart.yaml", "kustomization.yml"], {"helm": {"releaseName": "x"}}, ChartBuild),
        (["Kustomization"], {"directory": {"recurse": True}}, FilesBuild),
        (["Kustomization"], {"directory": {"recurse": False, "jsonnet": {}}, "helm": {}}, KustomizeBuild),
        (["pod.yaml"], {}, FilesBuild),
    ],
)
def test_what_renders_a_source(files, blocks, expected):
    write({f"web/{name}": "" for name in files})
    followed = Followed(application(path="web", **blocks))
    assert type(followed.build) is expected
    assert (followed.names, followed.entries[0].namespace) == (["web"], "shop")


@pytest.mark.parametrize(
    ("directory", "taken"),
    [
        ({}, "a.yaml b.json"),
        ({"recurse": True}, "a.yaml b.json sub/c.yml sub/deep/d.yaml"),
        ({"recurse": True, "include": "*.yaml"}, "a.yaml sub/deep/d.yaml"),
        ({"recurse": True, "include": "{*.json,sub/*}", "exclude": "*/deep/*"}, "b.json sub/c.yml"),
        ({"include": "[!a].*"}, "b.json"),
    ],
)
def test_directory(directory, taken):
    names = ["a.yaml", "b.json", "sub/c.yml", "sub/deep/d.yaml"]
    write({f"web/{name}": "" for name in [*names, "README.md"]} | {"web/v.yaml": "# +argocd:skip-file-rendering"})
    [entry] = Followed(application(path="web", directory=directory)).entries
    assert entry.build.files == [f"web/{name}" for name in taken.split()]
    assert sorted([*entry.build.files, *entry.leaves_out]) == [f"web/{name}" for name in [*names, "v.yaml"]]


def test_jsonnet_is_named_and_the_rest_is_built():
    write({"web/a.yaml": "", "web/b.jsonnet": "{}"})
    followed = Followed(application(path="web"))
    assert followed.entries[0].build.files == ["web/a.yaml"]
    assert followed.error.startswith("NotRenderedError") and followed.errors[0].path == "web/b.jsonnet"


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [({"plugin": {}}, "by a plugin"), ({"helm": {"valueFiles": ["https://u:hunter2@x.example/v.yaml"]}}, "x.example")],
)
def test_a_folder_with_unseen_settings_is_not_judged_as_it_stands(blocks, reason):
    write({"web/Chart.yaml": CHART})
    [entry] = Followed(application(path="web", **blocks)).entries
    assert (entry.buildable, entry.build.chart) == (False, "web")
    text = str(entry.unseen[0])
    assert reason in text and "hunter2" not in text


def test_values_weakest_first():
    write({"web/Chart.yaml": CHART, "web/ca.pem": "", "web/shop.yaml": {"a": 1}, "all.yaml": {"a": 2}})
    write({"envs/2.yaml": {"a": 4}, "envs/1.yaml": {"a": 3}, "envs/deep/3.yaml": {"a": 0}})
    helm = {
        "valueFiles": ["$ARGOCD_APP_NAMESPACE.yaml", "/all.yaml", "../envs/*.yaml", "absent.yaml"],
        "ignoreMissingValueFiles": True,
        "values": "a: 0",
        "valuesObject": {"a": 5},
        "parameters": [
            {"name": "s", "value": "1,2", "forceString": True},
            {"name": "n", "value": "${ARGOCD_APP_NAME}$$HOME$HOME"},
            {"name": "l", "value": "{1,2}"},
        ],
        "fileParameters": [{"name": "ca", "path": "ca.pem"}],
        "skipCrds": True,
    }
    build = Followed(application(path="web", helm=helm)).build
    assert [each.value for each in build.values[:5]] == [{"a": number} for number in range(1, 6)]
    assert [(each.option, each.value) for each in build.values[5:]] == [
        ("--set", "n=web$HOME"),
        ("--set", "l={1,2}"),
        ("--set-string", r"s=1\,2"),
        ("--set-file", "ca=web/ca.pem"),
    ]
    assert line_at(build.values[4].written.at("a")) == "app.yaml: a: 5"
    assert (build.release, build.namespace, build.with_crds, build.with_tests) == ("web", "shop", False, False)


def test_sources_with_a_ref(remote):
    write({"values/web.yaml": {"a": 1}, "extra/a.yaml": ""})
    chart = {"repoURL": "registry.example/charts", "chart": "web", "targetRevision": "1.x"}
    sources = [
        chart | {"helm": {"valueFiles": ["prod.yaml", "$own/values/web.yaml"]}},
        {"repoURL": URL, "ref": "own"},
        {"repoURL": URL, "path": "extra"},
    ]
    followed = Followed(argo("Application", source={"repoURL": URL, "path": "ignored"}, sources=sources))
    first, last = followed.entries
    assert followed.names == ["web, source 1", "web, source 3"]
    assert first.build.chart == RemoteChart("oci://registry.example/charts", "web", "1.x")
    assert [each.value for each in first.build.values] == ["prod.yaml", {"a": 1}]
    assert first.build.values[0].option == "--values"
    assert (first.overridden_by, last.overridden_by) == ([last], [])


def test_optional_values_in_another_repository_are_not_taken_for_missing(remote):
    chart = {"repoURL": "https://charts.example", "chart": "web"}
    helm = {"valueFiles": ["$other/web.yaml"], "ignoreMissingValueFiles": True}
    sources = [chart | {"helm": helm}, {"repoURL": "https://git.example/other", "ref": "other"}]
    assert Followed(argo("Application", sources=sources)).error.startswith("NotRenderedError")


def test_override_files():
    write(
        {"web/Chart.yaml": CHART, "web/.argocd-source.yaml": {"path": "x", "helm": {"valuesObject": {"i": {"b": 2}}}}}
    )
    write({"web/.argocd-source-web.yaml": {"helm": {"releaseName": "own"}}, "web/.argocd-source-x.yaml": "- no"})
    [entry] = Followed(
        application(path="web", helm={"releaseName": "x", "valuesObject": {"i": {"a": 1, "b": 1}}})
    ).entries
    assert (entry.build.release, entry.reads) == ("own", ["web/.argocd-source.yaml", "web/.argocd-source-web.yaml"])
    assert [(each.value, each.written.document.file) for each in entry.build.values] == [
        ({"i": {"b": 2}}, "web/.argocd-source.yaml"),
        ({"i": {"a": 1}}, "app.yaml"),
    ]


@pytest.mark.parametrize(
    "image",
    ["web:2", "web=r.example:5000/new", "web=new:2", "web@sha256:ab", "web=new:2@sha256:ab", "web=*:3", "web=new:*"],
)
def test_an_image_is_what_kustomize_edit_writes(image):
    write({"web/kustomization.yaml": {"images": [{"name": "web", "newName": "old", "newTag": "1"}]}})
    [edit] = Followed(application(path="web", kustomize={"images": [image]})).build.edits
    subprocess.run([program("kustomize"), "edit", "set", "image", image], cwd="web", check=True)
    assert [edit.value] == read_file("web/kustomization.yaml")[0].value["images"]
    assert image in line_at(edit.written)


def test_kustomize_edits():
    write({"web/kustomization.yaml": "", "part/kustomization.yaml": ""})
    settings = {
        "namePrefix": "a-",
        "commonLabels": {"app": "$ARGOCD_APP_NAME"},
        "labelWithoutSelector": True,
        "commonAnnotations": {"cost": "$5"},
        "replicas": [{"name": "web", "count": "3"}],
        "components": ["../part", "../absent"],
        "ignoreMissingComponents": True,
    }
    assert [(edit.field, edit.value) for edit in Followed(application(path="web", kustomize=settings)).build.edits] == [
        ("namePrefix", "a-"),
        ("labels", {"pairs": {"app": "web"}, "includeTemplates": False}),
        ("commonAnnotations", {"cost": "$5"}),
        ("replicas", {"name": "web", "count": 3}),
        ("components", "../part"),
    ]


@pytest.mark.parametrize(
    ("source", "kind", "text"),
    [
        ({"repoURL": "https://u:hunter2@git.example/other"}, "NotRenderedError", "https://git.example/other web is"),
        ({"path": "gone", "targetRevision": "v1"}, "NotRenderedError", "checkout of v1"),
        ({"path": "gone"}, "InputError", '"gone" is not in the repository'),
        ({"path": ".."}, "InputError", "is not in the repository"),
        ({"path": "web/Chart.yaml"}, "InputError", "is not a folder"),
        ({"path": 3}, "InputError", '"path" must be a string'),
        ({"helm": []}, "InputError", "must be a map"),
        ({"helm": {"valueFiles": "a.yaml"}}, "InputError", '"valueFiles" must be a list'),
        ({"helm": {"valueFiles": ["a.yaml"]}}, "InputError", "ignoreMissingValueFiles"),
        ({"helm": {"valueFiles": ["$values/a.yaml"]}}, "InputError", 'no source has "ref: values"'),
        ({"helm": {"values": "a: [1"}}, "InputError", "of this text"),
        ({"helm": {"values": "- 1"}}, "InputError", "must be a map"),
        ({"helm": {"skipCrds": True}, "kustomize": {"namePrefix": "a"}}, "InputError", "both helm and kustomize"),
        ({"kustomize": {"images": ["web"]}}, "InputError", "changes nothing"),
        ({"directory": {"include": "{a"}}, "InputError", "glob is not valid"),
    ],
)
def test_what_cannot_be_followed(remote, source, kind, text):
    write({"web/Chart.yaml": CHART})
    error = Followed(application(**{"path": "web"} | source)).error
    assert error.startswith(f"{kind}: app.yaml:") and text in error and "hunter2" not in error


@pytest.mark.parametrize("source", [{}, {"helm": {"valueFiles": ["link.yaml"]}}])
def test_a_link_out_of_the_repository_is_not_read(source, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "values.yaml"
    outside.write_text("a: 1")
    Path("web").mkdir()
    os.symlink(outside, "web/link.yaml")
    assert "link.yaml" in Followed(application(path="web", **source)).error


def test_an_error_in_a_values_file_quotes_no_password():
    write({"web/Chart.yaml": CHART, "web/prod.yaml": "password: hunter2: a"})
    error = Followed(application(path="web", helm={"valueFiles": ["prod.yaml"]})).error
    assert "web/prod.yaml:1:" in error and "hunter2" not in error


@pytest.mark.parametrize(
    ("folder", "file", "is_own"),
    [("fleet", "web/pod.yaml", True), ("copy", "web/pod.yaml", False), ("copy", "kustomization.yaml", True)],
)
def test_with_no_remote_a_root_is_not_that_of_every_repository(folder, file, is_own, monkeypatch):
    write({f"{folder}/{file}": ""})
    monkeypatch.chdir(folder)
    followed = Followed(application(path="."))
    assert followed.names == (["web"] if is_own else [])
    assert is_own or followed.error.startswith("NotRenderedError")


@pytest.mark.parametrize("count", ["two", "9" * 5000], ids=["word", "huge"])
def test_a_bad_count_of_replicas(count):
    write({"web/kustomization.yaml": ""})
    followed = Followed(application(path="web", kustomize={"replicas": [{"name": "web", "count": count}]}))
    assert '"count" must be a whole number' in followed.error
