"""Variables and ciphertext become unknown values, and text that can be meant literally stays as it is."""

import pytest

from tests.check.examples import GOOD, PINNED
from webhook.base.data import OTHER_KEYS, Unknown, dig, find_unknown
from webhook.documents import Chunk
from webhook.documents.variables import parse_around_variables
from webhook.manifests import OfflineLookups, Scenario
from webhook.manifests.forms.placeholders import with_placeholders
from webhook.manifests.manifest import NotAnObjectError
from webhook.manifests.objects import find_objects
from webhook.manifests.repository.model import NotRenderedError

CONTAINER = ("spec", "containers", 0)
ENC = "ENC[AES256_GCM,data:bWFkZ/11cA==,iv:AAAA,tag:BBBB,type:str]"
SOPS = f"sops:\n  mac: {ENC}\n  version: 3.9.4\n"


def parse(text):
    [found] = find_objects(Chunk(text, "a.yaml").documents()[0])
    return found


def read(text, everywhere=False):
    return with_placeholders(parse(text), everywhere)


def of_kind(kind, rest, api_version="v1"):
    return f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n{rest}\n"


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (GOOD.replace(PINNED, "nginx:${TAG:=1}"), (*CONTAINER, "image")),
        (GOOD.replace("1Gi", '"${SIZE}Gi"'), (*CONTAINER, "resources", "limits", "memory")),
        (GOOD.replace("true", "${A:-${B}}"), ("spec", "securityContext", "runAsNonRoot")),
        (GOOD.replace("  name: web", "  name: web-${ENV}"), ("metadata", "name")),
        (GOOD.replace("  name: web", "  labels: {env: 'a-${ENV}'}"), ("metadata", "labels", "env")),
        (GOOD.replace("  name: web", "  labels: {'${KEY}': a}"), ("metadata", "labels", OTHER_KEYS)),
        (of_kind("Secret", "data:\n  a: ${A}"), ("data", "a")),
        (of_kind("Ingress", "spec:\n  rules:\n  - host: a.${D}", "networking.k8s.io/v1"), ("spec", "rules", 0, "host")),
        (of_kind("Widget", "spec:\n  replicas: ${N}", "example.com/v1"), ("spec", "replicas")),
        (of_kind("Secret", f"data:\n  a: {ENC}\n{SOPS}"), ("data", "a")),
    ],
)
def test_what_cannot_be_literal_is_unknown(text, path):
    manifest = read(text)
    assert type(dig(manifest.value, path)) is Unknown
    assert manifest.partial and "sops" not in manifest.value
    assert not find_unknown(manifest.document.value)


@pytest.mark.parametrize(
    "text",
    [
        GOOD + "      args: ['${HOME}']\n      workingDir: ${HOME}\n      env: [{name: A, value: '${B}'}]\n",
        GOOD + "  volumes: [{name: a, hostPath: {path: '${ROOT}'}}]\n",
        of_kind("ConfigMap", "data:\n  name: ${A}\n  image: echo ${B}"),
        of_kind("Widget", "spec:\n  query: up{job='${job}'}\n  name: ${schema.spec.name}", "example.com/v1"),
        pytest.param(GOOD.replace(PINNED, "${A}").replace("  name: web", "  uid: a1"), id="from-a-cluster"),
        pytest.param(GOOD.replace(PINNED, ENC), id="nothing-would-decrypt-it"),
    ],
)
def test_what_can_be_literal_stays_text(text):
    manifest = read(text)
    assert manifest.value == manifest.document.value and not manifest.partial


def test_a_variable_that_is_surely_filled_in_is_so_everywhere_in_its_object():
    manifest = read(GOOD.replace(PINNED, "a:${TAG}") + "      args: ['v${TAG}', '${HOME}']\n")
    tag, home = dig(manifest.value, (*CONTAINER, "args"))
    assert "${TAG}" in tag.hint and home == "${HOME}"


def test_under_substitution_only_an_escape_or_an_exemption_keeps_text():
    text = of_kind("ConfigMap", "data:\n  a: x ${A}\n  b: $${B} $C")
    data = read(text, everywhere=True).value["data"]
    assert type(data["a"]) is Unknown and data["b"] == "${B} $C"
    exempt = text.replace("name: a", "labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}")
    assert read(exempt, everywhere=True).value["data"] == {"a": "x ${A}", "b": "$${B} $C"}


def test_an_object_with_an_unknown_name_is_no_update_of_another():
    api, web = (read(GOOD.replace("  name: web", f"  name: ${{{name}}}", 1)) for name in ("API", "WEB"))
    scenario = Scenario(OfflineLookups(), old=[api])
    assert [scenario.request(each).target.operation for each in (api, web)] == ["UPDATE", "CREATE"]


def test_a_variable_may_stand_in_a_flow_map():
    text = GOOD.replace("1Gi", "${MEMORY}")
    [document] = parse_around_variables(Chunk(text, "a.yaml"))
    path = (*CONTAINER, "resources", "limits", "memory")
    assert (dig(document.value, path), document.line_of(path)) == ("${MEMORY}", 12)
    assert parse_around_variables(Chunk(text + "a: [", "a.yaml")) is None


def test_a_variable_for_the_type():
    assert read(GOOD.replace("v1", "${VERSION}")).value["apiVersion"] == "v1"
    assert "decides this object's kind" in str(read(GOOD.replace("Pod", "${KIND}")))


def test_an_object_that_is_encrypted_as_a_whole_is_named():
    head = f"apiVersion: {ENC}\nkind: {ENC}\n"
    error = read(f"{head}metadata:\n  name: {ENC}\n{SOPS}")
    assert type(error) is NotRenderedError
    assert (error.problems[0].file, error.problems[0].line) == ("a.yaml", 2) and "ENC[" not in str(error)
    assert isinstance(parse(f"{head}hostname: {ENC}\n{SOPS}"), NotAnObjectError)
