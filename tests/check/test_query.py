"""`admit query`."""

# ruff: noqa: E501  A table reads best with one case to a line.

import json

import pytest
from click.testing import CliRunner

from tests.lint.policies import EACH, policy_text
from tests.support import shared
from webhook.cli import main

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: web, annotations: {note: "\\e[2J\\u009b"}}
spec:
  initContainers: [{name: init, image: busybox}]
  containers: [{name: app, image: "nginx:1", resources: {limits: {cpu: 0.5}}, ports: [{containerPort: 80}]}]
"""
TEMPLATE = POD.replace('"nginx:1"', "{{ image }}")
FILES = {
    "pod.yaml": POD,
    "old.yaml": POD.replace("nginx:1", "nginx:0"),
    "two.yaml": POD + "---\n" + POD.replace("web", "db"),
    "pod.yaml.j2": TEMPLATE,
    "namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: gold}}}",
    "policy.yaml": policy_text("c", forEach=EACH, params={"max": 2}, variables={"names": "containers[].name"}),
}

# name: (arguments, exit status, standard output, words on standard error)
CASES = {
    "value": (["containers[1].image", "pod.yaml"], 0, '"nginx:1"\n', ""),
    "false-is-a-value": (["pod.spec.hostPID == `true`", "pod.yaml"], 0, "false\n", ""),
    "standard-input": (["object.kind"], 0, '"Pod"\n', ""),
    "defaults-apply": (["containers[1].resources.requests.cpu", "pod.yaml"], 0, '"500m"\n', ""),
    "escapes": (["object.metadata.annotations.note", "pod.yaml"], 0, '"\\u001b[2J\\u009b"\n', ""),
    "several": (["request.name", "two.yaml"], 0, '# Pod default/web\n"web"\n# Pod default/db\n"db"\n', ""),
    "nested-loops": (["--for-each", EACH, "--for-each", "p in c.ports[].containerPort", "p"], 0, '# c = "app", p = 80\n80\n', ""),
    "empty-loop": (["--for-each", "v in pod.spec.hostAliases", "v"], 0, "", "no items"),
    "policy": (["-p", "policy.yaml", "length(names) == params.max"], 0, "true\n", ""),
    "rule": (["-p", "policy.yaml", "--rule", "r", "c.image"], 0, '# c = "init"\n"busybox"\n# c = "app"\n"nginx:1"\n', ""),
    "old": (["--old", "old.yaml", "join(' ', [request.operation, oldObject.spec.containers[0].image])"], 0, '"UPDATE nginx:0"\n', ""),
    "user": (["--user", "ann", "request.userInfo.username"], 0, '"ann"\n', ""),
    "cluster": (["-n", "shop", "--cluster", "namespace.yaml", "namespaceObject.metadata.labels.tier"], 0, '"gold"\n', ""),
    "no-user": (["request.userInfo.username"], 3, "unknown\n", "--user"),
    "hidden": (["containers[1].image", "pod.yaml.j2"], 3, "unknown\n", "spec.containers[0].image is not known"),
    "partly-hidden": (["containers[1].[name, image]", "pod.yaml.j2"], 3, '[\n  "app",\n  "<unknown>"\n]\n', "not known"),
    "not-hidden": (["containers[0].image", "pod.yaml.j2"], 0, '"busybox"\n', ""),
    "typo": (["pod.spec.hostPid"], 0, "null\n", 'did you mean "hostPID"?'),
    "syntax": (["pod.spec.priority > 1"], 2, "", "    1 | pod.spec.priority > 1\n      |                     ^\n"),
    "second-line": (["pod\n&& nope"], 2, "", "    2 | && nope\n      |    ^^^^\n"),
    "bad-loop": (["--for-each", "containers", "pod"], 2, "", "NAME in EXPRESSION"),
    "error": (["to_string(length(pod.spec.priority))"], 1, "", "|           ^^^^^^\n"),
    "loop-on-map": (["--for-each", "x in pod.spec", "x"], 1, "", "forEach needs a list"),
    "blow-up": (["containers" + " | [@, @, @, @]" * 30], 1, "", "out of budget"),
    "unknown-rule": (["-p", "builtin:core", "--rule", "image-digests", "pod"], 2, "", 'did you mean "image-digest"?'),
    "which-policy": (["-p", "builtin:core", "pod"], 2, "", "--rule"),
    "missing-file": (["pod", "nope.yaml"], 2, "", "nope.yaml"),
}  # fmt: skip


@pytest.fixture
def query(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return lambda *arguments: CliRunner().invoke(main, ["query", *arguments], input=POD, catch_exceptions=False)


@pytest.mark.parametrize(("arguments", "status", "output", "words"), CASES.values(), ids=CASES)
def test_query(query, arguments, status, output, words):
    result = query(*arguments)
    assert (result.exit_code, result.stdout) == (status, output), result.stderr
    assert words in result.stderr if words else not result.stderr


def test_json_tells_null_from_unknown(query):
    result = query("-o", "json", "--for-each", EACH, "image(c.image).digest", "pod.yaml.j2")
    first, second = json.loads(result.stdout)["results"]
    resource = {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": "web"}
    assert first == {"resource": resource, "file": "pod.yaml.j2", "line": 1, "bindings": {"c": "init"}, "value": None}
    assert "value" not in second and second["unknown"].startswith("spec.containers[0].image")


def test_there_is_no_pod_in_the_review_of_an_exec(query):
    result = query("[object.kind, pod]", str(shared("reviews") / "pod-exec-connect.json"))
    assert json.loads(result.stdout) == ["PodExecOptions", None]
