import json
import os
import pty
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.check.examples import BAD, DIGEST, GOOD, PINNED, SETTINGS, policy
from tests.support import ROOT

FORMATS = ["text", "json", "sarif", "junit", "github"]
TEMPLATE = GOOD.replace(PINNED, "{{ image }}")


def test_the_manual_shows_the_real_text(check, write):
    done = check(write("pod.yaml", BAD), output="text")
    assert f"```text\n{done.stdout}```" in (ROOT / "docs/check.md").read_text()


def test_json(check, write):
    done = check(write("pod.yaml", BAD))
    (result,) = done.results
    assert result["resource"] == {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": "web"}
    assert [result[key] for key in ("policy", "result", "action")] == [DIGEST, "fail", "Deny"]
    assert [result[key] for key in ("field", "found", "line")] == ["spec.containers[0].image", '"nginx:latest"', 10]
    assert result["rule"] and result["message"] and result["fix"]
    assert done.json["summary"] | {"pass": 0} == {"pass": 0, "fail": 1, "error": 0, "skip": 0, "unknown": 0}


def test_sarif(check, write):
    log = json.loads(check(write("my app/pod.yaml", BAD), write("x", "a: b: c"), output="sarif").stdout)
    (run,) = log["runs"]
    (result,) = run["results"]
    assert (log["version"], result["level"]) == ("2.1.0", "error")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    place = {"artifactLocation": {"uri": "my%20app/pod.yaml"}, "region": {"startLine": 10}}
    assert result["locations"][0]["physicalLocation"] == place
    assert run["invocations"][0]["executionSuccessful"] is False


def test_json_and_sarif_have_a_policys_link(check, write):
    link = "https://wiki.example/mine"
    args = write("pod.yaml", GOOD), "-p", write("p.yaml", json.dumps(policy("`false`", link=link)))
    assert [each["link"] for each in check(*args).results] == [link]
    (run,) = json.loads(check(*args, output="sarif").stdout)["runs"]
    assert [each["helpUri"] for each in run["tool"]["driver"]["rules"]] == [link]


def test_junit(check, write):
    files = write("bad.yaml", BAD), write("good.yaml", GOOD), write("t.yaml", TEMPLATE), write("x", "a: b: c")
    root = ElementTree.fromstring(check(*files, output="junit").stdout)
    suites = {suite.get("name"): (suite.get("failures"), suite.get("errors")) for suite in root}
    assert suites == {"bad.yaml": ("1", "0"), "good.yaml": ("0", "0"), "t.yaml": ("0", "1"), "x": ("0", "1")}
    assert int(root.get("tests")) == len(root.findall(".//testcase"))
    assert "nginx:latest" in root.find(".//failure").text


def test_github(check, write):
    write("p.yaml", policy("`false`", "100% wrong", action="Warn"))
    first = check("-p", "p.yaml", write("a,b.yaml", GOOD), output="github").stdout.splitlines()[0]
    assert first == "::warning file=a%2Cb.yaml,line=1,title=mine/rule::Pod default/web: 100%25 wrong"


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize(("text", "status"), [(GOOD, 0), (BAD, 1), ("a: 1", 2), (TEMPLATE, 3)], ids=list("0123"))
def test_the_exit_status_is_the_same_in_every_format(check, write, output, text, status):
    assert check(write("pod.yaml", text), output=output).exit_code == status


@pytest.mark.parametrize("output", FORMATS)
def test_an_object_s_text_stays_text(check, write, output):
    write("p.yaml", policy("`false`", "{{ object.metadata.name }}"))
    write("pod.yaml", GOOD.replace("name: web", r'name: "\e[2J\x9b\u202e\n::error::<a>"', 1))
    printed = check("-p", "p.yaml", "pod.yaml", output=output).stdout
    assert "[2J" in printed
    assert not {"\x1b", "\x9b", "\u202e"} & set(printed) and "\n::error::" not in printed
    if output == "junit":
        assert not ElementTree.fromstring(printed).findall(".//a")


@pytest.mark.parametrize("output", FORMATS)
def test_a_secret_s_data_is_not_printed(check, write, output):
    write("p.yaml", policy("base64_decode(object.data.a) == 'x'", "{{ object.data.a }}", kinds=["Secret"]))
    write("s.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hunter2}")
    done = check("-p", "p.yaml", "--explain", "s.yaml", output=output)
    assert done.exit_code == 1
    assert "hunter2" not in done.output and "aHVudGVyMg" not in done.output


def test_it_says_when_no_rule_applied(check, write):
    done = check(write("a.yaml", SETTINGS), output="text")
    assert (done.exit_code, done.stdout) == (0, "No rule applied to 1 object (ConfigMap), so nothing was checked.\n")
    assert "No rule applied to 1 object (ConfigMap).\n" in check("a.yaml", write("b", GOOD), output="text").stdout


def test_a_rule_whose_condition_is_false_did_not_apply(check, write):
    arguments = "-p", write("p.yaml", policy("`false`", when="object.spec.hostPID")), write("pod.yaml", GOOD)
    assert check(*arguments).verdicts == {"mine": "skip"}
    assert check(*arguments, output="text").stdout.startswith("No rule applied")


def test_explain(check, write):
    write("p.yaml", policy("length(object.spec.containers) > `1`"))
    arguments = "-p", "p.yaml", "--explain", write("pod.yaml", GOOD)
    assert ["length(object.spec.containers)", "1"] in check(*arguments).results[0]["explanation"]
    assert "| 1     <- length(object.spec.containers)\n" in check(*arguments, output="text").stdout


@pytest.mark.slow
def test_colour_and_progress_are_for_terminals(check, write):
    assert "\x1b" not in check(write("pods.yaml", "---\n".join([GOOD] * 1500 + [BAD])), output="text").output
    script = "from webhook.reports import terminal; terminal._PATIENCE_SECONDS = 0"
    script += "; from webhook.__main__ import main; main()"
    reader, writer = pty.openpty()
    command = [sys.executable, "-c", script, "check", "pods.yaml"]
    shown = b""
    with subprocess.Popen(command, stdout=writer, stderr=writer, env={"TERM": "xterm", "PYTHONPATH": ROOT}):
        os.close(writer)  # So that reading fails, and does not wait, if the command ends early.
        while b"1 denied" not in shown:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert b"\x1b[31m\x1b[1mdenied" in shown and b"Checking" in shown
