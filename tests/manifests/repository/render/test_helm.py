"""Charts give what helm gives, in Helm 3 and 4."""

import json
import shutil
import subprocess

import pytest

from tests.support.builds import WRITTEN, chart, config_map, objects, printed_by, rendered, write
from tests.support.programs import shared
from webhook.base.errors import InputError
from webhook.manifests.repository.model import ChartBuild, Edit, Values

pytestmark = pytest.mark.usefixtures("each_helm")


def values_of(build):
    return json.loads(objects(build)[0]["data"]["values"])


def package(folder, destination):
    subprocess.run(["helm", "package", folder, "-d", destination], check=True, capture_output=True)
    shutil.rmtree(folder)


def test_a_real_chart_equals_helm_template():
    folder = str(shared("conformance", "repositories", "microservices-demo", "helm-chart"))
    assert objects(ChartBuild(chart=folder), folder) == printed_by("helm", "template", folder, "--include-crds")


def test_layers_of_values():
    write(chart("c", {"prod.yaml": "p: 1\n"}) | {"text": "from a file"})
    layers = [Values({"b": 1, "c": "on", "d": 1}), Values("prod.yaml", WRITTEN, "--values"), Values({"b": 2})]
    layers += [Values("d=2"), Values("e=3", None, "--set-string"), Values("f=text", WRITTEN, "--set-file")]
    expected = {"b": 2, "c": "on", "d": 2, "e": "3", "f": "from a file", "p": 1}
    assert values_of(ChartBuild(chart="c", values=layers)) == {"a": 1, **expected}
    assert values_of(ChartBuild(chart="c", values=layers, own_values=False)) == expected


def test_capabilities():
    text = '{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "a/v1" }}'
    write(chart("c", {"templates/show.yaml": f"{{kind: X, apiVersion: v1, says: '{text}'}}"}))
    assert objects(ChartBuild(chart="c"), kube_version="1.29.0", api_versions=("a/v1",))[0]["says"] == "29 true"


def test_a_chart_is_told_of_the_built_in_kinds():
    asked = ("v1/Pod", "networking.k8s.io/v1/Ingress", "networking.k8s.io/v1beta1/Ingress")
    text = " ".join(f'{{{{ .Capabilities.APIVersions.Has "{each}" }}}}' for each in asked)
    write(chart("c", {"templates/show.yaml": f"{{kind: X, apiVersion: v1, says: '{text}'}}"}))
    assert objects(ChartBuild(chart="c"))[0]["says"] == "true true false"


def test_crds_hooks_and_tests_can_be_left_out():
    def hook(name):
        return config_map(name) | {"metadata": {"name": name, "annotations": {"helm.sh/hook": name}}}

    crds = "kind: A\napiVersion: v1\n---\nkind: B\napiVersion: v1\n"
    write(chart("c", {"crds/c.yaml": crds, "templates/h.yaml": hook("pre-install"), "templates/t.yaml": hook("test")}))

    def files(**fields):
        return [each.file for each in rendered(ChartBuild(chart="c", **fields))]

    show, hooks = "c/templates/show.yaml", ["c/templates/h.yaml", "c/templates/t.yaml"]
    assert files() == ["c/crds/c.yaml", "c/crds/c.yaml", show, *hooks]
    assert files(with_crds=False, with_tests=False) == [show, hooks[0]]
    assert files(with_crds=False, with_hooks=False) == [show]


def test_dependencies_of_every_local_sort():
    needs = [{"name": name, "version": "1.0.0"} for name in ("packed", "folder", "near")]
    needs[1]["alias"], needs[2]["repository"] = "other", "file://../near"
    far = {"requirements.yaml": {"dependencies": [{"name": "far", "version": "*", "repository": "file://../far"}]}}
    write(chart("c", dependencies=needs) | chart("c/charts/folder") | chart("packed") | chart("far"))
    write(chart("near", far, apiVersion="v1"))
    package("packed", "c/charts")
    assert {each.value["metadata"]["name"]: each.file for each in rendered(ChartBuild(chart="c", release="r"))} == {
        "r-c": "c/templates/show.yaml",
        "r-packed": "c/charts/packed-1.0.0.tgz",
        "r-other": "c/charts/folder/templates/show.yaml",
        "r-near": "near/templates/show.yaml",
        "r-far": "far/templates/show.yaml",
    }


def test_a_package():
    write(chart("c"))
    package("c", ".")
    assert [each.file for each in rendered(ChartBuild(chart="c-1.0.0.tgz"))] == ["c-1.0.0.tgz"]


def test_post_renderers_run_in_order():
    def sets(operation, value):
        patch = json.dumps([{"op": operation, "path": "/data/new", "value": value}])
        return [Edit("patches", {"target": {"kind": "ConfigMap"}, "patch": patch}, WRITTEN)]

    write(chart("c", {"templates/empty.yaml": "# nothing\n"}))
    [found] = rendered(ChartBuild(chart="c", post_renderers=[sets("add", "1"), sets("replace", "2")]))
    assert (found.value["data"]["new"], found.file) == ("2", "c/templates/show.yaml")
    assert found.value["metadata"] == {"name": "release-name-c"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            chart("c", {"templates/x.yaml": '\n{{ fail "no host" }}'}),
            "c/templates/x.yaml:2: error: helm template failed",
        ),
        (chart("c", {"values.schema.json": '{"required": ["host"]}'}), "host"),
        (chart("c", dependencies=[{"name": "d"}]), "c/Chart.yaml:5:5: error: the dependency d is not in charts/"),
        (chart("c", dependencies=[{"name": "c", "repository": "file://."}]), "c depends on itself"),
        (chart("c", dependencies="d"), "must be a list"),
        (chart("c", {"charts/d.tgz": "text"}), "c/charts/d.tgz: error: this is not a packaged chart"),
    ],
)
def test_mistakes(files, expected):
    write(files)
    with pytest.raises(InputError) as raised:
        objects(ChartBuild(chart="c"))
    assert expected in str(raised.value) and "admit-" not in str(raised.value)


def test_a_release_name_is_no_option():
    write(chart("c"))
    with pytest.raises(InputError, match="release name"):
        objects(ChartBuild(chart="c", release="--help"))
