import os
from contextlib import nullcontext
from hashlib import sha256

import pytest

from tests.support.builds import objects
from tests.support.flux import CIPHERTEXT, OWN, SOPS, config_map, generator, release, secret, source
from tests.support.programs import program
from webhook.base.errors import InputError
from webhook.documents import dump_yaml
from webhook.manifests.repository.model import NotRenderedError, RemoteChart

CHART = {"chart/Chart.yaml": "", "chart/prod.yaml": "a: prod"}
REMOTE = {"chart": "web", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
SOURCES = [
    source("HelmRepository", "charts", url="https://example.com/charts/"),
    source("HelmChart", "web", **REMOTE),
    source("OCIRepository", "web", url="oci://example.com/charts/web", ref={"tag": "1.0.0", "semver": "2.x"}),
    generator(("@repo/chart/**", "@artifact/")),
]


@pytest.mark.parametrize(
    ("spec", "chart"),
    [
        ({}, "chart"),
        ({"chart": {"spec": REMOTE}}, RemoteChart("https://example.com/charts", "web", "1.x")),
        ({"chartRef": {"kind": "HelmChart", "name": "web"}}, RemoteChart("https://example.com/charts", "web", "1.x")),
        ({"chartRef": {"kind": "OCIRepository", "name": "web"}}, RemoteChart("oci://example.com/charts", "web", "2.x")),
        ({"chartRef": {"kind": "ExternalArtifact", "name": "made"}}, "chart"),
    ],
)
def test_the_chart(follow, spec, chart):
    assert follow(release(**spec), *SOURCES, files=CHART).build.chart == chart


@pytest.mark.parametrize(
    ("spec", "name", "namespace"),
    [
        ({}, "web", "flux-system"),
        ({"targetNamespace": "shop"}, "shop-web", "shop"),
        ({"targetNamespace": "shop", "releaseName": "it"}, "it", "shop"),
        ({"targetNamespace": "n" * 49}, "n" * 49 + "-web", "n" * 49),
        ({"targetNamespace": "n" * 50}, f"{'n' * 40}-{sha256(b'n' * 50 + b'-web').hexdigest()[:12]}", "n" * 50),
    ],
)
def test_the_name_and_namespace(follow, spec, name, namespace):
    entry = follow(release(**spec), files=CHART)
    assert (entry.build.release, entry.build.namespace, entry.namespace) == (name, namespace, namespace)


def test_a_remote_charts_values_files_are_its_own(follow):
    build = follow(release(chart={"spec": REMOTE | {"valuesFiles": ["./prod.yaml"]}}), *SOURCES).build
    assert [(each.option, each.value) for each in build.values] == [("--values", "prod.yaml")]
    assert not build.own_values


@pytest.mark.parametrize("spec", [{"values": "${VALUES}"}, {"releaseName": "${NAME}"}])
def test_a_release_that_cannot_be_built_still_covers_its_chart(follow, spec):
    entry = follow(release(**spec), files=CHART)
    assert (entry.build.chart, entry.buildable, len(entry.unseen)) == ("chart", False, 1)


def test_values_are_weakest_first(follow):
    chart = {"chart": "chart", "sourceRef": OWN, "valuesFiles": ["chart/prod.yaml", "gone.yaml"]}
    references = [
        {"kind": "ConfigMap", "name": "it", "valuesKey": "tag", "targetPath": "a"},
        {"kind": "ConfigMap", "name": "it"},
        {"kind": "ConfigMap", "name": "it", "valuesKey": "absent", "optional": True},
    ]
    values = {"a": "inline", "b": "$${LITERAL}", "c": "web.${DOMAIN}"}
    deployer = release(chart={"spec": chart | {"ignoreMissingValuesFiles": True}}, values=values, valuesFrom=references)
    entry = follow(deployer, config_map("it", {"values.yaml": "a: map", "tag": "'2'"}), files=CHART)
    assert [each.value for each in entry.build.values] == [
        {"a": "prod"},
        {"a": "map"},
        values | {"b": "${LITERAL}"},
        "a=2",
    ]
    assert entry.build.values[-1].option == "--set-string"
    assert (entry.build.own_values, entry.buildable, entry.unseen) == (False, True, [])


@pytest.mark.parametrize(
    ("reference", "data", "buildable"),
    [
        pytest.param({"name": "absent"}, "", False, id="only-in-the-cluster"),
        pytest.param({"name": "absent", "optional": True}, "", True, id="optional"),
        pytest.param({"name": "absent", "targetPath": "a"}, "", True, id="one-value-in-the-cluster"),
        pytest.param({}, CIPHERTEXT, False, id="encrypted"),
        pytest.param({}, "${VALUES}", False, id="variable"),
        pytest.param({}, dump_yaml({"a": CIPHERTEXT, "sops": SOPS}), True, id="encrypted-values-file"),
        pytest.param({}, "a: [hunter2]", True, id="plain-secret"),
        pytest.param({"targetPath": "a"}, "hunter2", True, id="one-plain-secret"),
    ],
)
def test_values_that_cannot_be_seen_are_named(follow, reference, data, buildable):
    deployer = release(valuesFrom=[{"kind": "Secret", "name": "it"} | reference])
    entry = follow(deployer, secret("it", stringData={"values.yaml": data}, sops=SOPS), files=CHART)
    assert (len(entry.unseen), entry.buildable) == (1, buildable)
    shown = f"{entry.unseen[0]} {[each.value for each in entry.build.values]}"
    assert "hunter2" not in shown and "ENC[" not in shown


@pytest.mark.parametrize(
    ("template", "value", "buildable"),
    [
        ("{{- if .Values.debug }}{{ end }}", "${DEBUG}", False),
        ("{{- if .Values.debug }}{{ end }}", CIPHERTEXT.replace("type:str", "type:bool"), False),
        ("{{- if .Values.debug }}{{ end }}", CIPHERTEXT, True),
        ("{{ if .Values.other }}{{ .Values.debug }}{{ end }}", "${DEBUG}", True),
    ],
)
def test_a_chart_that_branches_on_an_unknown_value_is_not_built(follow, monkeypatch, template, value, buildable):
    monkeypatch.setenv("PATH", os.path.dirname(program("helm")), prepend=os.pathsep)
    files = {"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "chart/templates/pod.yaml": template}
    entry = follow(release(values={"debug": value}), files=files)
    with nullcontext() if buildable else pytest.raises(InputError, match="condition or loop on an unknown value"):
        objects(entry.build)
    assert entry.unseen


@pytest.mark.parametrize("value", ["${PRIVILEGED}", CIPHERTEXT])
def test_an_unknown_inline_value_is_named(follow, value):
    entry = follow(release(values={"a": {"b": value}}) | {"sops": SOPS}, files=CHART)
    assert entry.unseen[0].message.endswith("unknown: a.b")
    assert entry.has_unknowns and entry.build.values[0].value["a"]["b"].startswith("${")


@pytest.mark.parametrize(
    ("spec", "error", "words"),
    [
        ({"chart": None}, InputError, 'either "chart" or "chartRef"'),
        ({"chart": {"spec": {"chart": "nowhere", "sourceRef": OWN}}}, InputError, 'no chart at "nowhere"'),
        ({"values": [1]}, InputError, '"values" must be a map'),
        ({"valuesFrom": [{"kind": "Secret", "name": "it", "valuesKey": "x"}]}, InputError, 'has no key "x"'),
        ({"valuesFrom": [{"kind": "Secret", "name": "it"}]}, InputError, "not valid YAML"),
        ({"values": "a"}, InputError, '"values" must be a map'),
        ({"valuesFrom": "${SOURCES}"}, NotRenderedError, "a setting of"),
        ({"chart": {"spec": REMOTE}}, NotRenderedError, "HelmRepository charts"),
    ],
)
def test_malformed_or_unknown_settings(follow, spec, error, words):
    found = follow(release(**spec), secret("it", stringData={"values.yaml": "a: [hunter2"}), files=CHART)
    assert type(found) is error
    assert words in str(found) and "hunter2" not in str(found)


def test_errors_quote_no_password(follow):
    address = source("HelmRepository", "charts", url="https://ada:hunter2@${HOST}/charts")
    error = follow(release(chart={"spec": REMOTE}), address)
    assert "the address of HelmRepository" in str(error) and "hunter2" not in str(error)
    chart = {"chart": "chart", "sourceRef": OWN, "valuesFiles": ["chart/prod.yaml"]}
    error = follow(release(chart={"spec": chart}), files=CHART | {"chart/prod.yaml": "password: hunter2: a"})
    assert str(error).startswith("chart/prod.yaml:1:") and "hunter2" not in str(error)
