"""Every form of input, through the command."""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.check.examples import BAD, DIGEST, GOOD, NON_ROOT, PINNED, SETTINGS
from tests.support import ADMIT, run_admit
from webhook.documents import limits, read_documents

OBJECT = read_documents(BAD, "")[0].value


def numbered(form):
    return "".join(form.format(number, line) + "\n" for number, line in enumerate(BAD.splitlines(), 1))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        pytest.param(BAD, 10, id="plain"),
        pytest.param(BAD.replace("\n", "\r\n").encode("utf-16"), 10, id="powershell"),
        pytest.param(BAD.replace("\n", "  \r\n").encode("utf-8-sig"), 10, id="bom-and-trailing-spaces"),
        pytest.param(f"# caf\xe9\n{BAD}".encode("cp1252"), 11, id="windows-1252-comment"),
        pytest.param("".join(f"    {line}" for line in BAD.splitlines(True)), 10, id="indented"),
        pytest.param(numbered("{:6}\t{}"), 10, id="cat-n"),
        pytest.param(BAD.replace(" ", "\xa0"), 10, id="no-break-spaces"),
        pytest.param(numbered("{:3} {}").replace(": ", ":\xa0"), 10, id="web-viewer"),
        pytest.param(BAD.replace("image", "\x1b[36mimage\x1b[0m"), 10, id="colour-codes"),
        pytest.param(numbered("{} {}"), 10, id="unpadded-numbers"),
        pytest.param("k8s/web.yaml\n\n" + numbered("{:>3} | {}"), 12, id="title-and-gutter"),
        pytest.param(f"k8s/web.yaml\n\n{BAD}", 12, id="title"),
        pytest.param(f"$ kubectl get pod web -o yaml\n{BAD}", 11, id="prompt"),
        pytest.param(f"```yaml\n{BAD}```\n", 11, id="fence"),
        pytest.param(json.dumps(OBJECT, indent="\t"), 14, id="json"),
        pytest.param(json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}, indent=1), 18, id="json-list"),
        pytest.param(f"{SETTINGS}items:\n- {json.dumps(OBJECT)}", 5, id="hidden-in-items"),
        pytest.param(GOOD + "      <<: {image: nginx}\n", 13, id="hidden-in-a-merge"),
    ],
)
def test_one_pod_in_many_forms(check, write, content, line):
    for path, file in ((write("pod.txt", content), "pod.txt"), ("-", "<stdin>")):
        done = check(path, input=content)
        assert [(r["policy"], r["file"], r["line"]) for r in done.results] == [(DIGEST, file, line)]
        assert done.exit_code == 1


def test_a_folder_passes_over_what_is_no_manifest(check, write):
    others = {
        "k/.github/ci.yml": "on: push\njobs: {a: {if: '${{ x }}'}}",
        "k/empty.yaml": "",
        "k/play.yml": "- hosts: all",
        "k/skaffold.yaml": "apiVersion: skaffold/v4beta6\nkind: Config",
        "k/tsconfig.json": '{\n// comment\n"a": 1,}',
        "k/vars.yml.j2": "a: {{ b }}",
    }
    for name, text in {**others, "k/.deploy/pod.yaml": GOOD, "k/notes.txt": BAD}.items():
        write(name, text)
    done = check("k")
    assert (done.exit_code, done.json["passedOver"]) == (0, sorted(others))
    assert "Passed over 6 files" in check("k", output="text").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(GOOD.replace("apiVersion: v1\n", ""), "has no apiVersion", id="no-version"),
        pytest.param(GOOD.replace("kind:", "Kind:"), "has no kind", id="misspelt-kind"),
        pytest.param(GOOD.replace("  name: web", "\tname: web"), "invalid YAML", id="broken"),
        pytest.param(GOOD + "---\na: 1", "not a Kubernetes object", id="stray-document"),
        pytest.param("{apiVersion: v1, kind: Pod", "invalid YAML", id="broken-flow"),
        pytest.param(json.dumps([OBJECT]), "bare list", id="array"),
        pytest.param(json.dumps(OBJECT)[:-9], "invalid JSON", id="cut-off-json"),
        pytest.param(GOOD.encode("utf-16-le"), "UTF-8", id="utf-16-without-mark"),
        pytest.param(GOOD.replace("spec:", "Spec:"), 'did you mean "spec"', id="misspelt-spec"),
        pytest.param(GOOD + "  initcontainers: [{image: a}]", 'did you mean "initContainers"', id="misspelt-list"),
        pytest.param(GOOD.replace("Pod", "pod"), 'did you mean "Pod"', id="lower-case-kind"),
    ],
)
def test_a_broken_manifest_never_passes_even_in_a_folder(check, write, text, message):
    write("k/a.yaml", text)
    write("k/b.yaml", SETTINGS)
    done = check("k")
    assert done.exit_code == 2
    assert message in done.stderr
    assert done.json["problems"][0]["file"] == "k/a.yaml"


def test_an_unknown_field_hides_neither_a_denial_nor_itself(check, write):
    write("good.yaml", GOOD + "  newField: 1")
    assert (check("good.yaml").json["summary"]["pass"], check("good.yaml").exit_code) == (0, 2)
    assert check("--allow-unknown", "good.yaml").exit_code == 0
    done = check(write("bad.yaml", BAD + "  newField: 1"))
    assert (done.exit_code, done.verdicts, len(done.json["problems"])) == (1, {DIGEST: "fail"}, 1)


def test_a_bad_document_does_not_hide_the_others(check, write):
    done = check(write("a.yaml", f"a: b: c\n---\n{BAD}"))
    assert (done.exit_code, done.verdicts) == (2, {DIGEST: "fail"})


@pytest.mark.parametrize("text", ["", "# nothing\n---\n", "a: 1", "apiVersion: v1\nkind: List\nitems: []"])
def test_no_objects_is_an_error(check, write, text):
    write("k/a.yaml", text)
    assert [check(path).exit_code for path in ("k", "k/a.yaml", "absent.yaml")] == [2, 2, 2]


@pytest.fixture
def packages(write, renderers):
    write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0")
    write("chart/values.yaml", "image: nginx")
    template = GOOD.replace(PINNED, "{{ .Values.image }}")
    write("chart/templates/pod.yaml", template.replace("metadata:", "metadata:\n  namespace: {{ .Release.Namespace }}"))
    write("app/pod.yaml", GOOD)
    write("app/patch.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {securityContext: null}")
    write("app/kustomization.yaml", "resources: [pod.yaml]\npatches: [{path: patch.yaml}]")


def test_charts_and_kustomizations_are_rendered(check, write, packages):
    found = [(r["policy"], r["entry"], r["resource"]["namespace"]) for r in check("-n", "a", ".").results]
    assert found == [(NON_ROOT, "app", "a"), (DIGEST, "chart", "a")]
    assert check("--values", write("pinned.yaml", f"image: {PINNED}"), "chart/Chart.yaml").exit_code == 0
    assert "helm template CHART | admit check -" in check("chart/templates/pod.yaml").stderr


def test_a_renderer_that_fails_or_is_missing(check, write, packages, monkeypatch):
    write("chart/templates/more.yaml", '{{ required "set the name" .Values.name }}')
    done = check("chart")
    assert done.exit_code == 2 and "set the name" in done.stderr
    monkeypatch.setenv("PATH", "")
    done = check("app")
    assert done.exit_code == 2 and "kubectl is needed" in done.stderr


def test_changed_files(check, write, packages):
    assert check("--changed", write("ci.yml", "on: push")).exit_code == 0
    done = check("--changed", "ci.yml", "chart/values.yaml", "chart/templates/pod.yaml", "app/patch.yaml")
    assert [result["policy"] for result in done.results] == [NON_ROOT, DIGEST]


@pytest.mark.slow
def test_a_large_input_gives_the_same_report_from_several_processes(write):
    pods = [(BAD if n % 7 == 0 else GOOD).replace("name: web", f"name: web-{n}") for n in range(4000)]
    write("all.yaml", "---\n".join([*pods, "a: b: c"]))
    done = run_admit("check", "-o", "json", "all.yaml")
    report = json.loads(done.stdout)
    found = [(result["resource"]["name"], result["line"]) for result in report["results"]]
    assert found == [(f"web-{n}", 13 * n + 10) for n in range(0, 4000, 7)]
    assert (done.returncode, report["problems"][0]["line"]) == (2, 13 * 4000 + 1)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(30))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 150}*a{n}{']' * 150}\n" for n in range(30))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(SETTINGS + BOMB, "aliases expand", id="alias-bomb"),
        pytest.param(f"{SETTINGS}a: &a {'x' * 10**6}\nb: [{'*a,' * 10**5}]", "aliases expand", id="long-alias"),
        pytest.param(SETTINGS + CHAIN, limits.TOO_DEEP, id="nesting-through-aliases"),
        pytest.param(SETTINGS + "a: " + "[" * 10**6, limits.TOO_DEEP, id="flow-nesting"),
        pytest.param(SETTINGS + "a:\n" + "- " * 10**6, limits.TOO_DEEP, id="block-nesting"),
        pytest.param('{"a":' * 10**6, limits.TOO_DEEP, id="json-nesting"),
        pytest.param(SETTINGS + "a: " + "{{ " * 10**5, "never closed", id="open-tags"),
        pytest.param(SETTINGS + "{% if a %}\n" * 10**5, "nested more than", id="template-nesting"),
        pytest.param(None, "larger than 512 MiB", id="size"),
    ],
)
@pytest.mark.slow
def test_limits_under_a_cap_on_memory_and_time(write, text, message):
    write("in.yaml", text or "")
    if text is None:
        os.truncate("in.yaml", limits.MAX_FILE_BYTES + 1)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = subprocess.run([*ADMIT, "check", "in.yaml"], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2
    assert message in done.stderr


def test_an_object_that_a_forgotten_separator_hides_is_named(check, write):
    write("pods.yaml", f"{GOOD}---\n{BAD}{GOOD}")
    done = check("pods.yaml")
    line = (GOOD + BAD).count("\n") + 2
    assert done.exit_code == 0 and done.stderr.count("warning:") == 1
    assert f'pods.yaml:{line}:1: warning: "apiVersion" is written again' in done.stderr
    assert "warning" not in check(write("pods.yaml", f"{GOOD}---\n{GOOD}")).stderr
