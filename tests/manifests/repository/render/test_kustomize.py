"""Kustomizations give what kustomize gives, and their mistakes name the repository's files."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.builds import WRITTEN, chart, config_map, objects, printed_by, rendered, write
from tests.support.programs import program, shared
from webhook.base.errors import InputError
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import Edit, KustomizeBuild
from webhook.manifests.repository.render import programs, sources_of, workspace

K = "kustomization.yaml"
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "p"},
    "spec": {"containers": [{"name": "c", "image": "a"}]},
}
SET_DATA = [{"op": "add", "path": "/data/patched", "value": "yes"}]


def built_in(kind, **fields):
    return {"apiVersion": "builtin", "kind": kind, "metadata": {"name": kind.lower()}, **fields}


PATCHER = built_in("PatchTransformer", path="patch.yaml", target={"kind": "ConfigMap"})
LOCAL = {"name": "local", "annotations": {"config.kubernetes.io/local-config": "true"}}
BASE = {"app/map.yaml": config_map("m", a="1"), "app/patch.yaml": SET_DATA}
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  a: "
CASES = {
    "generators": {
        f"app/{K}": {
            "configMapGenerator": [{"name": "g", "files": ["sub/a.txt", "key=b.bin", K], "envs": ["e.env"]}],
            "secretGenerator": [{"name": "s", "literals": ["a=\u00e9\U0001f600\u2028"], "env": "e.env"}],
        },
        "app/sub/a.txt": "a\r\n",
        "app/b.bin": b"\xff\x00",
        "app/e.env": b"\xef\xbb\xbfA=1\r\n",
    },
    "keys-in-any-case": {
        f"app/{K}": {"Resources": ["map.yaml"], "PATCHES": [{"Path": "patch.yaml", "target": {"name": "m"}}]}
    },
    "transformer-file": {f"app/{K}": {"resources": ["map.yaml"], "transformers": ["t.yaml"]}, "app/t.yaml": PATCHER},
    "transformer-inline": {
        f"app/{K}": {
            "resources": ["map.yaml"],
            "transformers": [json.dumps(built_in("ValueAddTransformer", targets=[{"fieldPath": "data/folder"}]))],
        }
    },
    "transformer-folder": {
        f"app/{K}": {"resources": ["map.yaml"], "transformers": ["../t"]},
        f"t/{K}": {"resources": ["t.yaml"]},
        "t/t.yaml": PATCHER | {"metadata": LOCAL},
    },
    "own-origins": {
        f"app/{K}": {
            "resources": ["map.yaml", "../base"],
            "namePrefix": "x-",
            "buildMetadata": ["originAnnotations", "transformerAnnotations"],
        },
        f"base/{K}": {"resources": ["pod.yaml"], "configMapGenerator": [{"name": "g"}]},
        "base/pod.yaml": POD,
    },
    "text-like-an-origin": {
        f"app/{K}": {"resources": ["odd.yaml"], "commonAnnotations": {"a": "one\n\ntwo\n", "z": "admit-copy-0"}},
        "app/odd.yaml": config_map("m", a="metadata:\n  annotations:\nconfig.kubernetes.io/origin: |\n  path: x\n"),
    },
    "layouts": {
        f"app/{K}": {"resources": ["a.yaml"], "configMapGenerator": [{"name": "g", "Options": {"immutable": True}}]},
        "app/a.yaml": f"# a\n---\n{HEAD % 'a'}|+\n    x\n\n--- # b\n\n---\n{HEAD % 'b'}|\n    no line break",
    },
    "linked-base": {
        f"app/{K}": {"resources": ["link"]},
        "app/link": Path("../deep/base"),
        f"deep/base/{K}": {"resources": ["../other"]},
        f"deep/other/{K}": {"resources": ["pod.yaml"]},
        "deep/other/pod.yaml": POD,
    },
}


@pytest.mark.parametrize("case", CASES)
def test_equals_a_direct_build(case):
    write(BASE | CASES[case])
    assert objects("app") == printed_by("kustomize", "build", "app") != []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flux2-kustomize-helm-example", "microservices-demo", "kubeflow-manifests"])
def test_shared_repositories_equal_a_direct_build(name):
    root = shared("conformance", "repositories", name)
    folders = sorted(str(file.parent) for file in root.rglob(K))
    reads = {folder: sources_of(KustomizeBuild(folder=folder), Repository(str(root))) for folder in folders}
    tops = [each for each in folders if not any(each in found for other, found in reads.items() if other != each)]
    compared = 0
    for folder in tops[:: int(os.environ.get("ADMIT_BUILD_STEP", 1 + len(tops) // 8))]:
        try:
            ours = objects(folder, str(root))
        except InputError as error:
            if "was not fetched" not in str(error):
                assert subprocess.run(["kustomize", "build", folder], capture_output=True).returncode, error
            continue
        assert ours == printed_by("kustomize", "build", folder), folder
        compared += 1
    assert compared


INLINE = {"valuesInline": {"a": 2, "b": {"c": 2}, "gone": None}}


@pytest.mark.parametrize(
    "fields",
    [
        {"releaseName": "r", "namespace": "own", "includeCRDs": True, "skipTests": True},
        {"valuesFile": "v.yaml", "additionalValuesFiles": ["w.yaml"], **INLINE},
        {"valuesFile": "v.yaml", "valuesMerge": "replace", "valuesInline": {"a": 2}},
        {"valuesMerge": "merge", "valuesInline": {"a": 2, "b": 2}},
    ],
)
@pytest.mark.slow
def test_helm_charts_equal_enable_helm(fields):
    hook = config_map("test") | {"metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}
    write(chart("base/charts/c", {"values.yaml": "a: 1\ngone: 1\n", "crds/x.yaml": POD, "templates/t.yaml": hook}))
    write(
        {f"base/{K}": {"helmCharts": [{"name": "c", **fields}]}, "base/v.yaml": "b: {d: 3}\n", "base/w.yaml": "a: 4\n"}
    )
    write({f"app/{K}": {"resources": ["../base"], "namespace": "shop", "namePrefix": "x-"}})
    assert objects("app") == printed_by("kustomize", "build", "--enable-helm", "app")


@pytest.mark.parametrize(
    "kustomization",
    [
        {"helmGlobals": {"chartHome": "charts/"}, "helmCharts": [{"name": "c", "nameTemplate": "plain"}]},
        {"helmChartInflationGenerator": [{"chartName": "c", "releaseName": "r", "valuesLocal": {"a": 2}}]},
        {"generators": [json.dumps(built_in("HelmChartInflationGenerator", name="c", releaseName="r"))]},
    ],
)
def test_other_ways_to_name_a_chart(kustomization):
    write(chart("charts/c") | {K: kustomization})
    assert objects(".") == printed_by("kustomize", "build", "--enable-helm", ".")


@pytest.mark.parametrize(
    ("text", "fields", "origins"),
    [
        pytest.param(HEAD % "m" + "b\n", {"secretGenerator": [{"name": "s"}]}, [False], id="block"),
        pytest.param(json.dumps(config_map("m")), {}, [True], id="json"),
        pytest.param(HEAD % "m" + "b\n...\n", {}, [True], id="ended"),
        pytest.param(f"apiVersion: v1\nkind: List\nitems: [{json.dumps(config_map('m'))}]\n", {}, [True], id="list"),
        pytest.param(
            HEAD % "m" + "b\n", {"configMapGenerator": [{"name": "m", "behavior": "merge"}]}, [False, True], id="merged"
        ),
    ],
)
def test_origins_are_asked_for_only_where_a_mark_will_not_do(text, fields, origins, monkeypatch):
    asked = []

    def run(command, environment):
        asked.append("originAnnotations" in Path(command[-1], K).read_text())
        return programs.run(command, environment)

    monkeypatch.setattr(workspace, "run", run)
    write({"app/m.yaml": text, f"app/{K}": {"resources": ["m.yaml"], **fields}})
    documents = rendered("app")
    assert [each.value for each in documents] == printed_by("kustomize", "build", "app")
    assert documents[0].file == "app/m.yaml" and asked == origins


def test_objects_are_named_after_their_files():
    write(BASE | chart("app/charts/c") | {"base/pod.yaml": POD})
    write({f"app/{K}": {"resources": ["map.yaml", "../base"], "helmCharts": [{"name": "c"}]}})
    write({"base/kustomization.yml": {"resources": ["pod.yaml"], "configMapGenerator": [{"name": "g"}]}})
    files = {"app/map.yaml", "base/pod.yaml", "base/kustomization.yml", "app/charts/c/templates/show.yaml"}
    assert {each.file for each in rendered("app")} == files


def test_files_outside_the_folder_but_in_the_repository():
    write(
        BASE
        | {
            f"other/{K}": {
                "resources": ["../app/map.yaml"],
                "patches": [{"path": "../app/patch.yaml", "target": {"name": "m"}}],
            }
        }
    )
    assert objects("other") == [config_map("m", a="1", patched="yes")]


def test_edits_change_the_kustomization_itself():
    own = {"resources": ["pod.yaml"], "images": [{"name": "a", "newName": "b"}], "commonAnnotations": {"x": "1"}}
    write({f"app/{K}": own, "app/pod.yaml": POD})
    patch = {
        "target": {"kind": "Pod"},
        "patch": '[{"op": "replace", "path": "/spec/containers/0/image", "value": "a:9"}]',
    }
    edits = {
        "images": {"name": "a", "newTag": "2"},
        "patches": patch,
        "namespace": "n",
        "commonAnnotations": {"y": "2"},
    }
    [pod] = objects(KustomizeBuild(folder="app", edits=[Edit(*each, WRITTEN) for each in edits.items()]))
    assert pod["metadata"] == {"name": "p", "namespace": "n", "annotations": {"x": "1", "y": "2"}}
    assert pod["spec"]["containers"][0]["image"] == "a:2"


def test_a_folder_without_a_kustomization():
    write(BASE)
    assert objects(KustomizeBuild(folder="app", resources=["app/map.yaml"])) == [config_map("m", a="1")]
    assert objects(KustomizeBuild(folder="app", resources=[])) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(encoding):
    write(
        BASE | {f"app/{K}": {"resources": ["map.yaml"], "patches": [{"path": "patch.yaml", "target": {"name": "m"}}]}}
    )
    for file in Path("app").iterdir():
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert objects("app") == [config_map("m", a="1", patched="yes")]


def test_kubectl_stands_in_for_kustomize(tmp_path, monkeypatch):
    write(BASE | chart("app/charts/c") | {f"app/{K}": {"resources": ["map.yaml"], "helmCharts": [{"name": "c"}]}})
    expected = objects("app")
    write({name: Path(program(name)) for name in ("kubectl", "helm")}, tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert objects("app") == expected
    (tmp_path / "bin" / "kubectl").unlink()
    with pytest.raises(InputError, match="kustomize or kubectl is needed"):
        objects("app")


@pytest.mark.parametrize(
    ("kustomization", "expected"),
    [
        (
            "resources:\n- mapp.yaml\n",
            f'app/{K}:2:3: error: app/mapp.yaml does not exist\n      = help: did you mean "app/map.yaml"',
        ),
        ("resources: [.]\n", "app includes itself"),
        ("resources: [..]\n", "holds a kustomization that includes it"),
        ("resources: [../empty]\n", "empty has no kustomization file"),
        ("resources: [map.yaml]\nResources: []\n", "resources is given twice"),
        ("resources: [bad.yaml]\n", "app/bad.yaml: error: kustomize build failed"),
        ("resources: [../typo]\n", f"typo/{K}: error: kustomize build failed: couldn't make target for path 'typo'"),
        ("resources: [map.yaml, map.yaml]\n", "app/map.yaml"),
        ("resources: map.yaml\n", "kustomize build failed"),
        ("resources: [null, 1, {}]\n", "kustomize build failed"),
        ('resources: ["a\\0"]\n', "lies outside"),
        ("patches: [{path: ../empty}]\n", "is a folder"),
        ("helmCharts: [1]\n", "a chart must be a map"),
        ("helmCharts: [{name: [c]}]\n", "name"),
        ("transformers: [patch.yaml]\n", "not the configuration"),
        ("- a\n", "must be a map"),
        ("# resources: [map.yaml]\n", f"app/{K}: error: kustomize build failed: kustomization.yaml is empty"),
    ],
)
def test_mistakes(kustomization, expected, tmp_path):
    write(BASE | {f"app/{K}": kustomization, "app/bad.yaml": "a: [\n", "empty/x": "", f"typo/{K}": "resource: [a]"})
    with pytest.raises(InputError) as raised:
        objects("app")
    assert expected in str(raised.value)
    assert "admit-" not in str(raised.value) and str(tmp_path) not in str(raised.value)
    assert f"app/{K}" in sources_of(KustomizeBuild(folder="app"), Repository("."))


def test_a_graph_that_doubles_at_each_level_is_refused():
    write({f"k{n}/{K}": {"resources": [f"../k{n + 1}"] * 2} for n in range(40)} | {f"k40/{K}": {"resources": []}})
    with pytest.raises(InputError, match="more than 10,000 times"):
        objects("k0")


def test_sources_go_past_mistakes_and_remote_parts(server):
    own = {"resources": ["gone.yaml", f"{server.url}/x.yaml", "../broken", "../../outside"], "transformers": ["../t"]}
    write({f"app/{K}": own | {"helmCharts": [{"name": "c", "valuesFile": "v.yaml"}]}, f"broken/{K}": "a: ["})
    write({f"t/{K}": {"resources": ["t.yaml"]}, "t/t.yaml": PATCHER})
    charts = chart("app/charts/c", dependencies=[{"name": "lib", "repository": "file://../../../lib"}]) | chart("lib")
    write(charts)
    assert sources_of(KustomizeBuild(folder="app"), Repository(".")) == {
        *("app", f"app/{K}", "app/gone.yaml", "app/v.yaml", "app/patch.yaml", "broken", f"broken/{K}"),
        *("t", f"t/{K}", "t/t.yaml", "app/charts/c", "lib", *charts),
    }
