"""Dumps in every form, read a piece at a time."""

import io
import json

import pytest
import yaml

from tests.audit.objects import UNPINNED, audit_dump, controller, found, listing, parsed, running, stored, write
from tests.support import run_admit
from tests.support.objects import config_map, container, pod, policy
from webhook.audit.sources import dump_chunks
from webhook.base.errors import InputError
from webhook.documents import dump_yaml
from webhook.manifests.pieces import Piece

TRICKY = stored(config_map(text='items:\n- a\n---\n}\n        },\n"items": [ {{ x }} é\n\n', last="ends\n"))
OBJECTS = [TRICKY, *(each for n in range(12) for each in (*running(f"app-{n}"), TRICKY))]
PODS = [each for each in OBJECTS if each["kind"] == "Pod"]
RAW = {"kind": "PodList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}}
RAW["items"] = [{key: value for key, value in each.items() if key not in ("apiVersion", "kind")} for each in PODS]
KUBECTL_YAML, KUBECTL_JSON = (
    yaml.safe_dump(json.loads(json.dumps(listing(OBJECTS)))),
    json.dumps(listing(OBJECTS), indent=4),
)
FORMS = {
    "kubectl-yaml": (KUBECTL_YAML.encode(), OBJECTS),
    "kubectl-json": (KUBECTL_JSON.encode(), OBJECTS),
    "indented-items": (dump_yaml(listing(OBJECTS)).encode(), OBJECTS),
    "one-line": (json.dumps(listing(OBJECTS)).encode(), OBJECTS),
    "json-with-no-indent": (json.dumps(listing(OBJECTS), indent=0).encode(), OBJECTS),
    "documents": ("---\n".join(map(dump_yaml, OBJECTS)).encode(), OBJECTS),
    "json-lines": ("\n".join(map(json.dumps, OBJECTS)).encode(), OBJECTS),
    "json-documents": ("\n---\n".join(map(json.dumps, OBJECTS)).encode(), OBJECTS),
    "two-yaml-lists": (f"{KUBECTL_YAML}---\n{KUBECTL_YAML}".encode(), OBJECTS * 2),
    "two-json-lists": ((KUBECTL_JSON * 2).encode(), OBJECTS * 2),
    "raw-json": (json.dumps(RAW).encode(), PODS),
    "raw-yaml": (dump_yaml(RAW).encode(), PODS),
    "powershell": (KUBECTL_YAML.replace("\n", "\r\n").encode("utf-16"), OBJECTS),
    "byte-order-mark": (KUBECTL_JSON.replace("\n", "\r\n").encode("utf-8-sig"), OBJECTS),
}


@pytest.fixture(params=[300, 5000])
def read(request, monkeypatch):
    monkeypatch.setattr(dump_chunks, "WHOLE_BYTES", 100)
    monkeypatch.setattr(dump_chunks, "_BATCH", request.param)

    def read(data):
        chunks = list(dump_chunks.chunks_of(io.BytesIO(data), "dump"))
        assert max(len(chunk.text) for chunk in chunks) < 12_000 or request.node.name.startswith("test_a_dump_cut")
        manifests = [each for chunk in chunks for each in Piece(chunk).read()]
        if errors := [each for each in manifests if isinstance(each, InputError)]:
            raise errors[0]
        return manifests

    return read


@pytest.mark.parametrize(("data", "expected"), FORMS.values(), ids=FORMS)
def test_a_large_dump_is_read_in_pieces(read, data, expected):
    assert [manifest.value for manifest in read(data)] == expected


@pytest.mark.parametrize(
    ("text", "start"), [(KUBECTL_YAML, "- apiVersion"), (KUBECTL_JSON, "        {")], ids=["yaml", "json"]
)
def test_objects_keep_their_lines(read, text, start):
    lines = [number for number, line in enumerate(text.splitlines(), 1) if line.startswith(start)]
    assert [manifest.line for manifest in read(text.encode())] == lines


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(KUBECTL_YAML[: KUBECTL_YAML.rindex("\n- apiVersion") + 1], id="yaml-between-items"),
        pytest.param(KUBECTL_JSON[: KUBECTL_JSON.rindex("\n        {")], id="json-between-items"),
        pytest.param(KUBECTL_JSON[: len(KUBECTL_JSON) // 2], id="json-inside-an-item"),
    ],
)
def test_a_dump_cut_short_is_an_error(read, text):
    with pytest.raises(InputError):
        read(text.encode())


def test_a_folder_may_hold_other_files(tmp_path):
    write(tmp_path / "pods.json", listing([stored(pod(image=UNPINNED))]))
    (tmp_path / "notes.yaml").write_text("todo: nothing\n")
    report = parsed(run_admit("audit", "--from", tmp_path, "-o", "json"))
    assert (report["status"], report["results"][0]["file"]) == (1, str(tmp_path / "pods.json"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("", "no objects", id="empty"),
        pytest.param(json.dumps(listing([])), "no objects", id="empty-list"),
        pytest.param(json.dumps(stored(config_map())), "no objects that the policies match", id="nothing-matched"),
        pytest.param("NAME READY\nweb 1/1\n", "not a Kubernetes object", id="table"),
        pytest.param('{"apiVersion": "v1", "kind": "Pod", "metadata": 1}', "no metadata", id="no-metadata"),
        pytest.param("apiVersion: v1\nitems: [\n", "error", id="broken"),
        pytest.param('{"items": [' + "[" * 2**20, "nested", id="deep"),
    ],
)
@pytest.mark.slow
def test_unusable_dumps(text, message):
    done = run_admit("audit", "--from", "-", input=text)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_rules_look_things_up_in_the_dump_and_never_see_the_object_itself(tmp_path):
    data = [{"name": "maps", "kind": "ConfigMap"}]
    unique = policy("unique", ["ConfigMap"], "!contains(maps[].data.host, object.data.host)", data=data)
    objects = [stored(config_map(name, host=host)) for name, host in (("a", "x"), ("b", "x"), ("c", "y"))]
    report = parsed(audit_dump(objects, "-p", write(tmp_path / "p.yaml", unique), "-o", "json"))
    assert [name for name, _, _ in found(report)] == ["ConfigMap/a", "ConfigMap/b"]


def test_what_the_dump_lacks_is_unknown(tmp_path):
    strict = policy("strict", ["Workload"], match={"namespaceSelector": {"matchLabels": {"tier": "prod"}}})
    args = ["-p", write(tmp_path / "p.yaml", strict), "-o", "json"]
    objects = running("web", container())
    assert parsed(audit_dump(objects, *args))["status"] == 3
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"tier": "prod"}}}
    assert parsed(audit_dump([*objects, namespace], *args))["status"] == 1


@pytest.mark.slow
def test_namespaces_can_be_chosen():
    bad = container(image=UNPINNED)
    objects = [each for name in ("a", "kube-system", "kube-public") for each in running("web", bad, namespace=name)]
    for args in (["-n", "a"], ["--exclude-namespace", "kube-*"]):
        results = parsed(audit_dump(objects, *args, "-o", "json"))["results"]
        assert [each["resource"]["namespace"] for each in results] == ["a"]
    assert 'nothing to audit in namespace "typo"' in audit_dump(objects, "-n", "a", "-n", "typo").stderr


def test_a_policy_with_nothing_to_check_is_named(tmp_path):
    args = ["-p", write(tmp_path / "p.yaml", policy("hosts", ["Ingress"])), "-p", "builtin:core", "-o"]
    assert parsed(audit_dump(running("web"), *args, "json"))["idlePolicies"] == ["hosts"]
    assert "No object was checked by hosts" in audit_dump(running("web"), *args, "html").stdout


@pytest.mark.parametrize("output", ["json", "html", "openreports", "exceptions"])
@pytest.mark.slow
def test_a_field_of_the_wrong_type_never_crashes(output):
    def damaged(value):
        for key, child in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
            if key not in ("apiVersion", "kind"):
                for other in (None, 1, "x", [1], {"a": {}}, *damaged(child)):
                    copy = value.copy()
                    copy[key] = other
                    yield copy

    top, replicas, one, _ = running("web", container(image=UNPINNED))
    job = stored(controller("Job", "j"), top, status={"conditions": [{"type": "Complete", "status": "True"}]})
    objects = [each for obj in (top, replicas, one, job, stored(one, top)) for each in damaged(obj)]
    done = audit_dump(objects, "-o", output)
    assert (done.returncode, "Traceback" in done.stderr, "web" in done.stdout) == (2, False, True), done.stderr[-2000:]
