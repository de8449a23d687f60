"""Audit's two short cuts for idle controllers give the same pods and reports as the API server's full defaults."""

import pytest

from tests.audit.live import CONTROLLERS
from tests.audit.objects import KYVERNO, UNPINNED, controller, exception, listing, running, stored, write
from tests.support.objects import container, policy
from webhook.audit.output.formats import render
from webhook.audit.run import Auditor, AuditSettings
from webhook.audit.scan.kind_scan import KindScan
from webhook.audit.scan.next_pods import NextPods
from webhook.engine.target import Target
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.lookups import OfflineLookups

LIMITS = {"spec": {"limits": [{"type": "Container", "default": {"storage": "1Ti"}}]}}


def defaulted(kind, name, *containers, **pod_spec):
    """A controller as the API server stores it."""
    obj = controller(kind, name, *containers, **pod_spec)
    if kind == "StatefulSet":
        obj["spec"] |= {"serviceName": "db", "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}]}
    if kind in ("Job", "CronJob"):
        obj["spec"].get("jobTemplate", obj)["spec"] |= {"completionMode": "Indexed", "completions": 2}
    return stored(with_defaults(obj, OfflineLookups(), "shop", []))


def core(kind, name, **fields):
    return stored({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields})


@pytest.mark.parametrize("kind", CONTROLLERS)
def test_each_field_of_a_next_pod_is_the_same_when_a_rule_reads_only_that_field(kind):
    obj = defaulted(kind, "idle", container() | {"ports": [{"containerPort": 80}]}, hostNetwork=True)
    target = Target.of(obj["apiVersion"], kind)

    def next_pod(read):
        *_, (_, pod) = NextPods([read], set(), lambda _: ()).made_by(
            obj, target, POD_PATHS[target.group, kind], "shop", 0
        )
        return pod

    whole = next_pod(())
    assert next_pod(("metadata",))["metadata"] == whole["metadata"]
    assert next_pod(("status",))["status"] == whole["status"]
    assert "tolerations" in whole["spec"] and "enableServiceLinks" not in next_pod(("metadata",))["spec"]
    for field, value in whole["spec"].items():
        assert next_pod(("spec", field))["spec"][field] == value, field


def workload_rule(assertion, *args):
    return policy("p", ["Workload"], assertion, *args)


#: Policies, and objects beside the controllers. All but the first three find something only in what is predicted.
CASES = {
    "core": ("builtin:core", []),
    "restricted": ("builtin:pod-security/restricted", []),
    "kyverno": (KYVERNO, []),
    "pods-only": (policy("p", ["Pod"], "pod.spec.hostNetwork == `true`"), []),
    "reads-the-kind": (workload_rule("request.kind.kind != 'Pod' || pod.spec.hostNetwork == `true`"), []),
    "reads-the-owner": (workload_rule("!(pod.metadata.ownerReferences)"), []),
    "reads-the-priority": (workload_rule("pod.spec.priority == `null`"), []),
    "matches-names": (workload_rule("pod.spec.hostNetwork == `true`", {"names": ["*-*-*"]}), []),
    "limit-range": (
        workload_rule("pod.spec.containers[0].resources.limits.storage == `null`"),
        [core("LimitRange", "limits", **LIMITS)],
    ),
    "service-account": (
        workload_rule("!(pod.spec.imagePullSecrets)"),
        [core("ServiceAccount", "default", imagePullSecrets=[{"name": "pull"}])],
    ),
}


def report(tmp_path, policies, others, *documents):
    objects = [
        defaulted(kind, f"{name}-{kind.lower()}", container(**fields))
        for kind in CONTROLLERS
        for name, fields in (("good", {}), ("bad", {"image": UNPINNED}))
    ]
    names = [policies if isinstance(policies, str) else str(write(tmp_path / "policy.yaml", policies))]
    names += [str(write(tmp_path / "more.yaml", *documents))] if documents else []
    dump = write(tmp_path / "dump.json", listing([*objects, *others]))
    audit = Auditor(AuditSettings(policies=names), pytest.fail).dumps([str(dump)])
    assert not audit.problems
    return "".join(render(audit, "json", False, "admit")), [each.pods_denied for each in audit.workloads]


@pytest.mark.parametrize(("policies", "others"), CASES.values(), ids=CASES)
def test_the_report_is_the_same_without_the_short_cuts(tmp_path, monkeypatch, policies, others):
    quick = report(tmp_path, policies, others)
    monkeypatch.setattr(NextPods, "is_predictable", lambda *_: False)
    assert quick == report(tmp_path, policies, others)
    assert '"result": "fail"' in quick[0]


def test_an_exception_for_a_sidecar_of_a_clean_idle_controller_is_not_called_unused(tmp_path):
    match = {"namespaces": ["shop"], "names": ["good-deployment-*"], "containers": ["proxy"]}
    text, _ = report(tmp_path, "builtin:core", running("fine"), exception("e", ["require-image-digest"], **match))
    assert '"state": "active"' in text


def test_a_clean_controller_is_decided_only_once_by_rules_on_the_pod_spec(tmp_path, monkeypatch):
    predicted = []
    monkeypatch.setattr(KindScan, "_predict", lambda self, key, *_: predicted.append(key[3]) or ())
    report(tmp_path, "builtin:core", [core("ServiceAccount", "default")])
    assert [name for name in predicted if name.startswith("good")] == ["good-cronjob"]
    assert len(predicted) == len(CONTROLLERS) + 1
