"""What Admit writes for other projects is taken by their own CRDs, with strict field validation, and loses nothing."""

import json

import pytest

from tests.audit.objects import UNPINNED, audit_dump, exception, running, stored, write
from tests.chart.test_render import helm, render
from tests.support import shared
from tests.support.objects import container, pod, policy

CLUSTER_OPTIONS = {"audit": False}
DEFINITIONS = shared("conformance", "crds")
CHART_VALUES = "certificates.source=cert-manager,serviceMonitor.enabled=true,audit.enabled=true"


@pytest.fixture(scope="module")
def take(cluster):
    """Creates an object as a dry run, and checks that the server would keep all of it."""
    cluster.kubectl("create", *(f"--filename={file}" for file in DEFINITIONS.glob("*/*.yaml")))
    cluster.kubectl("wait", "--for=condition=Established", "crds", "--all")
    for name in ("shop", "admit-system"):
        cluster.namespace(name)

    def take(obj):
        response = cluster.request("POST", cluster.collection(obj) + "?fieldValidation=Strict&dryRun=All", obj)
        assert (response.status, response.warnings) == (201, []), response.text
        assert holds(response.json, obj)

    return take


def holds(kept, sent):
    """Whether all that was sent was kept. The server may add defaults."""
    if isinstance(sent, dict):
        return all(key in kept and holds(kept[key], value) for key, value in sent.items())
    return len(kept) == len(sent) and all(map(holds, kept, sent)) if isinstance(sent, list) else kept == sent


@pytest.mark.parametrize("output", ["openreports", "wgpolicy"])
def test_policy_reports(take, tmp_path, output):
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "system:a b", "uid": "1"},
    }
    crowded = pod("crowded", UNPINNED)
    crowded["spec"]["containers"] = [container(name=f"c{n}", image=UNPINNED) for n in range(600)]
    objects = [*running("web", container(image=UNPINNED)), stored(crowded), role, stored(pod("old", UNPINNED))]
    policies = [
        *(policy(level, ["Pod"], "`false`", severity=level) for level in ("info", "low", "medium", "high", "critical")),
        policy("warns", ["Pod", "ClusterRole"], "`false`", action="Warn"),
        policy("raises", ["Pod"], "abs(object.metadata.name) == `1`"),
        exception("old", ["low"], namespaces=["shop"]),
    ]
    rules = write(tmp_path / "policies.yaml", *policies)
    kyverno = write(tmp_path / "kyverno.yaml", kyverno_policy("Very High"))
    done = audit_dump(objects, "-p", rules, "-p", kyverno, "-p", "builtin:core", "-o", output)
    assert done.returncode == 1, done.stderr
    reports = json.loads(done.stdout)["items"]
    results = [result for report in reports for result in report["results"]]
    assert {result["result"] for result in results} == {"fail", "warn", "error", "skip"}
    assert "from-kyverno" in {result["policy"] for result in results}
    assert len({report["kind"] for report in reports}) == 2
    for report in reports:
        take(report)


def kyverno_policy(severity):
    rule = {"name": "r", "match": {"resources": {"kinds": ["Pod"]}}, "validate": {"deny": {}}}
    notes = {"policies.kyverno.io/severity": severity, "policies.kyverno.io/category": "A, B"}
    metadata = {"name": "from-kyverno", "annotations": notes}
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": {"rules": [rule]}}


@pytest.mark.parametrize(
    ("values", "count"),
    [
        pytest.param({}, 5, id="own-issuer"),
        pytest.param({"certificates": {"issuerRef": {"name": "ca", "kind": "X", "group": "a.test"}}}, 2, id="issuer"),
        pytest.param({"serviceMonitor": {"interval": "1m30s", "labels": {"release": "1"}}}, 5, id="labels"),
        pytest.param({"serviceMonitor": {"interval": ""}}, 5, id="interval-of-prometheus"),
        pytest.param({"serviceMonitor": {"interval": "0"}}, 5, id="interval-like-a-number"),
        pytest.param({"fullnameOverride": "a" * 63}, 5, id="long-name"),
    ],
)
def test_the_charts_objects(take, tmp_path, values, count):
    objects = render(CHART_VALUES, args=["-f", write(tmp_path / "values.yaml", values)]).values()
    theirs = [obj for obj in objects if obj["apiVersion"] in ("cert-manager.io/v1", "monitoring.coreos.com/v1")]
    assert len(theirs) == count
    for obj in theirs:
        take(obj)


@pytest.mark.parametrize(
    "value",
    ["serviceMonitor.interval=30 seconds", "certificates.issuerRef.kind=Issuer", "certificates.issuerRef.nam=a"],
)
def test_a_value_that_a_definition_refuses_is_refused_before_anything_is_installed(value):
    done = helm(CHART_VALUES, value)
    assert (done.returncode, value.split(".")[1].partition("=")[0] in done.stderr) == (1, True)


def test_a_label_of_the_users_replaces_the_charts_on_the_service_monitor(cluster, take):
    args = ["--show-only=templates/servicemonitor.yaml"]
    text = helm(CHART_VALUES, r"serviceMonitor.labels.app\.kubernetes\.io/component=metrics", args=args).stdout
    path = "/apis/monitoring.coreos.com/v1/namespaces/admit-system/servicemonitors?fieldValidation=Strict&dryRun=All"
    response = cluster.request("POST", path, text.encode(), content_type="application/yaml")
    assert response.ok, response.text
    assert response.json["metadata"]["labels"]["app.kubernetes.io/component"] == "metrics"
