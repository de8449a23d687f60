"""`admit check`, `admit query` and `admit test` see what the webhook would: versions, classes, parents and pods."""

import json

import pytest
from click.testing import CliRunner

from webhook.cli import main


def run(*args):
    return CliRunner().invoke(main, list(args), catch_exceptions=False)


def policy(kinds, *assertions, match=(), **spec):
    rules = [{"name": f"r{number}", "assert": text, "message": "no"} for number, text in enumerate(assertions)]
    spec = {"match": {"kinds": kinds, **dict(match)}, "rules": rules, **spec}
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "p"}, "spec": spec}


def thing(api_version, kind, name="web", labels=None, annotations=None, **fields):
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


def autoscaler(version, cpu, **metadata):
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": cpu}}
    spec = {"targetCPUUtilizationPercentage": cpu}
    if version == "v2":
        spec = {"metrics": [{"type": "Resource", "resource": metric}]}
    spec |= {"maxReplicas": 4, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    return thing(f"autoscaling/{version}", "HorizontalPodAutoscaler", spec=spec, **metadata)


HEADROOM = {
    "v1": "object.spec.targetCPUUtilizationPercentage <= `80`",
    "v2": "!(object.spec.metrics[?resource.target.averageUtilization > `80`])",
}


@pytest.mark.parametrize("sent", ["v1", "v2"])
@pytest.mark.parametrize("read", ["v1", "v2"])
def test_an_autoscaler_is_judged_in_the_version_of_the_rule(check, write, read, sent):
    write("p.yaml", policy([f"HorizontalPodAutoscaler.{read}.autoscaling"], HEADROOM[read]))
    good, bad = write("good.yaml", autoscaler(sent, 50)), write("bad.yaml", autoscaler(sent, 99))
    assert check("-p", "p.yaml", good).exit_code == 0
    denied = check("-p", "p.yaml", "--explain", bad)
    assert denied.exit_code == 1
    assert ("99" if read == "v1" else "Resource") in denied.results[0]["explanation"][0][1]
    for old in ("v1", "v2"):
        assert check("-p", "p.yaml", "--old", write("old.yaml", autoscaler(old, 99)), bad).exit_code == 0
        assert check("-p", "p.yaml", "--old", write("old.yaml", autoscaler(old, 50)), bad).exit_code == 1
    assert run("query", "-p", "p.yaml", "object.apiVersion", bad).stdout == f'"autoscaling/{read}"\n'
    assert run("query", HEADROOM[read], bad).stdout == "false\n"
    assert run("query", HEADROOM[read], good).stdout == "true\n"
    cases = [{"name": "good", "object": good, "expect": "pass"}, {"name": "bad", "object": bad, "expect": "fail"}]
    test = thing("admit.dev/v1", "Test", spec={"cases": cases}) | {"metadata": {"name": "t"}}
    done = run("test", write("p.test.yaml", test))
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    ("metrics", "status"),
    [
        ('[{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}}]', 1),
        ('[{"type": "Resource", "type": "Pods"}]', 3),
        ('[{"type": "Resource", "resource": {"targetAverageUtilization": "many"}}]', 3),
    ],
)
def test_an_annotation_hides_no_metric(check, write, metrics, status):
    write("p.yaml", policy(["HorizontalPodAutoscaler"], HEADROOM["v2"]))
    write("in.yaml", autoscaler("v1", 99, annotations={"autoscaling.alpha.kubernetes.io/metrics": metrics}))
    assert check("-p", "p.yaml", "in.yaml").exit_code == status


def definition(strategy):
    versions = [{"name": "v1beta1", "served": True}, {"name": "v1", "served": True}, {"name": "v2", "served": False}]
    spec = {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions}
    spec |= {"scope": "Namespaced", "conversion": {"strategy": strategy}}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)


def widget(version, size=1, name="web"):
    return thing(f"example.com/{version}", "Widget", name, spec={"size": size})


@pytest.mark.parametrize(
    ("kind", "strategy", "status", "hint"),
    [
        ("Widget.example.com", "None", 0, ""),
        ("Widget.example.com", "Webhook", 3, "only its conversion webhook can tell"),
        ("Widget.v1.example.com", None, 3, "pass --cluster the CustomResourceDefinition"),
        ("Widget.v2.example.com", "None", 3, "does not serve v2"),
    ],
)
def test_a_custom_resource_is_converted_or_unknown(check, write, kind, strategy, status, hint):
    write("p.yaml", policy([kind], "object.spec.size == `1` && request.requestKind.version == 'v1beta1'"))
    cluster = ["--cluster", write("crd.yaml", definition(strategy))] if strategy else []
    done = check("-p", "p.yaml", *cluster, write("in.yaml", widget("v1beta1")))
    assert done.exit_code == status
    assert len(done.results) == bool(status)
    assert all(hint in each["fix"] for each in done.results)


@pytest.mark.parametrize(("strategy", "statuses"), [("None", [0, 0, 0]), ("Webhook", [0, 3, 3])])
def test_an_old_object_in_another_version(check, write, strategy, statuses):
    options = ["--cluster", write("crd.yaml", definition(strategy)), "--old", write("old.yaml", widget("v1beta1"))]
    rules = ["object.spec.size == `1`", "object.spec.size == oldObject.spec.size", "object.spec.size == `2`"]
    write("in.yaml", widget("v1"))
    policies = (write("p.yaml", policy(["Widget.example.com"], rule)) for rule in rules)
    assert [check("-p", each, *options, "in.yaml").exit_code for each in policies] == statuses


@pytest.mark.parametrize(
    ("kind", "cluster", "version", "status"),
    [
        ("HorizontalPodAutoscaler", [autoscaler("v1", 99)], "autoscaling/v2", 0),
        ("Widget.example.com", [definition("None"), widget("v1beta1")], "example.com/v1", 0),
        ("Widget.example.com", [definition("Webhook"), widget("v1beta1")], "example.com/v1", 3),
        ("Widget.example.com", [widget("v1", name="other"), widget("v1beta1")], "example.com/v1", 3),
    ],
)
def test_data_comes_in_the_version_that_the_server_watches(check, write, kind, cluster, version, status):
    rule = f"unique(others[*].apiVersion) == ['{version}']"
    write("p.yaml", policy(["ConfigMap"], rule, data=[{"name": "others", "kind": kind}]))
    write("cluster.yaml", listed(*cluster))
    done = check("-p", "p.yaml", "--cluster", "cluster.yaml", write("in.yaml", thing("v1", "ConfigMap")))
    assert done.exit_code == status, done.output


def storage_class(name, created=None):
    value = thing("storage.k8s.io/v1", "StorageClass", name, provisioner="x")
    value["metadata"] |= {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    value["metadata"] |= {"creationTimestamp": created}
    return value


def test_a_new_claim_gets_the_newest_default_class_and_an_old_one_keeps_its_own(write):
    claim = thing("v1", "PersistentVolumeClaim", spec={})
    write("claim.yaml", claim)
    older, newer = storage_class("a", "2020-01-01T00:00:00Z"), storage_class("b", "2021-01-01T00:00:00Z")

    def class_of(*classes, options=()):
        cluster = write("cluster.yaml", listed(*classes))
        return json.loads(
            run("query", "object.spec.storageClassName", "claim.yaml", "--cluster", cluster, *options).stdout
        )

    assert class_of(older, newer) == "b"
    assert class_of(older, storage_class("c")) == "c"
    for kept in ("slow", None):
        write("old.yaml", claim | {"metadata": {"name": "web", "uid": "1"}, "spec": {"storageClassName": kept}})
        assert class_of(older, options=["--old", "old.yaml"]) == kept


def test_a_generated_name_is_matched_and_is_always_new(check, write):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "team-"}}
    write("in.yaml", namespace)
    for pattern, status in (("team-*", 1), ("team-", 0)):
        write("p.yaml", policy(["Namespace"], "object.metadata.labels.owner", match={"namespaces": [pattern]}))
        assert check("-p", "p.yaml", "--old", "in.yaml", "in.yaml").exit_code == status


def deployment(labels=None, **pod):
    template = {"spec": {"containers": [{"name": "app", "image": "a", "ports": [{"containerPort": 80}]}], **pod}}
    return thing("apps/v1", "Deployment", labels=labels, spec={"template": template})


def review(operation, resource, subresource, value, old=None):
    group, _, version = value["apiVersion"].rpartition("/")
    request = {
        "uid": "1",
        "operation": operation,
        "kind": {"group": group, "version": version, "kind": value["kind"]},
        "resource": {"group": "" if resource == "pods" else "apps", "version": "v1", "resource": resource},
        "subResource": subresource,
        "namespace": "default",
        "name": "web",
        "object": value,
        "oldObject": old,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def test_a_selector_on_a_subresource_reads_the_parent(check, write):
    match = {"selector": {"matchLabels": {"tier": "web"}}}
    write("p.yaml", policy(["Deployment/scale"], "object.spec.replicas <= `5`", match=match))
    new, old = (thing("autoscaling/v1", "Scale", spec={"replicas": replicas}) for replicas in (50, 1))
    write("in.yaml", review("UPDATE", "deployments", "scale", new, old))
    alone = check("-p", "p.yaml", "in.yaml")
    assert alone.exit_code == 3
    assert "kubectl get deployments.apps web -n default" in alone.results[0]["fix"]
    for tier, status in (("web", 1), ("db", 0)):
        parent = write("parent.yaml", deployment({"tier": tier}))
        assert check("-p", "p.yaml", "in.yaml", parent).exit_code == status
        assert check("-p", "p.yaml", "in.yaml", "--cluster", parent).exit_code == status
    cases = [
        {"name": "other", "set": {"spec.replicas": 50}, "expect": "unmatched"},
        {"name": "selected", "set": {"spec.replicas": 50, "metadata.labels.tier": "web"}, "expect": "fail"},
    ]
    spec = {"object": "parent.yaml", "subresource": "scale", "cases": cases}
    done = run("test", write("p.test.yaml", thing("admit.dev/v1", "Test", spec=spec) | {"metadata": {"name": "t"}}))
    assert done.exit_code == 0, done.output


def test_query_shows_the_pod_that_a_rule_would_see(write):
    write("exec.yaml", review("CONNECT", "pods", "exec", {"apiVersion": "v1", "kind": "PodExecOptions"}))
    assert json.loads(run("query", "[pod, containers]", "exec.yaml").stdout) == [None, None]
    ports = "[containers[0].ports[0].hostPort, object.spec.template.spec.containers[0].ports[0].hostPort]"
    assert json.loads(run("query", ports, write("in.yaml", deployment(hostNetwork=True))).stdout) == [80, None]


@pytest.mark.slow
def test_the_webhook_and_check_predict_a_template_alike(check, write, serve):
    write("in.yaml", review("CREATE", "deployments", "", deployment(hostNetwork=True)))
    options = ("-p", "builtin:pod-security/baseline/no-host-ports")
    field = "spec.template.spec.containers[0].ports[0].hostPort"
    assert [each["field"] for each in check(*options, "in.yaml").results] == [field]
    server = serve(*options)
    assert (
        field in server.review(review("CREATE", "deployments", "", deployment(hostNetwork=True)))["status"]["message"]
    )
    assert server.review(review("CREATE", "deployments", "", deployment()))["allowed"]


EVENTS = {"v1": ("Event", "message"), "events.k8s.io/v1": ("Event.events.k8s.io", "note")}


@pytest.mark.parametrize("sent", EVENTS)
@pytest.mark.parametrize("read", EVENTS)
def test_an_event_is_judged_whichever_group_it_is_written_in(check, write, read, sent):
    kind, field = EVENTS[read]
    mending = policy([kind], f"object.{field} != 'bad'")
    mending["spec"]["rules"][0]["remedy"] = [{"set": f"object.{field}", "value": "good"}]
    write("p.yaml", mending)
    good, bad = (write(f"{text}.yaml", thing(sent, "Event", **{EVENTS[sent][1]: text})) for text in ("good", "bad"))
    assert check("-p", "p.yaml", good).json["summary"]["pass"] == 1
    denied = check("-p", "p.yaml", bad)
    assert (denied.exit_code, [each["field"] for each in denied.results]) == (1, [field])
    for group, (_, key) in EVENTS.items():
        for text, status in (("bad", 0), ("good", 1)):
            old = write("old.yaml", thing(group, "Event", **{key: text}))
            assert check("-p", "p.yaml", "--old", old, bad).exit_code == status
    assert [run("audit", "-p", "p.yaml", "--from", each).exit_code for each in (good, bad)] == [0, 1]
    fixed = run("fix", "--overwrite", "-p", "p.yaml", bad)
    assert fixed.exit_code == (0 if read == sent else 1)


@pytest.mark.parametrize("read", EVENTS)
def test_an_event_that_was_dumped_in_both_groups_is_audited_once(write, read):
    kind, field = EVENTS[read]
    write("p.yaml", policy([kind], f"object.{field} != 'bad'"))
    write("dump.yaml", listed(*(thing(group, "Event", **{key: "bad"}) for group, (_, key) in EVENTS.items())))
    done = run("audit", "-p", "p.yaml", "--from", "dump.yaml", "-o", "json")
    assert json.loads(done.stdout)["summary"]["fail"] == 1


@pytest.mark.parametrize(
    ("kind", "selector", "labels", "status"),
    [
        ("Deployment", {"matchLabels": {"app": "a"}}, {"app": "a", "more": "b"}, 0),
        ("Deployment", {"matchLabels": {"app": "a"}}, {"app": "b"}, 2),
        ("Deployment", {"matchLabels": {"app": "a"}}, None, 2),
        ("Deployment", {"matchLabels": {"app": "${APP}"}}, {"app": "${APP}"}, 0),
        ("Deployment", {"matchLabels": {"app": "a"}}, {"app": "${APP}"}, 0),
        ("DaemonSet", {"matchExpressions": [{"key": "app", "operator": "In", "values": ["a"]}]}, {"app": "a"}, 0),
        ("DaemonSet", {"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, {"app": "a"}, 2),
        ("ReplicationController", {"app": "a"}, {"app": "b"}, 2),
        ("ReplicationController", None, {"app": "b"}, 0),
        ("Job", None, None, 0),
    ],
)
def test_a_selector_must_select_the_template(check, write, kind, selector, labels, status):
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    version = {"ReplicationController": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
    write("a.yaml", thing(version, kind, spec={"selector": selector, "template": template}))
    done = check("-p", write("p.yaml", policy([kind], "object.metadata.name")), "--allow-unknown", "a.yaml")
    assert done.exit_code == status
    assert ('does not match its template\'s label "app"' in done.stderr) == bool(status)
