"""`admit fix` on plain files."""

import codecs
import json
import os
import signal
from pathlib import Path

import pytest

from tests.fix.examples import AS_ROOT, FILLED, FIXED, NON_ROOT, WEB, files, needs_label, policy, text
from tests.support import ROOT, run_admit
from tests.support.git import commit, git
from webhook.documents import read_file
from webhook.fix.run import Fixer

SAVED = {
    "plain": str.encode,
    "crlf-and-mark": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "no-final-break": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_only_the_missing_lines_are_added(fix, write, save):
    os.chmod(write("web.yaml", save(WEB)), 0o640)
    done = fix(*NON_ROOT, "web.yaml")
    assert (done.exit_code, files(), os.stat("web.yaml").st_mode & 0o777) == (0, {"web.yaml": save(FIXED)}, 0o640)
    assert "set spec.template.spec.containers[0].securityContext.runAsNonRoot to true" in done.stdout
    assert "Try out:\n  runAsNonRoot stops an image that runs as root" in done.stdout
    assert done.stdout.endswith("Fixed 1 finding in 1 file.\n")
    assert fix(*NON_ROOT, "web.yaml").stdout.endswith("Changed nothing.\n")


def test_what_is_left_is_explained_and_decides_the_status(fix, check, write):
    write("web.yaml", WEB)
    done = fix(".")
    assert (done.exit_code, text("web.yaml")) == (1, FIXED)
    assert '"defaultLimits" gives no value for cpu; give one in a policy that `extends`' in done.stdout
    assert "pass --pin-images" in done.stdout
    write("web.yaml", WEB)
    done = fix("-o", "json", ".")
    assert json.loads(done.stdout) == check(".").json and "Left:" in done.stderr


def test_an_authors_value_needs_overwrite(fix, write):
    write("web.yaml", AS_ROOT)
    done = fix(*NON_ROOT, ".")
    assert (done.exit_code, text("web.yaml")) == (1, AS_ROOT) and "pass --overwrite" in done.stdout
    assert (fix(*NON_ROOT, "--overwrite", ".").exit_code, text("web.yaml")) == (0, FIXED)


def test_several_items_leave_a_list(fix, write):
    added = "        securityContext: {capabilities: {add: [%s]}}\n"
    write("web.yaml", WEB + added % "SYS_ADMIN, CHOWN, NET_ADMIN, KILL")
    assert fix("-p", "builtin:pod-security/baseline", "--overwrite", ".").exit_code == 0
    assert text("web.yaml") == WEB + added % "CHOWN, KILL"


def test_an_anchor_is_not_edited_for_an_object_that_needs_no_change(fix, write):
    head = "- apiVersion: v1\n  kind: Pod\n  metadata: {name: %s}\n  spec:\n"
    first = head % "a" + "    containers: &all\n    - {name: app, image: web}\n"
    second = head % "b" + "    securityContext: {runAsNonRoot: true}\n    containers: *all\n"
    listed = f"apiVersion: v1\nkind: List\nitems:\n{first}{second}"
    done = fix(*NON_ROOT, write("all.yaml", f"{WEB}---\n{listed}---\n{WEB}"))
    assert (done.exit_code, text("all.yaml")) == (1, f"{FIXED}---\n{listed}---\n{FIXED}")
    assert "all.yaml:17 cannot be edited" in done.stdout


@pytest.mark.parametrize(("pairs", "is_edited"), [(1, True), (10, True), (11, False)])
def test_items_that_cannot_be_edited_leave_the_rest_of_a_list_to_be_fixed(fix, write, pairs, is_edited):
    head = "- apiVersion: v1\n  kind: Pod\n  metadata: {name: %s}\n  spec:\n"
    pair = head % "aN" + "    containers: &allN\n    - {name: app, image: web}\n"
    pair += head % "bN" + "    securityContext: {runAsNonRoot: true}\n    containers: *allN\n"
    shared = "".join(pair.replace("N}", f"{n}}}").replace("allN", f"all{n}") for n in range(pairs))
    plain = head % "c" + "    containers:\n    - name: app\n      image: web\n"
    filled = "      securityContext:\n        runAsNonRoot: true\n" * is_edited
    done = fix(*NON_ROOT, write("all.yaml", f"apiVersion: v1\nkind: List\nitems:\n{shared}{plain}"))
    assert text("all.yaml") == f"apiVersion: v1\nkind: List\nitems:\n{shared}{plain}{filled}"
    assert done.exit_code == 1 and "all.yaml:4 cannot be edited: the anchor &all0" in done.stdout


def test_variables_stay(fix, write):
    content = WEB.replace("{name: web}", "{name: ${NAME}}").replace("1.29", "${TAG:=1}")
    assert (fix(*NON_ROOT, write("web.yaml", content)).exit_code, text("web.yaml")) == (0, content + FILLED)


def test_the_diff_applies_and_nothing_is_written(fix, write):
    names = {"plain": "a/web.yaml", "crlf-and-mark": "b c.yaml", "no-final-break": 'd"\t.yaml'}
    for form, name in names.items():
        write(name, SAVED[form](WEB))
    commit()
    before, done = files(), fix(*NON_ROOT, "--diff", ".")
    assert (done.exit_code, files()) == (1, before) and "Would fix 3 findings in 3 files." in done.stderr
    git("apply", write(".git/fix.patch", done.stdout_bytes))
    assert files() == {name: SAVED[form](FIXED) for form, name in names.items()}


def test_standard_input_is_filtered(fix, write):
    done = fix(*NON_ROOT, "-", input=WEB)
    assert (done.exit_code, done.stdout, files()) == (0, FIXED, {}) and "1 allowed" in done.stderr
    assert fix(*NON_ROOT, "-", input=AS_ROOT).stdout == AS_ROOT
    assert fix("-", write("web.yaml", WEB), input=WEB).exit_code == fix("--diff", "-o", "json", ".").exit_code == 2


def test_a_pipe_is_still_judged_when_another_file_is_fixed(fix, write):
    reading, writing = os.pipe()
    os.write(writing, WEB.encode())
    os.close(writing)
    done = fix(*NON_ROOT, write("web.yaml", WEB), f"/dev/fd/{reading}")
    os.close(reading)
    assert (done.exit_code, text("web.yaml")) == (1, FIXED) and "is not a regular file" in done.stdout


SECRET = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: 'ENC[AES256_GCM,data:x]'}\nsops: {}\n"


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("web.yaml", WEB + SECRET, "is encrypted"),
        ("web.yaml", WEB.replace("'nginx:1.29'", "{{ image }}"), "in a template"),
        ("web.yaml.j2", WEB, "is a template"),
    ],
)
def test_some_files_are_never_edited(fix, write, name, content, why):
    done = fix(*NON_ROOT, write(name, content))
    assert (done.exit_code, text(name)) == (1, content) and why in done.stdout


def test_a_link_is_followed_only_within_the_paths(fix, write):
    write("elsewhere/web.yaml", WEB)
    os.mkdir("app")
    os.symlink("../elsewhere/web.yaml", "app/link.yaml")
    for path in ("app", "app/link.yaml"):
        assert "leads outside the paths given" in fix(*NON_ROOT, path).stdout and text("app/link.yaml") == WEB
    assert fix(*NON_ROOT, ".").exit_code == 0
    assert os.path.islink("app/link.yaml") and text("elsewhere/web.yaml") == FIXED


def test_a_file_that_cannot_be_written_is_left_and_the_others_are_fixed(fix, write):
    os.chmod(write("a.yaml", WEB), 0o444)
    done = fix(*NON_ROOT, "a.yaml", write("b.yaml", WEB))
    assert (done.exit_code, text("a.yaml"), text("b.yaml")) == (1, WEB, FIXED) and "read-only" in done.stdout


def test_nothing_is_written_if_a_file_changes_meanwhile(fix, write, monkeypatch):
    run = Fixer.run
    monkeypatch.setattr(Fixer, "run", lambda self: (run(self), write("b.yaml", AS_ROOT)))
    done = fix(*NON_ROOT, write("a.yaml", WEB), write("b.yaml", WEB))
    assert (done.exit_code, text("a.yaml"), text("b.yaml")) == (2, WEB, AS_ROOT)


def test_an_interrupt_does_not_leave_half_of_the_files_written(fix, write, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    done = fix(*NON_ROOT, write("a.yaml", WEB), write("b.yaml", WEB))
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (text("a.yaml"), text("b.yaml"), "Try out" in done.stdout) == (FIXED, FIXED, True)


@pytest.mark.parametrize("paths", [["m"], ["m/ns.yaml"], ["--changed", "m/ns.yaml"]], ids=" ".join)
def test_an_edit_that_harms_an_object_through_a_look_up_is_dropped(fix, write, paths):
    write("p/a.yaml", policy(needs_label("tier"), "Namespace"))
    write(
        "p/b.yaml",
        policy("{name: tier, assert: namespaceObject.metadata.labels.tier == `null`}").replace("own", "other"),
    )
    write("m/ns.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: default}\n")
    write("m/web.yaml", WEB)
    done = fix("-p", "p", *NON_ROOT, *paths)
    assert "other/tier would object to Deployment default/web" in done.output
    assert "tier" not in text("m/ns.yaml") and text("m/web.yaml") == (FIXED if paths == ["m"] else WEB)


def test_a_workload_that_a_kyverno_rule_looks_up_is_left_for_an_object_outside_the_paths(fix, write):
    call = {"urlPath": "/apis/apps/v1/namespaces/default/deployments/web", "jmesPath": "metadata.labels.team || ''"}
    deny = {"conditions": {"all": [{"key": "{{ team }}", "operator": "Equals", "value": "x"}]}}
    rule = {"name": "r", "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]}, "validate": {"deny": deny}}
    spec = {"validationFailureAction": "Enforce", "rules": [rule | {"context": [{"name": "team", "apiCall": call}]}]}
    kyverno = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "k"}, "spec": spec}
    write("p/a.yaml", policy(needs_label("team")))
    write("p/b.json", json.dumps(kyverno))
    write("m/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n")
    done = fix("-p", "p", write("m/web.yaml", WEB))
    assert "k/r would object to ConfigMap default/map" in done.output and text("m/web.yaml") == WEB


def test_what_admission_would_fill_in_is_written_all_the_same(fix, check, write):
    write("p.yaml", policy(needs_label("team"), more="  mutate: true\n"))
    assert check("-p", "p.yaml", write("web.yaml", WEB)).exit_code == 0
    assert fix("-p", "p.yaml", "web.yaml").exit_code == 0 and "team: x" in text("web.yaml")
    os.chmod(write("web.yaml", WEB), 0o444)
    assert fix("-p", "p.yaml", "web.yaml").exit_code == 0


def test_changed_and_since_narrow_what_is_edited(fix, write):
    write("old.yaml", old := WEB.replace("name: web", "name: old"))
    commit()
    for arguments in (["--since", "HEAD"], ["--changed", "new.yaml"]):
        write("new.yaml", WEB)
        assert fix(*NON_ROOT, *arguments).exit_code == 0
        assert (text("old.yaml"), text("new.yaml")) == (old, FIXED)


def test_the_pre_commit_hook_edits_only_the_files_of_the_commit(fix, write):
    [hook] = [each for each in read_file(ROOT / ".pre-commit-hooks.yaml")[0].value if each["id"] == "admit-fix"]
    write(".admit.yaml", f"apiVersion: admit.dev/v1\nkind: Settings\npolicies: [{NON_ROOT[1]}]\n")
    write("other.yaml", WEB)
    assert fix(*hook["entry"].split()[2:], write("web.yaml", WEB), write("notes.txt", "text")).exit_code == 0
    assert (text("web.yaml"), text("other.yaml")) == (FIXED, WEB)


def apply_suggestions(results):
    """Makes the distinct fixes of SARIF results, as an editor would."""
    changes = [change for result in results for fix in result.get("fixes", ()) for change in fix["artifactChanges"]]
    parts = {
        (change["artifactLocation"]["uri"], *each["deletedRegion"].values(), each["insertedContent"]["text"])
        for change in changes
        for each in change["replacements"]
    }
    for file, line, column, end_line, end_column, new in sorted(parts, reverse=True):
        lines = text(file).splitlines(keepends=True)
        start, end = (len("".join(lines[: row - 1])) + at - 1 for row, at in ((line, column), (end_line, end_column)))
        Path(file).write_text(text(file)[:start] + new + text(file)[end:])


def test_sarif_suggests_the_same_edits(fix, check, write):
    item = "- " + WEB.partition("\n")[2].replace("\n", "\n  ").rstrip(" ")
    write("list.yaml", "apiVersion: v1\nkind: List\nitems:\n" + item + item.replace("name: web", "name: api"))
    write("two.yaml", f"{WEB}---\n{AS_ROOT}---\n{WEB}")
    write(
        "web.json",
        json.dumps(
            read_file("two.yaml")[0].value | {"metadata": {"annotations": {"a": "é😀"}, "name": "j"}},
            ensure_ascii=False,
        ),
    )
    before, policies = files(), ("-p", "builtin:pod-security/restricted")
    results = json.loads(check(*policies, ".", output="sarif").stdout)["runs"][0]["results"]
    assert files() == before
    apply_suggestions(results[:1])
    assert {each["resource"]["name"] for each in check(*policies, "list.yaml").results} == {"api"}
    write("list.yaml", before["list.yaml"])
    apply_suggestions(results)
    suggested = files()
    for name, data in before.items():
        write(name, data)
    fix(*policies, ".")
    assert files() == suggested != before


def test_only_the_first_results_of_a_large_object_repeat_its_fix(check, write):
    write("web.yaml", WEB + "".join(f"      - name: c{number}\n        image: x\n" for number in range(29)))
    results = json.loads(check(*NON_ROOT, ".", output="sarif").stdout)["runs"][0]["results"]
    assert ["fixes" in each for each in results] == [True] * 20 + [False] * 10
    apply_suggestions(results[:1])
    assert check(*NON_ROOT, ".").results == []


def test_a_remedy_does_not_find_its_own_object_in_the_cluster(fix, write):
    named = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\n".format
    rule = needs_label("others", '{{ join(`"-"`, sort(maps[].metadata.name)) }}')
    write("p.yaml", policy(rule, "ConfigMap", more="  data: [{name: maps, kind: ConfigMap}]\n"))
    write("cluster.yaml", named("c"))
    write("m/a.yaml", named("a"))
    write("m/b.yaml", named("b"))
    assert fix("-p", "p.yaml", "--cluster", "cluster.yaml", "m").exit_code == 0
    assert [text(f"m/{name}.yaml").split()[-1] for name in "ab"] == ["b-c", "a-c"]


def test_nothing_is_written_if_a_file_has_gone_in_the_meantime(fix, write, monkeypatch):
    write("a.yaml", WEB)
    write("b.yaml", WEB)
    monkeypatch.setattr("webhook.cli.fix.render_summary", lambda *given: os.remove("b.yaml") or "")
    done = fix(*NON_ROOT, ".")
    assert (done.exit_code, text("a.yaml")) == (2, WEB)
    assert "b.yaml: error: nothing was written, since it no longer exists" in done.stderr


@pytest.mark.slow
def test_many_files_are_shared_among_processes(write):
    padding = "# padding\n" * 300
    for number in range(400):
        write(f"{number}.yaml", padding + WEB)
    assert run_admit("fix", *NON_ROOT, ".").returncode == 0
    assert set(files().values()) == {(padding + WEB + FILLED).encode()}


def test_against_a_cluster(fix, write, cluster):
    done = fix(*NON_ROOT, "--kubeconfig", cluster.kubeconfig, write("web.yaml", WEB))
    assert (done.exit_code, text("web.yaml")) == (0, FIXED), done.output
