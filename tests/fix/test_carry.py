"""The check after the edits builds on the one before them, and still says what `admit check` says."""

import json

import pytest

from tests.fix.examples import AS_ROOT, FIXED, NON_ROOT, WEB, needs_label, policy, text
from webhook.check.run import Checker

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n"
ITEM = "- " + WEB.partition("\n")[2].replace("\n", "\n  ").rstrip(" ")
TREES = {
    "moved-down": {"a.yaml": f"{WEB}---\n{AS_ROOT}---\n# nothing\n---\n{FIXED}---\n{WEB}---\n{MAP}", "b.yaml": AS_ROOT},
    "lists": {"a.yaml": f"apiVersion: v1\nkind: List\nitems:\n{ITEM}{ITEM}---\n{MAP}", "b.yaml": MAP},
    "strays": {"a.yaml": f"{WEB}---\nother: thing\n", "b.yaml": "other: thing\n", "c.yaml": WEB},
    "flaws": {"a.yaml": f"{WEB}---\n{MAP}wrong: 1\n---\n{MAP}data: 1\n", "b.yaml": WEB + "bad: [\n", "c.yaml": WEB},
    "variables": {"a.yaml": WEB.replace("1.29", "${TAG}"), "b.yaml": WEB.replace("1.29", "{{ tag }}"), "c.yaml": WEB},
}


def reports_alike(fix, check, write, files, *options):
    """Whether the report of a fix is that of a check afterwards, in two formats. The first lists what passed too."""
    for output in ("junit", "json"):
        for name, content in files.items():
            write(f"m/{name}", content)
        fixed, checked = fix(*options, "-o", output, "m"), check(*options, "m", output=output)
        assert "Fixed" in fixed.stderr and (fixed.stdout, fixed.exit_code) == (checked.stdout, checked.exit_code)
    return json.loads(fixed.stdout)


@pytest.mark.parametrize("files", TREES.values(), ids=TREES)
def test_the_report_is_that_of_a_check(fix, check, write, files):
    reports_alike(fix, check, write, files, *NON_ROOT)


@pytest.mark.parametrize("value", ["${TEAM}", '{{ `"{"` }}{ team }}'])
def test_a_value_that_reads_as_a_placeholder_is_checked_as_one(fix, check, write, value):
    write("p.yaml", policy(needs_label("team", value), "ConfigMap"))
    write("q.yaml", policy(needs_label("team", "x").replace("!= `null`", "!= `1`"), "ConfigMap").replace("own", "q"))
    write("m/a.yaml", MAP)
    options = ("-p", "p.yaml", "-p", "q.yaml", "m")
    assert json.loads(fix("-o", "json", *options).stdout) == check(*options).json


def test_what_looks_an_edited_object_up_is_checked_again(fix, check, write):
    write("p/a.yaml", policy(needs_label("tier"), "Namespace"))
    write("p/b.yaml", policy("{name: tier, assert: namespaceObject.metadata.labels.tier}").replace("own", "other"))
    files = {"ns.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: default}\n", "web.yaml": WEB}
    assert reports_alike(fix, check, write, files, "-p", "p")["summary"]["fail"] == 0


def test_an_object_is_judged_once_in_each_form(fix, write, monkeypatch):
    judged, judge = [], Checker.judge
    monkeypatch.setattr(Checker, "judge", lambda *given: judged.append(given[2].file) or judge(*given))
    write("a.yaml", f"{WEB}---\n{FIXED}")
    write("b.yaml", MAP)
    assert (fix(*NON_ROOT, ".").exit_code, text("a.yaml")) == (0, f"{FIXED}---\n{FIXED}")
    assert judged == ["a.yaml", "a.yaml", "b.yaml", "a.yaml"]


def test_of_two_namesakes_the_same_one_is_looked_up_after_the_edits(fix, check, write):
    space = "apiVersion: v1\nkind: Namespace\nmetadata: {name: default, labels: {env: %s}}\n"
    rule = "{name: dev, assert: namespaceObject.metadata.labels.env == 'dev'}"
    write("p/a.yaml", policy(needs_label("team"), "ConfigMap"))
    write("p/b.yaml", policy(rule, "ConfigMap").replace("own", "other"))
    # Its flaw has the second file judged again, and the first is spared.
    files = {"a.yaml": space % "dev", "b.yaml": f"{space % 'prod'}---\n{MAP}---\n{MAP.replace('map', 'm')}wrong: 1\n"}
    assert reports_alike(fix, check, write, files, "-p", "p")["summary"]["fail"] == 3
