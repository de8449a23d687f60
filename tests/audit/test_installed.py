"""`admit audit` beside the installed chart and real controllers: the documented steps from warning to enforcing."""

import re
import shlex

import pytest
import yaml

from tests.audit.live import audit, items
from tests.audit.objects import UNPINNED, controller, found, parsed, write
from tests.audit.scanner import Scanner
from tests.support import ROOT, eventually
from tests.support.objects import config_map, container, pod, policy
from tests.support.release import CHART, Release

CLUSTER_OPTIONS = {"controllers": True}
BAD = container(image=UNPINNED)
WATCH = ["--watch", "admit"]


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    unlabelled = {"key": "admit", "operator": "NotIn", "values": ["off"]}
    values = {"webhook": {"namespaceMatchExpressions": [unlabelled]}}
    with Release(cluster, tmp_path_factory.mktemp("release"), values) as release:
        yield release.install(replicas=1)


def report(cluster, *args, **options):
    return parsed(audit(cluster, *WATCH, "-o", "json", *args, **options))


def set_builtin(cluster, release, name, action):
    cluster.helm(
        "upgrade", "admit", CHART, "-n", release.namespace, "--reuse-values", f"--set=policies.builtin.{name}={action}"
    )
    service = f"/api/v1/namespaces/{release.namespace}/services/admit"
    assert cluster.request("PATCH", service, {"spec": {"type": "ExternalName", "externalName": "localhost"}}).ok
    release.sync_volumes()


def documented(page):
    """The arguments of each `admit audit` in the page's steps from warning to enforcing."""
    (steps,) = (each for each in (ROOT / page).read_text().split("```") if "audit" in each and "core=Deny" in each)
    return [shlex.split(line) for line in re.findall(r"^admit audit\b([^#>\n]*)", steps, re.MULTILINE)]


def test_the_documented_steps_lead_from_warning_to_enforcing(cluster, release):
    namespace, off = cluster.namespace(), cluster.namespace(labels={"admit": "off"})
    scaled_down = controller("Deployment", "sleeping", BAD)
    scaled_down["spec"]["replicas"] = 0
    nightly = controller("CronJob", "nightly", BAD)
    for obj in (controller("Deployment", "web", BAD), scaled_down, nightly):
        cluster.create(obj, namespace)
    for place in ("kube-system", off):
        cluster.create(controller("Deployment", "elsewhere", BAD), place)
    eventually(lambda: items(cluster, namespace, "pods"))

    warned = eventually(lambda: (done := audit(cluster, *WATCH)).returncode == 0 and done)
    assert "3 workloads whose findings are only warnings" in warned.stderr
    assert f"namespace admit-system, namespace kube-system, namespace {off}." in warned.stdout

    written = set()
    for page in ("README.md", "docs/install.md"):
        look, excuse, *_ = documented(page)
        assert audit(cluster, *look).returncode == 1, page
        done = audit(cluster, *excuse)
        assert done.returncode == 0, done.stderr
        written.add(done.stdout)
    (text,) = written
    assert audit(cluster, "-o", "exceptions").stdout == text
    matches = [each["spec"]["match"] for each in yaml.safe_load_all(text)]
    assert [[entry["namespaces"] for entry in match] for match in matches] == [[[namespace]] * 2] * 3
    cluster.kubectl("apply", "-f-", input=text)
    safe = report(cluster, "-p", "builtin:core")
    assert (safe["status"], {each["state"] for each in safe["exceptions"]}) == (0, {"active"})

    set_builtin(cluster, release, "core", "Deny")
    eventually(lambda: cluster.try_create(pod(image=UNPINNED), namespace, dry_run=True).status == 403)
    eventually(lambda: report(cluster)["status"] == 0)

    # Without the entries for their pods, the idle ones are not safe, and the webhook agrees.
    for_idle = [each for each in yaml.safe_load_all(text) if re.search("sleeping|nightly", each["metadata"]["name"])]
    for each in for_idle:
        cluster.kubectl("apply", "-f-", input=each | {"spec": each["spec"] | {"match": each["spec"]["match"][0]}})
    unsafe = report(cluster)
    assert {each["resource"]["name"] for each in unsafe["results"] if each["result"] == "fail"} == {
        "nightly",
        "sleeping",
    }
    cluster.kubectl("apply", "-f-", input=text)
    assert report(cluster)["status"] == 0

    cluster.kubectl("scale", "deploy/sleeping", "--replicas=1", "-n", namespace)
    path = cluster.path(nightly, namespace)
    assert cluster.request("PATCH", f"{path}/status", {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}).ok
    assert cluster.request("PATCH", path, {"spec": {"schedule": "* * * * *", "startingDeadlineSeconds": 90}}).ok
    apps = {"web", "sleeping", "nightly"}
    eventually(lambda: {each["metadata"]["labels"]["app"] for each in items(cluster, namespace, "pods")} == apps)
    cluster.delete(nightly, namespace)


def test_the_charts_own_scan_follows_the_webhook(cluster, release):
    off = cluster.namespace(labels={"admit": "off"})
    cluster.create(pod("unseen", UNPINNED), off)
    cluster.create(controller("CronJob", "idle"), cluster.namespace())
    eventually(lambda: not report(cluster)["notAudited"])
    scanner = Scanner(cluster, release)
    try:
        (event,) = scanner.wait_until(lambda: scanner.events("audit_finished"))
        assert (event["not_audited"], scanner.metric("admit_audit_violations", namespace=off)) == ([], 0)
        assert event["workloads"] == report(cluster)["workloads"]["checked"]
    finally:
        scanner.stop()


def test_a_scan_is_soon_repeated_if_the_kubelet_had_yet_to_deliver_the_policies(cluster, release, monkeypatch):
    eventually(lambda: not report(cluster)["notAudited"])
    with monkeypatch.context() as slow_kubelet:
        slow_kubelet.setattr(release, "sync_volumes", lambda: None)
        set_builtin(cluster, release, "core/require-resource-limits", "Audit")
        scanner = Scanner(cluster, release)
    try:
        (early, *_) = scanner.wait_until(lambda: scanner.events("audit_finished"))
        assert "has not loaded the policy files" in early["not_audited"][0]
        release.sync_volumes()
        scanner.wait_until(lambda: not scanner.events("audit_finished")[-1]["not_audited"])
    finally:
        scanner.stop()


def test_audit_follows_the_policies_that_the_chart_configures(cluster, release):
    namespace = cluster.namespace()
    cluster.create(pod(), namespace)
    eventually(lambda: report(cluster, "-n", namespace)["status"] == 0)
    proposed = report(cluster, "-n", namespace, "--impact", "-p", "builtin:pod-security/restricted")
    assert [each["resource"]["name"] for each in proposed["impact"]["newlyRefused"]] == ["app"]

    set_builtin(cluster, release, "pod-security/restricted", "Deny")
    refusal = eventually(
        lambda: (answer := cluster.try_create(pod("next"), namespace, dry_run=True)).status == 403 and answer
    )
    denied = eventually(lambda: (each := report(cluster, "-n", namespace))["status"] == 1 and each)
    assert {each["policy"] for each in denied["results"]} == set(re.findall(r"\n- ([\w-]+)", refusal.json["message"]))

    for name in ("pod-security/restricted", "core/require-image-digest"):
        set_builtin(cluster, release, name, "Disabled")
    eventually(lambda: cluster.try_create(pod("unpinned", UNPINNED), namespace).ok)
    eventually(lambda: report(cluster, "-n", namespace)["status"] == 0)


def test_no_exception_is_written_for_the_releases_own_objects(cluster, release, tmp_path):
    file = write(tmp_path / "p.yaml", policy("roles", ["ClusterRole"], match={"names": ["admit*", "view"]}))
    assert {"ClusterRole admit", "ClusterRole admit-audit"} <= set(report(cluster, "-p", file)["leftOut"])
    written = yaml.safe_load_all(audit(cluster, "-p", file, "-o", "exceptions").stdout)
    assert [each["spec"]["match"]["names"] for each in written] == [["view"]]


def test_a_broken_policy_is_audited_in_its_last_good_version(cluster, release):
    namespace = cluster.namespace()
    cluster.create(config_map("forbidden"), namespace)
    rule = cluster.create(policy("maps", ["ConfigMap"], match={"names": ["forbidden"]}))
    eventually(lambda: cluster.try_create(config_map("forbidden"), dry_run=True).status == 403)
    eventually(lambda: release.get("configmaps", "admit-last-good").get("binaryData"))
    # The webhook would refuse the broken edit, so it is told to look away.
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/admit"
    away = {"webhooks": [{"name": "policies.admit.dev", "objectSelector": {"matchLabels": {"never": "set"}}}]}
    assert cluster.request("PATCH", path, away, content_type="application/strategic-merge-patch+json").ok
    broken = policy("maps", ["ConfigMap"], "nonsense((")
    eventually(lambda: cluster.request("PATCH", cluster.path(rule), {"spec": broken["spec"]}).ok)
    eventually(lambda: found(report(cluster, "-n", namespace)) == [("ConfigMap/forbidden", "", "")])
    assert "last good version" in audit(cluster, *WATCH, "-n", namespace).stderr
    cluster.delete(rule)


def test_a_user_who_cannot_read_what_is_in_force_is_told_so(cluster, release):
    namespace = cluster.namespace()
    cluster.create(pod(), namespace)
    name = f"--serviceaccount={namespace}:default"
    cluster.kubectl(
        "create",
        "clusterrole",
        "policy-reader",
        "--verb=list",
        "--resource=policies.admit.dev,policyexceptions.admit.dev",
    )
    cluster.kubectl("create", "clusterrolebinding", "policy-reader", "--clusterrole=policy-reader", name)
    cluster.kubectl("create", "rolebinding", "view", "--clusterrole=view", name, "-n", namespace)
    kubeconfig = cluster.account_kubeconfig(namespace, "default")
    eventually(lambda: audit(cluster, "-n", namespace, kubeconfig=kubeconfig).returncode == 0)
    blind = report(cluster, "-n", namespace, kubeconfig=kubeconfig)
    assert (blind["status"], [gap["name"] for gap in blind["notAudited"]]) == (3, ["in force"])
    assert "cannot tell what the webhook enforces" in blind["notAudited"][0]["reason"]
    absent = report(cluster, "-n", namespace, "--instance", "other")
    assert (absent["status"], absent["notAudited"][0]["reason"]) == (3, "this cluster has no Admit webhook named other")
