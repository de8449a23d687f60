"""SARIF that GitHub's code scanning keeps."""

import json

from msgspec.structs import replace

from webhook.engine.rule import PolicyInfo, Rule
from webhook.reports import sarif
from webhook.reports.model import ObjectReport, Report
from webhook.reports.record import ObjectName, PlainFinding, Record

POD = ObjectName("v1", "Pod", "shop", "web")
FINDING = PlainFinding("images", "pinned", "fail", "Deny", "not pinned", "spec.containers[0].image", "app")
RECORD = Record(FINDING, POD, "pod.yaml", 9)


def run_of(*records, rules=()):
    return json.loads(sarif.render_sarif(Report([ObjectReport(POD, list(records), [])]), rules))["runs"][0]


def fingerprints(*records):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run_of(*records)["results"]]


def changed(**fields):
    return replace(RECORD, finding=replace(FINDING, **fields))


def test_a_fingerprint_outlasts_moves_and_new_values():
    moved = replace(changed(field="spec.containers[3].image", found="other", message="other"), line=40)
    assert fingerprints(moved) == fingerprints(RECORD)


def test_a_fingerprint_tells_rules_objects_and_fields_apart():
    others = changed(rule="x"), changed(container="x"), changed(field="x"), replace(RECORD, entry="x")
    records = RECORD, *others, replace(RECORD, resource=replace(POD, name="x"))
    assert len({fingerprints(each)[0] for each in records}) == len(records)
    assert len(set(fingerprints(RECORD, RECORD))) == 2


def test_every_result_has_a_file():
    results = run_of(replace(RECORD, file="<stdin>"), Record(FINDING, POD))["results"]
    places = [each["locations"][0]["physicalLocation"] for each in results]
    found = [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places]
    assert found == [("stdin", 9), ("cluster/shop/Pod/web", 1)]


def test_braces_are_doubled_and_lengths_kept():
    policy = PolicyInfo("p" * 253, "a" * 1020 + "{}" * 50)
    rule = Rule(policy=policy, name="pinned", action="Deny", scope=None, check=None, fix="set {a: 1}")
    run = run_of(changed(policy=policy.name, message="{0}"), rules=[rule])
    (described,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert (result["message"]["text"], described["help"]["text"]) == ("Pod shop/web: {{0}}", "set {{a: 1}}")
    assert described["shortDescription"] == described["fullDescription"] == {"text": "a" * 1020 + "..."}
    assert (len(result["ruleId"]), result["ruleId"]) == (255, described["id"])


def test_past_the_limit_the_worst_results_are_kept_and_that_is_said(monkeypatch):
    monkeypatch.setattr(sarif, "MOST_RESULTS", 2)
    run = run_of(changed(action="Warn"), changed(action="Warn"), RECORD)
    assert [each["level"] for each in run["results"]] == ["error", "warning"]
    assert "2 of 3" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
