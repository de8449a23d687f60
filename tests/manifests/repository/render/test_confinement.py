"""A build writes nothing, reads nothing outside, runs no plugin, calls no server and quotes no Secret."""

import io
import json
import os
import tarfile
from pathlib import Path

import pytest

from tests.support.builds import WRITTEN, chart, config_map, objects, write
from webhook.base.errors import InputError
from webhook.manifests.repository.model import ChartBuild, FilesBuild, NotRenderedError, Values
from webhook.manifests.repository.packages.chart_files import pack
from webhook.manifests.repository.render import programs

K = "kustomization.yaml"
SECRET = "hunter2-hunter2"


def built_in(kind, **fields):
    return json.dumps({"apiVersion": "builtin", "kind": kind, "metadata": {"name": "x"}, **fields})


def naming(path):
    """Every way in which a kustomization names a file."""
    for field in ("resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge"):
        yield {field: [path]}
    for field in ("generators", "transformers", "validators", "RESOURCES", "re\u017fources"):
        yield {field: [path]}
    for field in ("patches", "patchesJson6902", "replacements"):
        yield {field: [{"Path": path}]}
    for source in ({"files": [path]}, {"files": [f"key={path}"]}, {"envs": [path]}, {"env": path}):
        yield {"configMapGenerator": [{"name": "g", **source}]}
        yield {"secretGenerator": [{"name": "g", **source}]}
        yield {"generators": [built_in("ConfigMapGenerator", **source)]}
    yield {"openapi": {"path": path}}
    yield {"helmCharts": [{"name": "c", "valuesFile": path}]}
    yield {"helmCharts": [{"name": "c", "additionalValuesFiles": [path]}]}
    yield {"generators": [built_in("HelmChartInflationGenerator", name="c", valuesFile=path)]}
    yield {"transformers": [built_in("PatchTransformer", PATH=path)]}
    yield {"transformers": [built_in("PatchStrategicMergeTransformer", paths=[path])]}
    yield {"transformers": [built_in("ReplacementTransformer", replacements=[{"path": path}])]}
    yield {"transformers": [built_in("ValueAddTransformer", targetFilePath=path)]}


@pytest.fixture
def outside(tmp_path):
    write({"map.yaml": config_map("m", a=SECRET), K: {"resources": ["map.yaml"]}, **chart("c")}, tmp_path / "outside")
    return tmp_path / "outside"


def refused(build, message="lies outside the repository"):
    with pytest.raises(InputError, match=message) as raised:
        objects(build)
    assert SECRET not in str(raised.value)
    return raised.value


@pytest.mark.parametrize("path", ["../../outside/map.yaml", "{}/map.yaml", "link.yaml", "link/map.yaml", "../.git/x"])
def test_no_field_reads_outside(path, outside):
    write({"app/link.yaml": outside / "map.yaml", "app/link": outside, ".git/x": SECRET, **chart("app/charts/c")})
    for kustomization in naming(path.format(outside)):
        write({f"app/{K}": kustomization})
        assert refused("app").problems[0].file == f"app/{K}"


def test_no_field_calls_a_server(server):
    write(chart("app/charts/c"))
    for kustomization in naming(f"{server.url}/map.yaml"):
        write({f"app/{K}": kustomization})
        assert type(refused("app", "pass --fetch to include it$")) is NotRenderedError
    assert server.requests == []


def test_a_patch_of_a_configuration_is_checked_too(server):
    patch = json.dumps([{"op": "add", "path": "/path", "value": f"{server.url}/patch.yaml"}])
    write({f"t/{K}": {"resources": ["t.yaml"], "patches": [{"patch": patch, "target": {"name": "x"}}]}})
    write({"t/t.yaml": built_in("PatchTransformer"), f"app/{K}": {"transformers": ["../t"]}})
    refused("app", "was not fetched")
    assert server.requests == []


def test_folders_and_links_outside(outside):
    write({f"a/{K}": {"resources": ["../../outside"]}, f"b/{K}": outside / K, "file.yaml": outside / "map.yaml"})
    write({f"c/{K}": {"helmGlobals": {"chartHome": str(outside)}, "helmCharts": [{"name": "c"}]}})
    write(chart("d", {"files/x": outside / "map.yaml"}) | chart("e", {"files": outside}) | chart("plain"))
    write(chart("f", dependencies=[{"name": "c", "repository": f"file://{outside}/c"}]))
    from_file = Values(f"a={outside}/map.yaml", WRITTEN, "--set-file")
    for build in (*"abc", *(ChartBuild(chart=name) for name in "def"), ChartBuild(chart="plain", values=[from_file])):
        refused(build)
    refused(FilesBuild(["file.yaml"]))


def test_links_in_a_chart_that_are_inside_or_ignored(outside):
    write(chart("c", {".helmignore": "venv/\n", "venv/python": outside / K, "templates/m.yaml": Path("../../m.yaml")}))
    write({"m.yaml": config_map("m", a="1")})
    assert config_map("m", a="1") in objects(ChartBuild(chart="c"))
    write({"c/loop": Path(".")})
    refused(ChartBuild(chart="c"), "leads to a folder that holds it")


def test_a_package_cannot_unpack_outside():
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("c/../../x"), io.BytesIO())
    write({"c.tgz": package.getvalue()})
    refused(ChartBuild(chart="c.tgz"), "outside the packaged chart")


def test_a_schema_loads_nothing(each_helm, server, outside):
    write({"schema.json": '{"required": ["missing"]}'}, outside)
    metadata = b"{apiVersion: v2, name: d, version: 1.0.0}"
    inner = {"Chart.yaml": metadata, "values.schema.json": json.dumps({"$ref": f"{server.url}/s.json"}).encode()}
    schema = json.dumps({"$ref": f"file://{outside}/schema.json"})
    write(chart("c", {"values.schema.json": schema, "charts/d.tgz": pack(inner)}))
    assert len(objects(ChartBuild(chart="c"))) == 1
    assert server.requests == []


def test_no_plugin_runs(repository):
    function = {"config.kubernetes.io/function": "exec: {path: ./run}"}
    plugin = {"apiVersion": "viaduct.ai/v1", "kind": "ksops", "metadata": {"name": "x", "annotations": function}}
    write({K: {"generators": ["g.yaml"]}, "g.yaml": plugin, "run": f"#!/bin/sh\ntouch {repository}/ran\n"})
    os.chmod("run", 0o755)
    assert type(refused(".", f"{K}:2:5: error: the kustomize plugin ksops is not run")) is NotRenderedError
    assert not os.path.exists("ran")


def test_nothing_is_written_or_left(tmp_path):
    write(chart("charts/c", dependencies=[{"name": "d", "version": "*", "repository": "file://../d"}]))
    write(chart("charts/d") | {K: {"helmCharts": [{"name": "c"}]}})
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert len(objects(".")) == 2
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


NAMELESS = {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": SECRET}}
NAMED = NAMELESS | {"metadata": {"name": "s"}}


@pytest.mark.parametrize(
    "files",
    [
        {K: {"resources": ["s.yaml"]}, "s.yaml": NAMELESS},
        {K: {"resources": ["s.yaml", "s.yaml"]}, "s.yaml": NAMED},
        {K: {"resources": ["s.yaml"]}, "s.yaml": f"kind: Secret\nstringData:\n  a: *{SECRET}\n"},
        {K: {"secretGenerator": [{"name": "s", "literals": [SECRET]}]}},
        {K: {"secretGenerator": [{"name": "s", "literals": [f"a={SECRET}", f"a={SECRET}"]}]}},
        {K: {"secretGenerator": [{"name": "s", "envs": ["e"]}]}, "e": b"a=\xff" + SECRET.encode()},
        {K: f"secretGenerator: [{{name: s, literals: [a={SECRET}]]\n"},
        {K: {"patches": [{"patch": json.dumps(NAMELESS)}]}},
        {K: {"patchesStrategicMerge": [json.dumps(NAMELESS)]}},
        {K: {"patches": [{"patch": f"- op: add\n  path: /stringData/a\n  value: {SECRET}\n"}]}},
        {K: {"patches": [{"path": "s.yaml"}]}, "s.yaml": NAMELESS},
    ],
)
def test_kustomize_errors_quote_no_secret(files):
    write(files)
    assert "104 117 110" not in str(refused(".", "error"))


def test_helm_errors_quote_no_secret():
    write(chart("c", {"templates/x.yaml": '{{ fail (print "bad " .Values.token .Values.db.password) }}'}))
    layers = [Values(f"token={SECRET}"), Values({"db": {"password": "swordfish"}})]
    assert "swordfish" not in str(refused(ChartBuild(chart="c", values=layers), "bad "))


@pytest.mark.parametrize("secret", ["zq7", SECRET])
@pytest.mark.parametrize("change", ["toString", "upper", "b32enc", "trunc 2"])
def test_helm_errors_quote_no_short_or_changed_secret(secret, change):
    template = '{{ fail (print "bad " (.Values.db.password | CHANGE) " for " .Values.user) }}'.replace("CHANGE", change)
    files = {"templates/x.yaml": template, "values.yaml": {"user": "ada"}, "more.yaml": {"db": {"password": secret}}}
    write(chart("c", files) | chart("own", files | {"values.yaml": {"user": "ada", "db": {"password": secret}}}))
    write({"password.txt": secret})
    builds = [ChartBuild(chart="own")]
    for layer in [
        Values({"db": {"password": secret}}),
        Values(f"a=1,db.password={secret}"),
        Values("more.yaml", option="--values"),
        Values("db.password=password.txt", option="--set-file"),
    ]:
        builds.append(ChartBuild(chart="c", values=[layer]))
    for build in builds:
        [problem] = refused(build, r"x\.yaml:1:\d+\): bad \.\.\.=* for ada").problems
        assert (problem.file, problem.line) == (f"{build.chart}/templates/x.yaml", 1)


@pytest.mark.parametrize("secret", [SECRET, 271828])
@pytest.mark.parametrize("change", ["toString", "toString | b32enc"])
def test_helm_errors_quote_no_copy_of_a_secret_in_another_value(secret, change):
    template = '{{ fail (print "the password is bad in " (.Values.copy | CHANGE)) }}'.replace("CHANGE", change)
    write(chart("c", {"templates/x.yaml": template}))
    for copy in [
        Values({"copy": secret}),
        Values({"copy": [f"-p{secret}"]}),
        Values(f"a=1,copy={secret}"),
        Values(f"copy=-p{secret}", option="--set-literal"),
    ]:
        refused(ChartBuild(chart="c", values=[copy, Values({"token": secret})]), r"the password is bad in \.\.\.")
    # The name of a key in a Secret is taken for a secret too, but hides no word of the chart's own.
    refused(ChartBuild(chart="c", values=[Values({"copy": "", "secretKey": "password"})]), "the password is bad in")


def test_a_helm_error_that_only_a_secret_causes_keeps_the_templates_words():
    template = '{{ if contains "2" .Values.token }}{{ fail (print "no digits in " (upper .Values.token)) }}{{ end }}'
    write(chart("c", {"templates/x.yaml": template}))
    [problem] = refused(ChartBuild(chart="c", values=[Values({"token": SECRET})]), r"no digits in \.\.\.").problems
    assert (problem.file, problem.line) == ("c/templates/x.yaml", 1) and "helm template" in problem.help


def test_kustomize_errors_quote_no_short_secret():
    source = {"kind": "Secret", "name": "s", "fieldPath": "stringData.a", "options": {"delimiter": "/", "index": 5}}
    write({"s.yaml": NAMED | {"stringData": {"a": "zq7", "b": "e"}}})
    write({K: {"resources": ["s.yaml"], "replacements": [{"source": source, "targets": [{"select": {"name": "s"}}]}]}})
    refused(".", r"index 5 is out of bounds for value \.\.\.$")


@pytest.mark.parametrize("word", ["a", "map[", "kind: "])
def test_a_long_error_is_cut(word):
    write(chart("c", {"templates/x.yaml": '{{ fail (repeat 500000 "WORD") }}'.replace("WORD", word)}))
    assert len(str(refused(ChartBuild(chart="c"), "helm template failed"))) < 1000


def test_output_is_bounded(monkeypatch):
    monkeypatch.setattr(programs, "MAX_BYTES", 2**20)
    write(chart("c", {"templates/x.yaml": 'a: {{ repeat 2000000 "x" }}'}))
    refused(ChartBuild(chart="c"), "printed more than 1 MiB")
