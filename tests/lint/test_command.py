"""`admit lint` on files: exit statuses, outputs, exceptions, CRDs, Kyverno policies and files as people save them."""

# ruff: noqa: E501  A table reads best with one case to a line.

import json
import re
import textwrap
from typing import get_args

import pytest
import yaml
from click.testing import CliRunner

from tests.lint.policies import EACH, notes_of, policy_text
from tests.support import ROOT, shared
from webhook.cli import main
from webhook.lint.notes import CheckName

GOOD = policy_text("pod.spec.hostname", name="good")
TYPO = policy_text("pod.spec.hostnam", name="typo")
UNUSED = policy_text("pod.spec.hostname", params={"spare": 1})
SIZE = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "free": {"x-kubernetes-preserve-unknown-fields": True}},
}
VERSION = {"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": SIZE}}}}


def document(api_version, kind, name, **spec):
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})


def crd(versions=(VERSION,)):
    spec = {"group": "a.io", "names": {"kind": "Widget"}, "versions": versions}
    return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.a.io", **spec)


def exception(policy, **more):
    return document(
        "admit.dev/v1", "PolicyException", "e", policies=[policy], match={"names": ["a"]}, reason="b", **more
    )


def kyverno(name, *bodies):
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    rules = [{"name": f"r{index}", "match": match, **body} for index, body in enumerate(bodies)]
    return document("kyverno.io/v1", "ClusterPolicy", name, rules=rules)


VALIDATE = {"validate": {"pattern": {"spec": {"=(hostPID)": False}}}}
GENERATE = {"generate": {"kind": "ConfigMap"}}


@pytest.fixture
def lint(tmp_path, monkeypatch):
    """Saves the texts as 0.yaml, 1.yaml and so on, and lints their folder."""
    monkeypatch.chdir(tmp_path)

    def run(texts, *arguments):
        for index, text in enumerate(texts):
            (tmp_path / f"{index}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return CliRunner().invoke(main, ["lint", *(arguments or ["-o", "json", "."])], catch_exceptions=False)

    return run


def found(result):
    return [f"{each['file']} {each['level']} {each['check']}" for each in json.loads(result.stdout)["problems"]]


CASES = {
    "clean": ([GOOD], 0, []),
    "error": ([GOOD, TYPO], 1, ["1.yaml error unknown-field"]),
    "warning": ([UNUSED], 0, ["0.yaml warning unused"]),
    "no-policies": (["a: 1"], 2, [" error invalid"]),
    "bad-yaml-hides-nothing": (["a: [", TYPO], 2, ["0.yaml error invalid", "1.yaml error unknown-field"]),
    "bad-policy-hides-nothing": ([policy_text("nope(") + "---\n" + TYPO], 2, ["0.yaml error invalid", "0.yaml error unknown-field"]),
    "same-name": ([GOOD, GOOD], 2, ["1.yaml error invalid"]),
    "same-name-in-both-formats": ([GOOD, kyverno("good", VALIDATE)], 2, ["1.yaml error invalid"]),
    "unknown-check": ([policy_text("pod", annotations={"admit.dev/lint-ignore": "unusd"})], 0, ["0.yaml warning unknown-name"]),
    "exception": ([GOOD, exception("good", rules=["r"], expires="2999-01-01")], 0, []),
    "exception-for-bundled": ([exception("require-image-digest", rules=["image-digest"])], 0, []),
    "exception-misspelt": ([exception("require-image-digests")], 1, ["0.yaml error unknown-name"]),
    "exception-unknown-rule": ([GOOD, exception("good", rules=["zzz"])], 1, ["1.yaml error unknown-name"]),
    "exception-for-elsewhere": ([exception("zzz")], 0, ["0.yaml warning unknown-name"]),
    "exception-for-broken": ([policy_text("nope("), exception("p")], 2, ["0.yaml error invalid"]),
    "exception-for-kyverno": ([kyverno("k", VALIDATE), exception("k", rules=["r0"])], 0, []),
    "exception-expired": ([GOOD, exception("good", expires="2020-01-01")], 0, ["1.yaml warning expired"]),
    "crd": ([crd(), policy_text("object.spec.size > `1` && object.spec.free.a.b && object.metadata.name", "Widget")], 0, []),
    "crd-field": ([crd(), policy_text("object.spec.sise", "Widget.a.io")], 1, ["1.yaml error unknown-field"]),
    "crd-type": ([crd(), policy_text("object.spec.size == '1'", "Widget")], 1, ["1.yaml error never-equal"]),
    "crd-kind": ([crd(), policy_text("object", "Widgets.a.io")], 0, ["1.yaml warning unknown-kind"]),
    "crd-of-other-group": ([crd(), policy_text("object.spec.sise", "Widget.example.com")], 0, []),
    "crd-without-sense": ([crd([1, {"schema": {"openAPIV3Schema": {"type": []}}}]), policy_text("object.a", "Widget")], 0, []),
    "extends": ([document("admit.dev/v1", "Policy", "a", extends="builtin:pod-security/restricted", match={"kinds": ["Pod"]})], 0, []),
    "extends-when": ([document("admit.dev/v1", "Policy", "a", extends="builtin:core", when="pod.sepc")], 1, ["0.yaml error unknown-field"]),
    "extends-params": ([document("admit.dev/v1", "Policy", "a", extends="builtin:core", params={"resources": [{"cpu": 1}]})], 1, ["0.yaml error argument-type"]),
    "kyverno-pattern-typo": ([kyverno("k", {"validate": {"pattern": {"spec": {"=(hostPid)": False}}}})], 0, ["0.yaml warning unknown-field"]),
}  # fmt: skip


@pytest.mark.parametrize(("texts", "status", "problems"), CASES.values(), ids=CASES)
def test_status_and_problems(lint, texts, status, problems):
    result = lint(texts)
    assert (result.exit_code, found(result)) == (status, problems), result.stdout


def test_strict_fails_on_a_warning(lint):
    assert lint([UNUSED], "--strict", ".").exit_code == 1


def test_a_list_of_crds_among_the_files_counts(lint):
    listed = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(crd())]})
    assert found(lint([listed, policy_text("object.spec.sise", "Widget")])) == ["1.yaml error unknown-field"]


def test_crd_option(lint):
    texts = [policy_text("object.spec.sise", "Widget"), crd()]
    assert lint(texts, "0.yaml").exit_code == 0
    assert 'did you mean "size"?' in lint(texts, "--crd", "1.yaml", "0.yaml").stdout
    assert "no CustomResourceDefinition" in lint(texts, "--crd", "0.yaml", "0.yaml").stderr


def test_github_output(lint):
    line = TYPO.splitlines().index("  - assert: pod.spec.hostnam") + 1
    assert lint([TYPO], "-o", "github", ".").stdout.splitlines() == [
        f'::error file=0.yaml,line={line},title=unknown-field::rule "r": unknown field "hostnam" in PodSpec'
        '%0Adid you mean "hostname"?',
        "1 policy: 1 error",
    ]


def test_a_policy_cannot_act_on_the_terminal(lint):
    output = lint([policy_text('pod.spec."\\u001b[2J"'), kyverno("\x1b[2J", VALIDATE)], ".").stdout
    assert "\x1b" not in output and output.count("\\x1b[2J") == 2


def test_every_kyverno_policy_gets_its_verdict(lint):
    texts = [kyverno("a", {"validate": {"patern": {}}}), kyverno("b", GENERATE), kyverno("c", GENERATE, VALIDATE)]
    result = lint([*texts, kyverno("d", VALIDATE), kyverno("d", GENERATE)])
    assert [(each["name"], each["verdict"], each["leftOut"]) for each in json.loads(result.stdout)["kyverno"]] == [
        ("a", "invalid", {}),
        ("b", "unsupported", {"r0": ["generate"]}),
        ("c", "partial", {"r0": ["generate"]}),
        ("d", "unchanged", {}),
        ("d", "unsupported", {"r0": ["generate"]}),
    ]
    assert result.exit_code == 2
    text = lint([], "2.yaml", "3.yaml")
    assert text.exit_code == 1
    assert "runs in part    ClusterPolicy c  2.yaml  (needs generate)\n\nKyverno: 1 of 2 run unchanged" in text.stdout
    assert lint([], "--skip-unsupported", "2.yaml").exit_code == 0


@pytest.mark.parametrize("folder", ["policies", "examples"])
def test_no_false_alarm_on_what_is_shipped(lint, folder):
    result = lint([], "-o", "json", str(ROOT / folder))
    assert (result.exit_code, found(result)) == (0, [])


def test_no_false_alarm_on_public_kyverno_policies(lint):
    result = lint([], "-o", "json", str(shared("conformance/kyverno/policies")))
    assert found(result) == []
    assert {each["verdict"] for each in json.loads(result.stdout)["kyverno"]} == {"unchanged"}


def test_every_check_is_documented():
    documented = set(re.findall(r"^\| `([a-z-]+)` \| (?:error|warning) ", (ROOT / "docs/lint.md").read_text(), re.M))
    assert documented == set(get_args(CheckName))


SAVED = """\
# Équipe plate-forme, 東京
apiVersion: admit.dev/v1
kind: Policy
metadata: {name: saved}
spec:
  match: {kinds: [Workload]}
  rules:
    - name: r
      assert: >-
        object.metadata.labels."équipe" == 'né'
        && pod.spec.hostnam
      message: déjà vu
"""
FORMS = {
    "plain": SAVED.encode(),
    "crlf": SAVED.replace("\n", "\r\n").encode(),
    "bom": SAVED.encode("utf-8-sig"),
    "utf-16": SAVED.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + SAVED).encode("utf-16-be"),
    "trailing-spaces": SAVED.replace("\n", "  \n").encode(),
    "no-last-newline": SAVED.rstrip().encode(),
    "wide-gaps": SAVED.replace(": ", ":   ").encode(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_a_policy_as_people_save_it(lint, tmp_path, data):
    (problem,) = json.loads(lint([data]).stdout)["problems"]
    assert (problem["line"], problem["column"], problem["help"]) == (11, 21, 'did you mean "hostname"?')
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a"}]}}
    arguments = ["check", "-p", "0.yaml", "-o", "json", "-"]
    assert CliRunner().invoke(main, arguments, input=json.dumps(pod)).stderr.startswith("0.yaml:11:21: error")
    # The typo is mended in whichever encoding the file has.
    for encoding in ("utf-8", "utf-16-be"):
        data = data.replace("stnam".encode(encoding), "stPID".encode(encoding))
    (tmp_path / "0.yaml").write_bytes(data)
    result = CliRunner().invoke(main, arguments, input=json.dumps(pod))
    (record,) = json.loads(result.stdout)["results"]
    assert (record["message"], record["field"]) == ("déjà vu", 'metadata.labels."équipe"')


HUGE = {
    "doubling-lists": {"variables": {"v0": "containers"} | {f"v{n + 1}": f"[v{n}, v{n}, [v{n}]]" for n in range(60)}, "assertion": "v60[][].a"},
    "doubling-maps": {"variables": {"v0": "pod"} | {f"v{n + 1}": f"{{a: v{n}, b: v{n}}}" for n in range(60)}, "assertion": "v60.c"},
    "deep": {"assertion": "not_null(" * 150 + "c.nme" + ")" * 150, "forEach": EACH},
    "many-typos": {"assertion": "length([" + ", ".join(f"pod.spec.x{n}" for n in range(3000)) + "]) > `0`"},
}  # fmt: skip


@pytest.mark.parametrize("arguments", HUGE.values(), ids=HUGE)
def test_work_is_bounded(arguments):
    assert 1 <= len(notes_of(policy_text(**arguments))) <= 100


def test_many_warnings_hide_no_error():
    globs = ", ".join(f"glob_match('^a{n}', object.kind)" for n in range(120))
    notes = notes_of(policy_text(f"contains([{globs}], `true`) && pod.spec.hostnam"))
    assert [note.subject for note in notes if note.level == "error"] == ["hostnam"]


def test_a_policy_that_is_not_checked_to_its_end_is_never_clean():
    text = policy_text(**HUGE["many-typos"], annotations={"admit.dev/lint-ignore": "unknown-field"})
    assert [note.check for note in notes_of(text)] == ["unchecked"]


@pytest.mark.parametrize(
    ("assertion", "status", "word"),
    [pytest.param("pod.spec.hostnam", 1, "hostnam", id="note"), pytest.param("lenght(pod)", 2, "lenght", id="error")],
)
def test_a_policy_inside_a_list_keeps_its_line_and_caret(lint, assertion, status, word):
    items = ("- " + textwrap.indent(each, "  ").lstrip() for each in (GOOD, policy_text(assertion)))
    text = "apiVersion: v1\nkind: List\nitems:\n" + "".join(items)
    number, line = next((number, line) for number, line in enumerate(text.split("\n"), 1) if line.endswith(assertion))
    result = lint([text], "0.yaml")
    assert result.exit_code == status
    assert result.stdout.startswith(f"0.yaml:{number}:{line.index(word) + 1}: error: ")
    assert f"{number:>5} | {line}\n      | {' ' * line.index(word)}{'^' * len(word)}\n" in result.stdout
