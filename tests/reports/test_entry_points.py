"""What each format says of entry points, of values, and of what was not checked."""

import json
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from webhook.base.errors import Problem
from webhook.check.output import render
from webhook.reports.model import ObjectReport, Report
from webhook.reports.record import ObjectName, PlainFinding, Record, stable_field

FORMATS = ["text", "json", "sarif", "junit", "github"]
FINDING = PlainFinding("images", "pinned", "fail", "Deny", "not pinned", "spec.containers[0].image", found='"nginx"')


def deployed(entry, name="web", *places, **more):
    resource = ObjectName("v1", "Pod", "shop", name)
    records = [Record(FINDING, resource, *place, entry=entry, **more) for place in places or [("base/pod.yaml", 9)]]
    return ObjectReport(resource, records, [], "base/pod.yaml", 1, entry=entry)


def printed(output, report, verbose=False):
    return render(report, output, [], verbose)


@pytest.mark.parametrize("output", FORMATS)
def test_a_finding_names_its_entry_point_line_and_values(output):
    text = printed(output, Report([deployed("apps/prod", "web", ("patch.yaml", 731), values=("mine.yaml", 842))]))
    assert [word for word in ("apps/prod", "patch.yaml", "731", "mine.yaml", "842") if word not in text] == []


@pytest.mark.parametrize("output", FORMATS)
def test_what_was_not_checked_is_named(output):
    report = Report(
        not_rendered=[Problem("chart podinfo is remote", "pass --fetch", "release.yaml", 4)],
        uncovered=[Problem("Rollout canary has a pod template", "add workloads", "rollout.yaml", 7)],
        excluded=["legacy/old"],
        not_included=["base/spare.yaml"],
    )
    words = ("podinfo", "--fetch", "release.yaml", "canary", "add workloads", "legacy/old", "base/spare.yaml")
    assert [word for word in words if word not in printed(output, report)] == []


def test_only_what_was_not_rendered_changes_the_exit_status():
    unseen, left = [Problem("remote")], Report(uncovered=[Problem("x")], excluded=["a"], not_included=["b"])
    reports = Report(not_rendered=unseen), Report([deployed("a")], not_rendered=unseen), left
    assert [each.exit_status() for each in reports] == [3, 1, 0]
    roots = [ElementTree.fromstring(printed("junit", each)) for each in reports]
    assert [(root.get("errors"), root.get("skipped")) for root in roots] == [("1", "0"), ("1", "0"), ("0", "3")]


def test_a_mistake_in_a_base_is_shown_once():
    prod = deployed("prod", "prod-web", ("base/pod.yaml", 9), ("prod/patch.yaml", 5))
    report = Report([deployed("dev"), deployed("test"), prod])
    blocks = [block.splitlines() for block in printed("text", report).split("\n\n")[:-1]]
    assert [(block[1].strip(), block[3].split()[0], len(block)) for block in blocks] == [
        ("deployed by dev, test, prod (as shop/prod-web)", "base/pod.yaml:9", 4),
        ("deployed by prod", "prod/patch.yaml:5", 4),
    ]
    assert printed("github", report).count("::error") == 2
    assert [each["entry"] for each in json.loads(printed("json", report))["results"]] == ["dev", "test", "prod", "prod"]
    assert printed("text", report, verbose=True).count("not pinned") == 4


@pytest.mark.parametrize("output", ["text", "github"])
def test_a_mistake_that_is_shown_once_keeps_what_each_entry_point_says(output):
    objects = [deployed(entry) for entry in ("dev", "test", "eu", "us", "lab")]
    for each in objects[2:4]:
        each.records[0].finding = replace(FINDING, message="above 8Gi")
    objects[4].records[0].finding = replace(FINDING, fix="ask the lab")
    text = printed(output, Report(objects))
    assert "not pinned (in eu, us: above 8Gi) (in lab: fix: ask the lab)" in text
    assert text.count("not pinned") == 1 and objects[0].records[0].finding == FINDING


def test_two_objects_that_one_line_changes_are_both_shown():
    first, second = (deployed("prod", name, ("prod/kustomization.yaml", 5)) for name in ("web", "api"))
    assert printed("text", Report([first, replace(second, line=20)])).count("not pinned") == 2


def test_a_stable_field_names_items():
    pod = {"containers": [{"name": "a"}, {"name": "b", "ports": [{}]}]}
    assert stable_field(pod, ("containers", 1, "ports", 0, "hostPort")) == "containers.b.ports[0].hostPort"
