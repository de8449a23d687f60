"""Each violation is reported once, under its top-level workload."""

import json
import random

import pytest

from tests.audit.objects import (
    KYVERNO,
    UNPINNED,
    audit_dump,
    controller,
    found,
    parsed,
    pod_of,
    replica_set,
    running,
    stored,
    write,
)
from tests.support import run_admit, shared
from tests.support.objects import container, pod, policy

BAD, GOOD, PROXY = container(image=UNPINNED), container(), container("proxy", UNPINNED)
WEB = "Deployment/web"


def deployment(*containers):
    return stored(controller("Deployment", "web", *containers))


def rollout(new, old, old_replicas):
    top = deployment(new)
    current, previous = replica_set(top, "new"), replica_set(top, "old", old, replicas=old_replicas)
    return [top, current, previous, pod_of(current, "a"), *(pod_of(previous, str(n)) for n in range(old_replicas))]


def injected(own, *containers, **spec):
    top = deployment(own)
    replicas = replica_set(top, "new")
    return [top, replicas, *(pod_of(replicas, suffix, *containers, **spec) for suffix in "ab")]


def cron(now, before, finished):
    top = stored(controller("CronJob", "nightly", now))
    status = {"conditions": [{"type": "Complete", "status": "True"}]} if finished else {}
    job = stored(controller("Job", "nightly-29000000", before), top, status=status)
    return [top, job, pod_of(job, "a", phase="Succeeded" if finished else "Running")]


def owned_by(api_version, kind, obj):
    return stored(obj, stored({"apiVersion": api_version, "kind": kind, "metadata": {"name": "boss"}}))


def circle():
    first = stored(controller("ReplicaSet", "a", BAD), stored(controller("ReplicaSet", "b")))
    return [first, stored(controller("ReplicaSet", "b"), first)]


CASES = {
    "template-and-pods-once": (running("web", BAD), [(WEB, "app", "")]),
    "old-replica-set-is-history": (rollout(GOOD, BAD, 0), []),
    "unfinished-rollout": (rollout(GOOD, BAD, 2), [(WEB, "app", "Pod web-old-0")]),
    "rollout-from-one-tag-to-another": (rollout(BAD, container(image="app:0"), 2), [(WEB, "app", "")]),
    "injected-sidecar": (injected(GOOD, GOOD, PROXY), [(WEB, "proxy", "Pod web-new-a")]),
    "sidecar-injected-in-front": (injected(BAD, PROXY, BAD), [(WEB, "app", ""), (WEB, "proxy", "Pod web-new-a")]),
    "debug-container": (injected(GOOD, ephemeralContainers=[PROXY]), [(WEB, "proxy", "Pod web-new-a")]),
    "finished-job-is-history": (cron(GOOD, BAD, True), []),
    "running-job": (cron(GOOD, BAD, False), [("CronJob/nightly", "app", "Pod nightly-29000000-a")]),
    "cron-job-once": (cron(BAD, BAD, False), [("CronJob/nightly", "app", "")]),
    "dump-without-replica-sets": ([running("web", BAD)[n] for n in (0, 2, 3)], [(WEB, "app", "")]),
    "dump-without-deployments": (running("web", BAD)[1:], [(WEB, "app", "Pod web-7d9c-aaaaa")]),
    "same-dump-twice": (running("web", BAD) * 2, [(WEB, "app", "")]),
    "bare-pod": ([stored(pod(image=UNPINNED))], [("Pod/app", "app", "")]),
    "static-pod": ([owned_by("v1", "Node", pod(image=UNPINNED))], [("Pod/app", "app", "")]),
    "custom-owner": ([owned_by("example.com/v1", "Flow", pod(image=UNPINNED))], [("Flow/boss", "app", "Pod app")]),
    "history-counts-when-it-is-all-there-is": (
        [owned_by("example.com/v1", "Flow", pod(image=UNPINNED)) | {"status": {"phase": "Succeeded"}}],
        [("Flow/boss", "app", "Pod app")],
    ),
    "operators-deployment-is-top-level": (
        [owned_by("example.com/v1", "Shop", controller("Deployment", "web", BAD))],
        [(WEB, "app", "")],
    ),
    "owners-in-a-circle": (circle(), [("ReplicaSet/b", "app", "ReplicaSet a")]),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_findings(objects, expected):
    report = parsed(audit_dump(objects, "-o", "json"))
    assert (found(report), report["status"]) == (expected, int(bool(expected)))


def test_a_sighting_counts_its_pods_and_passes_count_once():
    report = parsed(audit_dump(injected(GOOD, GOOD, PROXY), "-o", "json"))
    assert [(each["seen"], each["field"]) for each in report["results"]] == [(2, "spec.containers[1].image")]
    assert (report["objects"], report["workloads"]["checked"], report["summary"]["pass"]) == (4, 1, 3)


def test_of_two_violations_in_one_place_the_injected_one_is_named():
    def volume(name):
        return {"name": name, "image": {"reference": f"{name}:1"}}

    top = stored(controller("DaemonSet", "agent", volumes=[volume("own")]))
    results = parsed(audit_dump([top, pod_of(top, "a", volumes=[volume("added"), volume("own")])], "-o", "json"))
    assert [(r["found"], r.get("seenOn")) for r in results["results"]] == [
        ('"own:1"', None),
        ('"added:1"', "Pod agent-a"),
    ]


def test_kyvernos_generated_rules_and_the_pods_rule_are_one():
    policies = ["-p", KYVERNO, "-o", "json"]
    report = parsed(audit_dump([*running("web", BAD), *cron(BAD, BAD, False)], *policies))
    assert [(each["rule"], each.get("seenOn")) for each in report["results"]] == [
        ("autogen-cronjob-digest", None),
        ("autogen-digest", None),
    ]


def test_a_policy_on_pods_alone_still_reports_under_the_workload(tmp_path):
    file = write(tmp_path / "p.yaml", policy("no-pods", ["Pod"]))
    assert found(parsed(audit_dump(running("web"), "-p", file, "-o", "json"))) == [(WEB, "", "Pod web-7d9c-aaaaa")]


def test_the_order_of_the_input_does_not_matter():
    objects = [each for n in range(6) for each in running(f"app-{n % 3}", BAD, PROXY, namespace=f"team-{n // 3}")]
    objects += injected(GOOD, GOOD, PROXY)
    first = audit_dump(objects, "-o", "json")
    random.Random(1).shuffle(objects)
    assert audit_dump(objects, "-o", "json").stdout == first.stdout
    names = [(each["resource"]["namespace"], each["resource"]["name"]) for each in parsed(first)["results"]]
    assert names == sorted(names)
    assert len(names) == 13


def test_manifests_get_the_verdicts_of_admit_check():
    def results(*args):
        report = json.loads(run_admit(*args, shared("cases"), *["-o", "json"]).stdout)
        return sorted((each["file"], each["rule"], each["field"], each["message"]) for each in report["results"])

    assert results("audit", "--from") == results("check") != []
