from unittest.mock import Mock

import pytest

from tests.manifests.repository.flux.conftest import Objects
from tests.support.flux import CIPHERTEXT, SOPS, config_map, generator, kustomization, secret, source
from tests.support.git import git
from webhook.base.errors import InputError
from webhook.manifests.repository.flux import sources
from webhook.manifests.repository.flux.kustomization import follow_kustomization
from webhook.manifests.repository.model import NotRenderedError

APP = ["app/kustomization.yaml"]
MADE = {"kind": "ExternalArtifact", "name": "made"}
FLEET = source("GitRepository", "flux-system", url="ssh://git@example.com/team/fleet.git")


def test_a_folder_with_no_kustomization_lists_yaml_and_whole_folders(follow):
    names = ["a.yaml", "b.json", "deep/er/c.yml", "own/kustomization.yaml", "own/in/Kustomization", ".sops.yaml"]
    entry = follow(kustomization(), files=[f"app/{name}" for name in names])
    assert entry.build.resources == ["app/a.yaml", "app/deep/er/c.yml", "app/own"]
    assert sorted(entry.leaves_out) == ["app/.sops.yaml", "app/b.json"]


def test_the_last_ignore_rule_wins(follow):
    files = dict.fromkeys(["app/a.yaml", "app/b.yaml", "app/c.yaml", "app/x/d.yaml", "app/x/e.yaml"], "")
    files[".sourceignore"] = "/*\r\n!/app/\r\nb.yaml\r\nx/\r\n".encode("utf-16")
    files["app/x/.sourceignore"] = "\\\n!/d.yaml"
    entry = follow(kustomization(), source("GitRepository", "flux-system", ignore="/app/a.*\n!b.yaml"), files=files)
    assert entry.build.resources == ["app/b.yaml", "app/c.yaml", "app/x/d.yaml"]
    assert ".sourceignore" in entry.reads


@pytest.mark.parametrize(
    ("kind", "url", "path", "others", "followed"),
    [
        pytest.param("GitRepository", "https://example.com/team/fleet", "app", [FLEET], True, id="bootstrap-address"),
        pytest.param("GitRepository", "https://u:hunter2@example.com/other", "app", [FLEET], False, id="another"),
        pytest.param("GitRepository", "https://example.com/x", "app", [], True, id="unsure-and-path-exists"),
        pytest.param("GitRepository", "https://example.com/x", "deploy", [], False, id="unsure-and-no-such-path"),
        pytest.param("GitRepository", "https://example.com/x", "./", [], False, id="unsure-and-root"),
        pytest.param("OCIRepository", "oci://example.com/x", "app", [], True, id="oci-and-path-exists"),
        pytest.param("Bucket", "", "deploy", [], False, id="bucket-and-no-such-path"),
    ],
)
def test_whether_a_source_is_this_repository(follow, kind, url, path, others, followed):
    deployer = kustomization(path=path, sourceRef={"kind": kind, "name": "it"})
    found = follow(deployer, source(kind, "it", url=url), *others, files=APP)
    assert found.build.folder == "app" if followed else type(found) is NotRenderedError
    assert "hunter2" not in str(found)


def test_an_included_repository_is_not_taken_for_a_missing_folder(follow):
    own = source("GitRepository", "flux-system", url=FLEET["spec"]["url"], include=[{"repository": {"name": "lib"}}])
    objects = (own, source("GitRepository", "lib", url="https://example.com/lib"))
    assert type(follow(kustomization(path="lib/base"), *objects, files=APP)) is NotRenderedError
    assert follow(kustomization(), *objects).build.folder == "app"


@pytest.mark.parametrize(
    ("copies", "path", "folder", "resources"),
    [
        ([("@repo/apps/**", "@artifact/")], "./web", "apps/web", None),
        ([("@repo/apps/web/", "@artifact/in/")], "in/web", "apps/web", None),
        ([("@repo/apps/db/*.yml", "@artifact/")], "./", "apps/db", ["apps/db/b.yml"]),
        ([{"from": "@repo/apps/db/**", "to": "@artifact/", "exclude": ["*.yml"]}], "", "apps/db", ["apps/db/a.yaml"]),
        (
            [("@repo/apps/web/**", "@artifact/w/"), ("@repo/apps/db/a.yaml", "@artifact/z.yaml")],
            ".",
            "apps",
            ["apps/web", "apps/db/a.yaml"],
        ),
    ],
)
def test_a_path_in_an_artifact_is_mapped_back(follow, copies, path, folder, resources):
    files = ["apps/web/kustomization.yaml", "apps/db/a.yaml", "apps/db/b.yml"]
    build = follow(kustomization(path=path, sourceRef=MADE), generator(*copies), files=files).build
    assert (build.folder, build.resources) == (folder, resources)


def test_an_artifact_that_overwrites_a_file_is_not_rendered(follow):
    copies = generator(("@repo/app/**", "@artifact/"), ("@repo/prod.yaml", "@artifact/env.yaml"))
    found = follow(kustomization(path="./", sourceRef=MADE), copies, files=[*APP, "app/env.yaml", "prod.yaml"])
    assert type(found) is NotRenderedError and "rearranges" in str(found)


def test_an_artifact_that_moves_a_base_is_not_built(follow):
    copies = generator(("@repo/app/**", "@artifact/app/"), ("@repo/next/**", "@artifact/base/"))
    files = {APP[0]: "resources: [../base]", "base/kustomization.yaml": "", "next/kustomization.yaml": ""}
    entry = follow(kustomization(sourceRef=MADE), copies, files=files)
    assert not entry.buildable and "rearranges" in entry.unseen[0].message


@pytest.mark.parametrize("spec", [{"components": ["${PART}"]}, {"patches": [{"patch": "${PATCH}"}]}])
def test_an_unknown_override_stops_the_build_but_covers_the_folder(follow, spec):
    entry = follow(kustomization(**spec), files=APP)
    assert (entry.build.folder, entry.buildable, len(entry.unseen)) == ("app", False, 1)


def test_overrides_become_edits(follow):
    own = "images: [{name: a, newName: b, digest: 'sha256:0'}]"
    deployer = kustomization(
        targetNamespace="shop",
        nameSuffix="-x",
        images=[{"name": "a", "newTag": "2"}],
        patches=[{"patch": "[]"}],
        components=["../part", "../absent"],
        ignoreMissingComponents=True,
    )
    edits = follow(deployer, files={APP[0]: own, "part/kustomization.yaml": ""}).build.edits
    assert [(each.field, each.value, each.written.path[1:]) for each in edits] == [
        ("namespace", "shop", ("targetNamespace",)),
        ("nameSuffix", "-x", ("nameSuffix",)),
        ("patches", {"patch": "[]"}, ("patches", 0)),
        ("images", {"name": "a", "newName": "b", "newTag": "2"}, ("images", 0)),
        ("components", "../part", ("components", 0)),
    ]


SOURCES = {
    "one": config_map("one", {"A": "1\n", "B": "1"}),
    "two": config_map("two", {"B": "2"}),
    "sops": secret("sops", stringData={"B": CIPHERTEXT}, sops=SOPS),
    "plain": secret("plain", data={"A": "dHJ1ZQ==", "B": "aHVudGVyMg=="}),
}


@pytest.mark.parametrize(
    ("names", "inline", "expected"),
    [
        pytest.param("one two", {}, "1 2 c", id="later-wins"),
        pytest.param("one two", {"B": "3"}, "1 3 c", id="inline-wins"),
        pytest.param("one sops", {}, "1 ${B} c", id="encrypted"),
        pytest.param("plain", {}, "true ${B} c", id="secret-stays-out"),
        pytest.param("absent two", {}, "${A} 2 ${C}", id="only-in-the-cluster"),
        pytest.param("one absent", {"B": "3"}, "${A} 3 ${C}", id="may-override"),
        pytest.param("one absent?", {}, "1 1 ${C}", id="optional"),
    ],
)
def test_variables(follow, names, inline, expected):
    references = [
        {"kind": SOURCES.get(name, {"kind": "Secret"})["kind"], "name": name.rstrip("?"), "optional": "?" in name}
        for name in names.split()
    ]
    deployer = kustomization(postBuild={"substitute": inline, "substituteFrom": references})
    assert follow(deployer, *SOURCES.values(), files=APP).substitute("${A:=a} ${B:=b} ${C:=c}") == expected


def test_substitution_needs_a_variable_and_can_be_turned_off(follow):
    assert follow(kustomization(postBuild={}), files=APP).substitute is None
    substitute = follow(kustomization(postBuild={"substituteStrategy": "Always"})).substitute
    text = "metadata:\n  name: ${A:=a}\n  labels:\n    kustomize.toolkit.fluxcd.io/substitute: "
    assert "name: a" in substitute(f"{text}enabled\n")
    assert "name: ${A:=a}" in substitute(f"{text}disabled\n")


@pytest.mark.parametrize(
    ("spec", "error", "words"),
    [
        ({"path": "./nowhere"}, InputError, 'no folder "./nowhere"'),
        ({"path": "../../nowhere"}, InputError, "no folder"),
        ({"path": APP[0]}, InputError, "is a file"),
        ({"path": ["a"]}, InputError, '"path" must be a string'),
        ({"sourceRef": None}, InputError, '"sourceRef" is missing'),
        ({"sourceRef": {"kind": "Git", "name": "a"}}, InputError, 'of kind "Git"'),
        ({"images": [{"name": []}]}, InputError, 'needs a "name"'),
        ({"path": "./${ENV}"}, NotRenderedError, "the path of Kustomization flux-system/web"),
        ({"patches": "${PATCHES}"}, NotRenderedError, "a setting of"),
        ({"sourceRef": "${SOURCE}"}, NotRenderedError, "a setting of"),
        ({"sourceRef": MADE}, NotRenderedError, "no ArtifactGenerator"),
    ],
)
def test_malformed_or_unknown_settings(follow, spec, error, words):
    found = follow(kustomization(**spec), files=APP)
    assert type(found) is error
    assert words in found.problems[0].message
    assert found.problems[0].file == "objects.yaml" and found.problems[0].line


def test_a_folder_with_a_tools_name_is_deployed_from_git(follow):
    git("init")
    build = follow(kustomization(), files=["app/a.yaml", "app/venv/b.yaml", "app/.cache/c.yaml"]).build
    assert build.resources == ["app/.cache/c.yaml", "app/a.yaml", "app/venv/b.yaml"]


def test_a_generator_is_read_once_for_all_its_deployers(follow, monkeypatch):
    deployers = [kustomization(name, path="./", sourceRef=MADE) for name in "abc"]
    follow(*deployers, generator(("@repo/app/**", "@artifact/")), files=APP)
    read, deployed = Mock(wraps=sources.read_spec), Objects("objects.yaml")
    monkeypatch.setattr(sources, "read_spec", read)
    assert [follow_kustomization(each, deployed)[0].build.folder for each in deployed.all[:3]] == ["app"] * 3
    assert read.call_count == 1
