"""`admit audit` against a real API server and its controllers, and held to what admission does there."""

import asyncio
import json
import re
from pathlib import Path

import pytest
import yaml

from tests.audit.live import CONTROLLERS, audit, items, report
from tests.audit.objects import KYVERNO, UNPINNED, controller, exception, found, parsed, write
from tests.support import eventually, run_admit, shared
from tests.support.objects import config_map, container, definition, pod, policy
from webhook.audit.run import Auditor, AuditSettings
from webhook.audit.sources import cluster as live
from webhook.cluster.access import ClusterAccess

CLUSTER_OPTIONS = {"controllers": True, "flags": ["--etcd-compaction-interval=2s", "--watch-cache=false"]}
BAD = container(image=UNPINNED)
RBAC = "rbac.authorization.k8s.io"


@pytest.mark.parametrize(
    "policies", [["builtin:core", "builtin:pod-security/restricted"], [KYVERNO]], ids=["native", "kyverno"]
)
def test_audit_finds_exactly_what_admission_denies(cluster, enforce, policies):
    namespace = cluster.namespace()
    safe = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
    good = container() | {"securityContext": safe | {"seccompProfile": {"type": "RuntimeDefault"}}}
    variants = {"good": good, "tag": good | {"image": UNPINNED}, "bare": {"name": "app", "image": UNPINNED}}
    objects = [controller(kind, f"{kind.lower()}-{n}", each) for kind in CONTROLLERS for n, each in variants.items()]
    for file in sorted(shared("cases").glob("*.yaml")):
        for document in filter(None, yaml.safe_load_all(file.read_text())):
            objects += document.get("items") or [document]
    objects = [obj for obj in objects if obj["apiVersion"] in ("v1", "apps/v1", "batch/v1")]
    for obj in objects:
        obj["metadata"].pop("namespace", None)
    objects = [obj for obj in objects if obj["kind"] in ("Pod", *CONTROLLERS) and cluster.try_create(obj, namespace).ok]
    eventually(lambda: len(items(cluster, namespace, "pods")) >= 12)
    args = [word for name in policies for word in ("-p", name)]
    results = report(cluster, namespace, *args)["results"]

    enforce(*args)
    names = {each["policy"] for each in results}
    denied = 0
    for obj in objects:
        # The webhook is asked before the name is found to be taken.
        response = cluster.try_create(obj, namespace, dry_run=True)
        mine = [
            r
            for r in results
            if (r["resource"]["kind"], r["resource"]["name"]) == (obj["kind"], obj["metadata"]["name"])
        ]
        assert response.status == (403 if mine else 409), response.text
        message = response.json["message"]
        assert {name for name in names if re.search(rf"\b{name}[/\]:]", message)} == {
            each["policy"] for each in mine
        }, message
        assert [each for each in mine if each["message"] not in message or "seenOn" in each] == []
        denied += bool(mine)
    assert 14 <= denied == len({json.dumps(each["resource"]) for each in results}) <= len(objects) - 7


def test_a_scan_only_reads_and_a_dump_gives_the_same(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.create(controller("Deployment", "web", BAD), namespace)
    eventually(lambda: items(cluster, namespace, "pods"))
    before = len(cluster.audit_events())
    results = report(cluster, namespace)["results"]
    assert len(results) == 1
    events = [event for event in cluster.audit_events()[before:] if event.get("userAgent") == "admit"]
    assert {event["verb"] for event in events} == {"get", "list"}
    listed = {event["objectRef"]["resource"] for event in events if event["verb"] == "list"}
    assert listed == {"pods", "limitranges", "serviceaccounts", *(f"{kind.lower()}s" for kind in CONTROLLERS)}
    for form in ("yaml", "json"):
        dump = cluster.kubectl("get", "all", "-n", namespace, "-o", form).stdout
        offline = parsed(run_admit("audit", "--from", "-", "-o", "json", input=dump))["results"]
        assert [
            {key: value for key, value in each.items() if key not in ("file", "line")} for each in offline
        ] == results


def test_findings_follow_a_fix_through_its_rollout(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.apply(controller("Deployment", "web", BAD), namespace)
    (old,) = eventually(lambda: items(cluster, namespace, "pods"))
    assert found(report(cluster, namespace)) == [("Deployment/web", "app", "")]
    only_pods = write(tmp_path / "p.yaml", policy("no-pods", ["Pod"]))
    seen_on = f"Pod {old['metadata']['name']}"
    assert found(report(cluster, namespace, "-p", only_pods)) == [("Deployment/web", "", seen_on)]

    # No kubelet makes the new pod ready, so the old one stays.
    cluster.apply(controller("Deployment", "web"), namespace)
    eventually(lambda: len(items(cluster, namespace, "pods")) == 2)
    assert found(report(cluster, namespace)) == [("Deployment/web", "app", seen_on)]

    cluster.kubectl(
        "patch", "deploy/web", "-n", namespace, "-p", '{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}'
    )
    eventually(lambda: len(items(cluster, namespace, "pods")) == 1)
    assert len(items(cluster, namespace, "replicasets")) == 2
    fixed = report(cluster, namespace)
    assert (fixed["results"], fixed["status"]) == ([], 0)


def user(cluster, namespace, groups, resources):
    rules = [{"apiGroups": groups, "resources": resources, "verbs": ["list"]}]
    named = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "reader"}}
    cluster.create(named | {"kind": "Role", "rules": rules}, namespace)
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    role = {"apiGroup": RBAC, "kind": "Role", "name": "reader"}
    cluster.create(named | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects}, namespace)
    token = cluster.account_token(namespace, "default")
    eventually(lambda: cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods", token=token).ok)
    return cluster.account_kubeconfig(namespace, "default")


def test_a_user_who_may_not_list_a_kind_gets_a_partial_result(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.create(controller("CronJob", "hidden", BAD), namespace)
    cluster.create(pod("fine"), namespace)
    resources = ["pods", *(f"{kind.lower()}s" for kind in CONTROLLERS if kind != "CronJob")]
    kubeconfig = user(cluster, namespace, ["", "apps", "batch"], resources)

    partial = report(cluster, namespace, kubeconfig=kubeconfig)
    assert (partial["status"], partial["complete"], partial["objects"]) == (3, False, 1)
    assert [(gap["name"], "forbidden" in gap["reason"]) for gap in partial["notAudited"]] == [
        (f"cronjobs.batch in {namespace}", True)
    ]
    cluster.create(pod("bad", UNPINNED), namespace)
    text = audit(cluster, "-n", namespace, kubeconfig=kubeconfig)
    assert text.returncode == 1
    assert [
        words for words in ("/bad", "NOT AUDITED", "cronjobs.batch", "is partial") if words not in text.stdout
    ] == []
    everywhere = audit(cluster, kubeconfig=kubeconfig)
    assert (everywhere.returncode, "-n audits single namespaces" in everywhere.stdout) == (3, True)

    needy = policy("needy", ["Pod"], "length(maps) == `0`", data=[{"name": "maps", "kind": "ConfigMap"}])
    blind = report(cluster, namespace, "-p", write(tmp_path / "p.yaml", needy), kubeconfig=kubeconfig)
    assert (blind["status"], blind["summary"]["unknown"]) == (3, 2)
    # A rule on Pods is also about the next pod of each CronJob.
    assert [gap["type"] for gap in blind["notAudited"]] == ["kind", "data"]


def test_rules_see_the_cluster_without_the_object_itself(cluster, tmp_path):
    namespace = cluster.namespace(labels={"tier": "prod"})
    for name, host in (("a", "x"), ("b", "x"), ("c", "y")):
        cluster.create(config_map(name, host=host), namespace)
    match = {"names": ["?"], "namespaceSelector": {"matchLabels": {"tier": "prod"}}}
    data = [{"name": "maps", "kind": "ConfigMap", "namespace": namespace}]
    native = policy("native", ["ConfigMap"], "!contains(maps[].data.host, object.data.host)", match, data=data)
    call = {"urlPath": "/api/v1/namespaces/{{request.namespace}}/configmaps", "jmesPath": "items[].data.host"}
    taken = {"key": "{{request.object.data.host}}", "operator": "AnyIn", "value": "{{hosts}}"}
    rule = {
        "name": "rule",
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"], **match}}]},
        "context": [{"name": "hosts", "apiCall": call}],
        "validate": {"failureAction": "Enforce", "message": "taken", "deny": {"conditions": {"all": [taken]}}},
    }
    kyverno = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "kyverno"}}
    file = write(tmp_path / "p.yaml", native, kyverno | {"spec": {"rules": [rule]}})
    results = report(cluster, namespace, "-p", file)["results"]
    assert [(each["resource"]["name"], each["policy"], each["result"]) for each in results] == [
        (name, each, "fail") for name in "ab" for each in ("kyverno", "native")
    ]


def test_wildcards_custom_kinds_and_kinds_that_are_never_stored(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.create(definition("example.com", "Widget", "widgetry"))
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "odd"}}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "odd"}}
    for obj in (widget, lease, config_map("odd") | {"kind": "Secret"}):
        eventually(lambda obj=obj: cluster.try_create(obj, namespace).ok)
    file = write(tmp_path / "p.yaml", policy("odd", ["*"], match={"names": ["odd"]}), policy("token", ["TokenReview"]))

    def check():
        result = report(cluster, namespace, "-p", file)
        assert [name for name, _, _ in found(result)] == ["Secret/odd", "Widget/odd"]
        return result

    assert [gap["name"] for gap in eventually(check)["notAudited"]] == ["token/rule"]


def test_a_list_outlives_its_continue_token(cluster, monkeypatch):
    namespace = cluster.namespace()
    for number in range(9):
        cluster.create(pod(f"p{number}", UNPINNED), namespace)
    monkeypatch.setattr(live, "_WORKLOAD_PAGE", 2)
    path = f"/api/v1/namespaces/{namespace}/pods?limit=2"
    expired = []

    def stall(what, done, total):
        if what.startswith("pods") and done == 2:
            token = cluster.get(path)["metadata"]["continue"]

            def gone():
                cluster.apply(config_map(tick=str(len(expired))), namespace)
                expired.append(cluster.request("GET", f"{path}&continue={token}").status == 410)
                return expired[-1]

            eventually(gone, interval=0.5)

    async def scan():
        settings = AuditSettings(
            policies=["builtin:core"], namespace=[namespace], cluster=ClusterAccess(cluster.kubeconfig)
        )
        async with settings.cluster.client() as client:
            return (await Auditor(settings, print, stall).cluster(client))[0]

    result = asyncio.run(scan())
    assert (expired[-1], result.gaps, result.objects) == (True, [], 9)
    assert [workload.resource.name for workload in result.workloads] == [f"p{number}" for number in range(9)]


def test_an_unreachable_cluster_is_unusable(cluster):
    done = audit(cluster, kubeconfig=cluster.write_kubeconfig("stranger", "wrong"))
    assert (done.returncode, done.stdout, "Unauthorized" in done.stderr) == (2, "", True)


def test_each_rule_reads_an_object_in_its_own_version(cluster, tmp_path):
    namespace = cluster.namespace()
    gadgets = definition("example.org", "Gadget", "gadgets")
    (version,) = gadgets["spec"]["versions"]
    gadgets["spec"]["versions"].append(version | {"name": "v1beta1", "storage": False})
    cluster.create(gadgets)
    gadget = {"apiVersion": "example.org/v1beta1", "kind": "Gadget", "metadata": {"name": "w"}, "spec": {"size": 1}}
    eventually(lambda: cluster.try_create(gadget, namespace).ok)
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
        "targetCPUUtilizationPercentage": 95,
    }
    autoscaler = {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "h"}}
    cluster.create(autoscaler | {"spec": spec}, namespace)
    v2 = "object.spec.metrics[0].resource.target.averageUtilization != `95`"
    file = write(
        tmp_path / "p.yaml",
        policy("old", ["HorizontalPodAutoscaler.v1.autoscaling"], "object.spec.targetCPUUtilizationPercentage != `95`"),
        policy("new", ["HorizontalPodAutoscaler"], v2),
        policy("beta", ["Gadget.v1beta1.example.org"], "object.apiVersion != 'example.org/v1beta1'"),
        policy("stable", ["Gadget.example.org"], "object.spec.size != `1`"),
        policy("gone", ["Gadget.v9.example.org"]),
    )

    def verdicts(result):
        return {each["policy"]: each["result"] for each in result["results"]}

    everything = dict.fromkeys(["old", "new", "beta", "stable"], "fail")
    live = parsed(audit(cluster, "-n", namespace, "-p", file, "-o", "json"))
    assert (verdicts(live), live["objects"], live["workloads"]["denied"]) == (everything, 2, 2)
    assert [(gap["name"], "does not serve" in gap["reason"]) for gap in live["notAudited"]] == [("gone/rule", True)]

    kinds = "horizontalpodautoscalers.v1.autoscaling,gadgets.v1beta1.example.org,customresourcedefinitions"
    dump = cluster.kubectl("get", kinds, "-n", namespace, "-o", "json").stdout
    offline = parsed(run_admit("audit", "--from", "-", "-p", file, "-o", "json", input=dump))
    assert (verdicts(offline), offline["objects"]) == (everything | {"gone": "unknown"}, 2)
    dump = dump.replace('"strategy": "None"', '"strategy": "Webhook"')
    offline = parsed(run_admit("audit", "--from", "-", "-p", file, "-o", "json", input=dump))
    assert verdicts(offline) == everything | {"gone": "unknown", "stable": "unknown"}


def test_a_predicted_pod_is_like_the_one_that_its_controller_then_makes(cluster, tmp_path):
    namespace = cluster.namespace()
    limits = {"limits": [{"type": "Container", "default": {"ephemeral-storage": "1Gi"}}]}
    cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits}, namespace)
    idle = {"Deployment": {"replicas": 0}, "StatefulSet": {"replicas": 0}, "Job": {"suspend": True}}
    made = [controller(kind, kind.lower()) for kind in idle]
    for each in made:
        each["spec"] |= idle[each["kind"]]
        cluster.create(each, namespace)
    rule = policy("shown", ["Pod"])
    parts = [
        "sort(keys(object.metadata.labels))",
        "object.metadata.ownerReferences[0].kind",
        "length(pod.spec.volumes)",
    ]
    parts += ["pod.spec.hostname", 'containers[0].resources.limits."ephemeral-storage"']
    rule["spec"]["rules"] = [
        {"name": f"r{n}", "assert": "`false`", "message": f"{{{{ {part} }}}}"} for n, part in enumerate(parts)
    ]
    file = write(tmp_path / "p.yaml", rule)

    def shown(seen_on):
        results = report(cluster, namespace, "-p", file)["results"]
        assert [each for each in results if (each["seenOn"] == "Pod to be made") != (seen_on == "predicted")] == []
        return [(each["resource"]["kind"], each["message"]) for each in results]

    predicted = shown("predicted")
    for each in made:
        start = {"suspend": False} if each["kind"] == "Job" else {"replicas": 1}
        assert cluster.request("PATCH", cluster.path(each, namespace), {"spec": start}).ok
    eventually(lambda: len(items(cluster, namespace, "pods")) == 3)
    assert (shown("real"), len(predicted), ("Job", "1Gi") in predicted) == (predicted, 15, True)


def test_in_a_cluster_an_exception_is_unused_only_if_all_that_it_covers_was_scanned(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.create(controller("CronJob", "nightly", BAD), namespace)
    (name,) = (each["metadata"]["name"] for each in yaml.safe_load_all(Path(KYVERNO).read_text()))

    def kyverno(label, kinds=("Pod",), names=("gone-*",), **more):
        match = {"any": [{"resources": {"kinds": kinds, "names": names, "namespaces": [namespace]}, **more}]}
        spec = {"exceptions": [{"policyName": name, "ruleNames": ["digest"]}], "match": match}
        return {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": label}, "spec": spec}

    file = write(
        tmp_path / "e.yaml",
        kyverno("kyverno-stale"),
        kyverno("kyverno-idle", names=["nightly-*"]),
        kyverno("kyverno-debug", kinds=["Pod/ephemeralcontainers"]),
        kyverno("kyverno-user", subjects=[{"kind": "User", "name": "ann"}]),
        exception("stale", [name], names=["gone-*"]),
        exception("stale-here", [name], names=["gone-*"], namespaces=[namespace]),
    )

    def unused(*args):
        result = parsed(audit(cluster, "-p", KYVERNO, "-p", file, "-o", "json", *args))
        return [each["name"] for each in result["exceptions"] if each["state"] == "unused"]

    assert unused() == ["kyverno-stale", "stale", "stale-here"]
    assert unused("--exclude-namespace", "default") == unused("-n", namespace) == ["stale-here"]


def test_the_page_has_images_that_no_rule_reads(cluster, tmp_path):
    namespace = cluster.namespace()
    cluster.create(pod(image="registry.example/unread:1"), namespace)
    file = write(tmp_path / "p.yaml", policy("labelled", ["Pod"], "object.metadata.labels.team"))
    assert "registry.example/unread:1" in audit(cluster, "-n", namespace, "-p", file, "-o", "html").stdout
