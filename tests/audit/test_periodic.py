"""The chart's scan, run with its own arguments and ServiceAccount: metrics, policy reports and the dashboard."""

import json
import re

import pytest

from tests.audit.objects import UNPINNED, controller, exception
from tests.audit.scanner import Scanner, samples
from tests.support import eventually, run_admit, shared
from tests.support.objects import config_map, container, definition, pod, policy, review_of
from tests.support.release import CHART, Release

CLUSTER_OPTIONS = {"controllers": True}
VALUES = {"policies": {"builtin": {"core": "Deny"}}, "audit": {"interval": "1s", "dashboard": {"enabled": True}}}
BAD = container(image=UNPINNED)
#: The gap for the webhook that the `release` fixture deletes.
NO_WEBHOOK = "policy in force"
OPEN, WG = "/apis/openreports.io/v1alpha1", "/apis/wgpolicyk8s.io/v1alpha2"


def report_definition(group, version, kind):
    """A CRD with the fields, types and words that the two formats define, and no others."""

    def fields(*required, **properties):
        return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})

    string, integer = {"type": "string"}, {"type": "integer"}
    words = ["pass", "fail", "warn", "error", "skip"]
    result = fields(
        "policy",
        **dict.fromkeys(["policy", "rule", "message", "category", "source"], string),
        result=string | {"enum": words},
        severity=string | {"enum": ["critical", "high", "medium", "low", "info"]},
        scored={"type": "boolean"},
        properties={"type": "object", "additionalProperties": string},
        timestamp=fields("seconds", "nanos", seconds=integer, nanos=integer),
    )
    made = definition(group, kind, f"{kind.lower()}s", version, "Cluster" if "Cluster" in kind else "Namespaced")
    made["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = fields(
        scope=fields(**dict.fromkeys(["apiVersion", "kind", "namespace", "name", "uid"], string)),
        summary=fields(**dict.fromkeys(words, integer)),
        results={"type": "array", "items": result},
    )
    return made


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), VALUES) as release:
        release.upgrade()
        # No replica runs here to review policy resources.
        cluster.kubectl("delete", "validatingwebhookconfiguration", "admit")
        for kind in ("PolicyReport", "ClusterPolicyReport"):
            cluster.create(report_definition("wgpolicyk8s.io", "v1alpha2", kind))
        yield release


@pytest.fixture(scope="module")
def scanner(cluster, release):
    scanner = Scanner(cluster, release)
    try:
        scanner.wait_until(lambda: scanner.scan()["reports"])
        yield scanner
    finally:
        assert scanner.stop() == 0


def reports(cluster, namespace, path=f"{WG}/namespaces/{{}}/policyreports"):
    return {each["scope"]["name"]: each for each in cluster.get(path.format(namespace))["items"]}


def writes(cluster):
    events = (event for event in cluster.audit_events() if event["user"]["username"].endswith(":admit-audit"))
    return [event["verb"] for event in events if event["verb"] not in ("get", "list")]


def test_reports_follow_the_cluster_and_are_written_only_on_change(cluster, release, scanner):
    namespace = cluster.namespace()
    web = controller("Deployment", "web", BAD)
    web["spec"] |= {"replicas": 3, "strategy": {"type": "Recreate"}}
    uid = cluster.apply(web, namespace)["metadata"]["uid"]
    cluster.create(controller("Deployment", "fine"), namespace)
    cluster.create(controller("Deployment", "exempt", BAD), "kube-system")
    eventually(lambda: len(cluster.get(f"/api/v1/namespaces/{namespace}/pods")["items"]) == 4)
    scanner.scan()
    (report,) = reports(cluster, namespace).values()
    assert [(each["kind"], each["uid"]) for each in report["metadata"]["ownerReferences"]] == [("Deployment", uid)]
    assert [(each["policy"], each["result"]) for each in report["results"]] == [("require-image-digest", "fail")]
    assert reports(cluster, "kube-system") == {}
    assert scanner.metric("admit_audit_violations", namespace=namespace, policy="require-image-digest") == 1

    before, good = writes(cluster), scanner.metric("admit_audit_last_success_timestamp_seconds")
    cluster.kubectl("delete", "pods", "--all", "-n", namespace)
    scanner.scan()
    assert writes(cluster) == before != [], "neither another scan nor new pods cause a write"
    assert scanner.metric("admit_audit_last_success_timestamp_seconds") > good > 0

    excuse = exception("web", ["require-image-digest"], namespaces=[namespace])
    eventually(lambda: cluster.try_create(excuse).ok)
    scanner.scan()
    assert reports(cluster, namespace)["web"]["summary"]["skip"] == 1
    assert writes(cluster) == [*before, "update"]
    cluster.delete(excuse)

    web["spec"]["template"]["spec"]["containers"] = [container()]
    cluster.apply(web, namespace)
    eventually(lambda: reports(cluster, namespace) == {})
    eventually(lambda: scanner.metric("admit_audit_violations", namespace=namespace) == 0)


def test_another_tools_reports_are_never_touched(cluster, scanner):
    namespace = cluster.namespace()
    cluster.create(pod("bad", UNPINNED), namespace)
    ours = eventually(lambda: reports(cluster, namespace))["bad"]
    relabel = {"metadata": {"labels": {"app.kubernetes.io/managed-by": "other"}}, "summary": {"fail": 7}}
    same_name = cluster.request("PATCH", cluster.path(ours), relabel).json
    labels = {"app.kubernetes.io/managed-by": "admit", "admit.dev/instance": "second"}
    other = cluster.create(ours | {"metadata": {"name": "x", "labels": labels}, "scope": {"name": "x"}}, namespace)
    scanner.scan()
    assert reports(cluster, namespace) == {"bad": same_name, "x": other}
    assert scanner.metric("admit_healthy", job_name="policy reports") == 1


def test_a_kind_that_cannot_be_listed_is_a_partial_scan_and_keeps_its_reports(cluster, scanner):
    namespace = cluster.namespace()
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "odd"}, "spec": {"ports": [{"port": 80}]}}
    cluster.create(service, namespace)
    cluster.create(pod("bad", UNPINNED), namespace)
    rule = cluster.create(policy("no-services", ["Service", "Namespace"], match={"namespaces": [namespace]}))
    eventually(lambda: reports(cluster, namespace).keys() == {"odd", "bad"})
    eventually(lambda: namespace in reports(cluster, "", f"{WG}/clusterpolicyreports"))

    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admit-audit"
    rules = cluster.get(path)["rules"]
    for resource in ("services", "pods"):
        fewer = [each | {"resources": [name for name in each["resources"] if name != resource]} for each in rules]
        assert cluster.request("PATCH", path, {"rules": fewer}).ok
        scanner.wait_until(lambda resource=resource: f"kind {resource}" in str(scanner.scan()["not_audited"]))
        good = scanner.metric("admit_audit_last_success_timestamp_seconds")
        scanner.scan()
        assert reports(cluster, namespace).keys() == {"odd", "bad"}
        assert scanner.metric("admit_audit_last_success_timestamp_seconds") == good
        assert scanner.metric("admit_audit_not_audited", type="kind") == 1
    assert scanner.metric("admit_audit_violations", namespace=namespace, policy="require-image-digest") == 1
    assert cluster.request("PATCH", path, {"rules": rules}).ok
    cluster.delete(rule)
    eventually(lambda: reports(cluster, namespace).keys() == {"bad"})
    eventually(lambda: reports(cluster, "", f"{WG}/clusterpolicyreports") == {})


def test_a_broken_policy_resource_keeps_no_other_from_being_audited(cluster, scanner):
    broken = cluster.create(policy("broken", ["Pod"], "nonsense(("))
    event = scanner.scan()
    cluster.delete(broken)
    assert [gap.partition(":")[0] for gap in event["not_audited"]] == [NO_WEBHOOK, "policy policy.admit.dev/broken"]
    assert event["objects"] > 0


def test_impact_of_a_change_to_a_policy_in_the_cluster(cluster, release):
    namespace = cluster.namespace()
    cluster.create(config_map(), namespace)
    match = {"namespaces": [namespace], "names": ["settings"]}
    soft = policy("maps", ["ConfigMap"], match=match, action="Warn")
    eventually(lambda: cluster.try_create(soft).ok)
    (release.folder / "new.json").write_text(json.dumps(policy("maps", ["ConfigMap"], match=match)))
    args = ["--kubeconfig", cluster.kubeconfig, "--watch=admit", "--impact", "-p", release.folder / "new.json"]
    done = run_admit("audit", *args)
    cluster.delete(soft)
    assert (done.returncode, done.stdout.splitlines()[-2]) == (1, "1 workload (1 object): 1 newly refused.")
    assert f"{NO_WEBHOOK}: this cluster has no Admit webhook" in done.stdout


def test_every_metric_of_the_dashboard_is_exported(cluster, release, scanner, serve):
    text = release.get("configmaps", "admit-dashboard")["data"]["admit.json"]
    assert text == (CHART / "files" / "dashboard.json").read_text()
    cluster.create(pod("bad", UNPINNED), cluster.namespace())
    scanner.scan()
    server = serve()
    server.review(review_of(pod(image=UNPINNED)))
    labels = {}
    for sample in samples(scanner.get("/metrics")) + samples(server.request("GET", "/metrics").text):
        labels.setdefault(sample.name, {"instance"}).update(sample.labels)
    queries = [target["expr"] for panel in json.loads(text)["panels"] for target in panel.get("targets", ())]
    assert len(queries) > 20
    for query in queries:
        names = re.findall(r"\b(?:admit|process)_\w+", query)
        assert set() != set(names) <= labels.keys(), query
        used = re.findall(r"(\w+)(?:=~?|!=)\"", query) + re.findall(
            r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))
        )
        assert set(used) <= labels[names[0]], query


def test_openreports_take_over_once_their_definitions_appear(cluster, scanner):
    namespace = cluster.namespace()
    bad = cluster.create(pod("bad", UNPINNED), namespace)
    eventually(lambda: reports(cluster, namespace))
    cluster.kubectl("create", "-f", shared("conformance", "crds", "openreports"))
    path = f"{OPEN}/namespaces/{{}}/reports"
    eventually(lambda: reports(cluster, namespace) == {} and reports(cluster, namespace, path))

    printed = run_admit("audit", "--kubeconfig", cluster.kubeconfig, "-n", namespace, "-o", "openreports").stdout
    applied = cluster.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f-", input=printed)
    assert reports(cluster, namespace, path)["bad"]["metadata"]["name"] in applied.stdout
    cluster.delete(bad)
    eventually(lambda: reports(cluster, namespace, path) == {})


def test_the_scan_outlives_the_api_server(cluster, scanner):
    cluster.stop_apiserver()
    try:
        scanner.wait_until(lambda: scanner.metric("admit_audit_scans_total", result="failed"))
        assert (scanner.get("/healthz"), scanner.metric("admit_audit_objects") > 0) == ("ok\n", True)
    finally:
        cluster.start_apiserver()
    scanner.wait_until(lambda: scanner.metric("admit_healthy", job_name="audit") == 1)
