"""What a controller would make next is audited too, and an exception is unused only if a use would have shown."""

import pytest
import yaml

from tests.audit.live import CONTROLLERS
from tests.audit.objects import (
    KYVERNO,
    UNPINNED,
    audit_dump,
    controller,
    exception,
    found,
    parsed,
    pod_of,
    replica_set,
    running,
    stored,
    write,
)
from tests.support.objects import container, policy

BAD, PROXY = container(image=UNPINNED), container("proxy", UNPINNED)
DIGEST = ["require-image-digest"]
NEXT_POD = "Pod to be made"
#: With these, a dump has every kind of workload.
BYSTANDERS = [*running("fine"), *(stored(controller(kind, f"fine-{kind.lower()}")) for kind in CONTROLLERS)]


def idle(kind, *containers, **pod_spec):
    obj = stored(controller(kind, "idle", *containers, **pod_spec))
    if kind not in ("CronJob", "DaemonSet"):
        obj["spec"] |= {"suspend": True} if kind == "Job" else {"replicas": 0}
    if kind == "Job":
        obj["spec"]["template"]["metadata"]["labels"]["batch.kubernetes.io/job-name"] = "idle"
    return obj


def audit(tmp_path, objects, *documents, policies="builtin:core"):
    return parsed(audit_dump(objects, "-p", policies, "-p", write(tmp_path / "p.yaml", *documents), "-o", "json"))


def states(report):
    return [each["state"] for each in report["exceptions"]]


@pytest.mark.parametrize("policies", ["builtin:core", KYVERNO], ids=["native", "kyverno"])
@pytest.mark.parametrize("kind", CONTROLLERS)
def test_an_idle_controller_needs_the_exception_for_its_pods_until_it_is_fixed(tmp_path, kind, policies):
    objects = [*BYSTANDERS, idle(kind, BAD)]
    written = yaml.safe_load(audit_dump(objects, "-p", policies, "-o", "exceptions").stdout)
    both = audit(tmp_path, objects, written, policies=policies)
    assert (both["status"], states(both)) == (0, ["active"])
    own = written | {"spec": written["spec"] | {"match": written["spec"]["match"][0]}}
    without = audit(tmp_path, objects, own, policies=policies)
    assert without["status"] == 1
    assert NEXT_POD in [each.get("seenOn") for each in without["results"] if each["result"] == "fail"]
    assert states(audit(tmp_path, [*BYSTANDERS, idle(kind)], written, policies=policies)) == ["unused"]


@pytest.mark.parametrize(("kind", "made"), [("CronJob", "Job"), ("Deployment", "ReplicaSet")])
def test_an_exception_must_cover_what_stands_between_a_controller_and_its_pods(tmp_path, kind, made):
    report = audit(tmp_path, [idle(kind, BAD)], exception("e", DIGEST, kinds=[kind, "Pod"]))
    assert [each["seenOn"] for each in report["results"] if each["result"] == "fail"] == [f"{made} to be made"]


def test_a_rule_on_pods_alone_reaches_an_idle_controller_and_gets_an_exception(tmp_path):
    rule, objects = policy("no-pods", ["Pod"]), [idle("CronJob")]
    report = audit(tmp_path, objects, rule)
    assert (found(report), report["status"], report["objects"]) == ([("CronJob/idle", "", NEXT_POD)], 1, 1)
    (written,) = yaml.safe_load_all(audit_dump(objects, "-p", tmp_path / "p.yaml", "-o", "exceptions").stdout)
    assert audit(tmp_path, objects, rule, written)["status"] == 0


@pytest.mark.parametrize("order", [1, -1], ids=["pods-last", "pods-first"])
def test_running_pods_stand_for_the_next_ones_unless_the_template_may_have_moved_on(tmp_path, order):
    rule = policy("stamped", ["Pod"], "object.spec.schedulerName == 'stamped-on-admission'")
    top = stored(controller("Deployment", "web"))
    replicas = replica_set(top, "7d9c")
    objects = [top, replicas, pod_of(replicas, "a", schedulerName="stamped-on-admission")][::order]
    assert audit(tmp_path, objects, rule)["status"] == 0
    top["spec"]["paused"] = True
    assert found(audit(tmp_path, objects, rule)) == [("Deployment/web", "", NEXT_POD)]


def test_a_predicted_pod_gets_the_defaults_of_its_namespace(tmp_path):
    rule = policy("small", ["Pod"], "pod.spec.containers[0].resources.limits.storage == `null`")
    spec = {"limits": [{"type": "Container", "default": {"storage": "1Ti"}}]}
    limits = stored({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": spec})
    assert [audit(tmp_path, [idle("CronJob"), *more], rule)["status"] for more in ([], [limits])] == [0, 1]


def test_what_was_injected_into_the_last_run_of_a_cron_job_counts(tmp_path):
    top = idle("CronJob")
    job = stored(
        controller("Job", "idle-29000000"), top, status={"conditions": [{"type": "Complete", "status": "True"}]}
    )
    objects = [top, job, pod_of(job, "a", container(), PROXY, phase="Succeeded")]
    assert found(parsed(audit_dump(objects, "-o", "json"))) == [("CronJob/idle", "proxy", "Pod idle-29000000-a")]


def test_the_exception_for_a_custom_controllers_pods_is_not_unused_while_it_is_idle(tmp_path):
    boss = stored({"apiVersion": "example.com/v1", "kind": "Flow", "metadata": {"name": "boss"}})
    step = stored(controller("Job", "boss-1", BAD), boss)
    (written,) = yaml.safe_load_all(audit_dump([step], "-o", "exceptions").stdout)
    assert states(audit(tmp_path, BYSTANDERS, written)) == ["active"]


SHOP = {"namespaces": ["shop"]}
MIXED = [
    policy("exec", ["Pod", "Pod/exec"], "`true`"),
    policy("delete", ["Pod"], "`true`", {"operations": ["CREATE", "DELETE"]}),
    policy("services", ["Pod", "Service"], "`true`"),
    policy("needy", ["Pod"], "length(maps) == `0`", data=[{"name": "maps", "kind": "ConfigMap"}]),
]
USES = {
    "plain": (exception("e", DIGEST, **SHOP), "unused"),
    "gone-workload": (exception("e", DIGEST, names=["gone-*"], containers=["proxy"], **SHOP), "unused"),
    "running-pods-lack-it": (exception("e", DIGEST, names=["fine-7*"], containers=["proxy"], **SHOP), "unused"),
    "injected-sidecar": (exception("e", DIGEST, names=["fine-cronjob-*"], containers=["proxy"], **SHOP), "active"),
    "debug-container": (
        exception("e", DIGEST, containers=["debugger-*"], selector={"matchLabels": {"app": "fine"}}, **SHOP),
        "active",
    ),
    "subresource": (exception("e", DIGEST, kinds=["Pod/ephemeralcontainers"], **SHOP), "active"),
    "group": (exception("e", DIGEST, groups=["admins"], **SHOP), "active"),
    "update": (exception("e", DIGEST, operations=["UPDATE"], **SHOP), "active"),
    "rule-with-exec": (exception("e", ["exec"], **SHOP), "active"),
    "rule-with-exec-pods-only": (exception("e", ["exec"], kinds=["Pod"], **SHOP), "unused"),
    "rule-with-delete": (exception("e", ["delete"], **SHOP), "active"),
    "kind-not-dumped": (exception("e", ["services"], **SHOP), "active"),
    "kind-dumped": (exception("e", ["services"], kinds=["Pod"], **SHOP), "unused"),
    "namespace-not-dumped": (exception("e", DIGEST, namespaces=["other"]), "active"),
    "any-namespace": (exception("e", DIGEST, names=["gone"]), "active"),
    "unknown-results": (exception("e", ["needy"], names=["gone"], **SHOP), "active"),
}


def test_an_exception_about_what_was_not_seen_is_not_called_unused(tmp_path):
    documents = [each | {"metadata": {"name": name}} for name, (each, _) in USES.items()]
    report = audit(tmp_path, BYSTANDERS, *MIXED, *documents)
    assert {each["name"]: each["state"] for each in report["exceptions"]} == {n: s for n, (_, s) in USES.items()}


def test_a_dump_without_cron_jobs_cannot_show_that_no_pod_needs_an_exception(tmp_path):
    objects = [each for each in BYSTANDERS if each["kind"] != "CronJob"]
    assert states(audit(tmp_path, objects, exception("e", DIGEST, kinds=["Pod"], **SHOP))) == ["active"]


def test_of_two_exceptions_for_one_finding_the_renewed_one_is_in_use(tmp_path):
    old, new = (exception(name, DIGEST, expires=f"{year}-01-01", **SHOP) for name, year in (("a", 2098), ("b", 2099)))
    report = audit(tmp_path, [*BYSTANDERS, *running("web", BAD)], old, new)
    assert {each["name"]: each["state"] for each in report["exceptions"]} == {"a": "unused", "b": "active"}
