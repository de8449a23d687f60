"""`admit audit` against a real API server and its controllers, and held to what admission does there."""

import asyncio
import copy
import json
import re

import pytest
import yaml

from tests.audit.objects import KYVERNO, UNPINNED, controller, found, parsed, write
from tests.support import eventually, run_admit, shared
from tests.support.objects import config_map, container, definition, pod, policy
from webhook.audit import live
from webhook.audit.run import Auditor, Settings

CLUSTER_OPTIONS = {"controllers": True, "flags": ["--etcd-compaction-interval=2s", "--watch-cache=false"]}
BAD = container(image=UNPINNED)
RBAC = "rbac.authorization.k8s.io"
CONTROLLERS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"]


def audit(cluster, *args, kubeconfig=None):
    return run_admit("audit", "--kubeconfig", kubeconfig or cluster.kubeconfig, *args)


def report(cluster, namespace, *args, **options):
    return parsed(audit(cluster, "-n", namespace, "-o", "json", *args, **options))


def items(cluster, namespace, resource):
    root = {"replicasets": "/apis/apps/v1", "jobs": "/apis/batch/v1"}.get(resource, "/api/v1")
    return cluster.get(f"{root}/namespaces/{namespace}/{resource}")["items"]


@pytest.fixture
def enforce(cluster, serve):
    configurations = []

    def enforce(*args):
        configurations.append(cluster.register(serve("--kubeconfig", cluster.kubeconfig, *args)))

    yield enforce
    for configuration in configurations:
        cluster.delete(configuration)
    eventually(lambda: cluster.try_create(pod(image=UNPINNED), dry_run=True).ok)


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
    assert listed == {"pods", *(f"{kind.lower()}s" for kind in CONTROLLERS)}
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
    assert (blind["status"], blind["summary"]["unknown"], blind["notAudited"][0]["type"]) == (3, 2, "data")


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
        settings = Settings(policies=["builtin:core"], namespace=[namespace], kubeconfig=cluster.kubeconfig)
        async with settings.client() as client:
            return (await Auditor(settings, print, stall).cluster(client))[0]

    result = asyncio.run(scan())
    assert (expired[-1], result.gaps, result.objects) == (True, [], 9)
    assert [workload.resource.name for workload in result.workloads] == [f"p{number}" for number in range(9)]


@pytest.mark.parametrize("policies", ["builtin:core", KYVERNO], ids=["native", "kyverno"])
def test_written_exceptions_let_exactly_todays_violators_go_on(cluster, enforce, tmp_path, policies):
    namespace, elsewhere = cluster.namespace(), cluster.namespace()
    node = cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}})
    assert cluster.request("PATCH", cluster.path(node), {"spec": {"taints": None}}).ok
    long = "a-name-so-long-that-the-names-of-its-pods-cut-it-short-and-more"
    workloads = [controller(kind, kind.lower(), BAD, container("side")) for kind in CONTROLLERS]
    workloads += [controller("Deployment", long, BAD), controller("CronJob", long[:52].rstrip("-"), BAD)]
    for workload in workloads:
        cluster.create(workload, namespace)
    owned = eventually(lambda: len(pods := items(cluster, namespace, "pods")) == 6 and pods)

    written = audit(cluster, "-n", namespace, "-p", policies, "-o", "exceptions")
    assert written.returncode == 0, written.stderr
    (tmp_path / "exceptions.yaml").write_text(written.stdout)
    args = ["-p", policies, "-p", tmp_path / "exceptions.yaml"]
    assert report(cluster, namespace, *args)["status"] == 0
    enforce(*args)

    # Every controller replaces its pod. That of ReplicationControllers does not run here.
    by_hand = pod("replicationcontroller-abcde", UNPINNED, labels={"app": "replicationcontroller"})
    assert cluster.try_create(by_hand, namespace, dry_run=True).ok
    for each in owned:
        cluster.request(
            "DELETE", f"/api/v1/namespaces/{namespace}/pods/{each['metadata']['name']}?gracePeriodSeconds=0"
        )

    def replaced():
        old = {each["metadata"]["uid"] for each in owned}
        return len([each for each in items(cluster, namespace, "pods") if each["metadata"]["uid"] not in old]) == 6

    eventually(replaced, timeout=120)

    # A rollout to another tag makes a ReplicaSet and a pod, and a CronJob that has missed its time makes a Job.
    newer = "registry.example/app:2"
    for name in ("deployment", long):
        cluster.kubectl("set", "image", f"deploy/{name}", f"app={newer}", "-n", namespace)
    for name in ("statefulset/statefulset", "daemonset/daemonset", "cronjob/cronjob"):
        cluster.kubectl("set", "image", name, f"app={newer}", "-n", namespace, "--dry-run=server")
    for each in (each for each in workloads if each["kind"] == "CronJob"):
        path = cluster.path(each, namespace)
        assert cluster.request("PATCH", f"{path}/status", {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}).ok
        assert cluster.request("PATCH", path, {"spec": {"schedule": "* * * * *", "startingDeadlineSeconds": 90}}).ok

    def made():
        pods = items(cluster, namespace, "pods")
        rolled = [each for each in pods if each["spec"]["containers"][0]["image"] == newer]
        jobs = {each["metadata"]["labels"]["app"] for each in pods if "job-name" in each["metadata"]["labels"]}
        return (len(rolled), len(jobs)) == (2, 3)

    eventually(made, timeout=120)

    def renamed(obj, name):
        return copy.deepcopy(obj) | {"metadata": {"name": name}}

    deployment = workloads[0]
    lookalike = pod("deployment-7d9c-abcde", UNPINNED, labels={"app": "deployment"})
    for obj, place in (
        *((renamed(each, f"{each['metadata']['name'][:40]}-2"), namespace) for each in workloads),
        (renamed(controller("Job", "cronjob", BAD), "cronjob-migrate1"), namespace),
        (controller("StatefulSet", "deployment", BAD), namespace),
        (lookalike, namespace),
        (deployment, elsewhere),
    ):
        assert cluster.try_create(obj, place, dry_run=True).status == 403, obj["metadata"]["name"]
    refused = [{"name": "app", "resources": {"limits": None}}]
    # A Kyverno rule names only the first container that fails it.
    refused += [{"name": "side", "image": UNPINNED}, container("added", UNPINNED)] * (policies != KYVERNO)
    for change in refused:
        patch = json.dumps({"spec": {"template": {"spec": {"containers": [change]}}}})
        done = cluster.kubectl(
            "patch", "deploy/deployment", "-n", namespace, "--dry-run=server", "-p", patch, check=False
        )
        assert "denied the request" in done.stderr, change
    cluster.kubectl("delete", "cronjobs", "--all", "-n", namespace)


def test_an_unreachable_cluster_is_unusable(cluster):
    done = audit(cluster, kubeconfig=cluster.write_kubeconfig("stranger", "wrong"))
    assert (done.returncode, done.stdout, "Unauthorized" in done.stderr) == (2, "", True)
