"""What the chart and the replicas tell a real API server to send: versions, label writes, and nothing of Admit's."""

import json
import time

import pytest

from tests.support import eventually
from tests.support.admit import run_admit
from tests.support.objects import config_map, definition, pod, policy
from tests.support.release import Release

NO_BUILTIN = {"policies": {"builtin": {"core": "Disabled"}}}
V2_TARGET = "object.spec.metrics[0].resource.target.averageUtilization <= `80`"
V1_TARGET = "object.spec.targetCPUUtilizationPercentage >= `20`"
HPA = "HorizontalPodAutoscaler"


def autoscaler(version, percent):
    target = {"type": "Utilization", "averageUtilization": percent}
    by_version = {
        "v1": {"targetCPUUtilizationPercentage": percent},
        "v2": {"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]},
    }
    spec = {"maxReplicas": 4, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    metadata = {"name": "web"}
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": HPA,
        "metadata": metadata,
        "spec": spec | by_version[version],
    }


def custom(kind, version):
    return {"apiVersion": f"zoo.example/{version}", "kind": kind, "metadata": {"name": "one"}}


def define(cluster, kind, *versions):
    crd = definition("zoo.example", kind, f"{kind.lower()}s", versions[0])
    first = crd["spec"]["versions"][0]
    crd["spec"]["versions"] += [{**first, "name": name, "storage": False} for name in versions[1:]]
    cluster.apply(crd)
    for version in versions:
        cluster.collection(custom(kind, version))


def event(api_version, text):
    about = {"namespace": "default"}
    if api_version == "v1":
        fields = {"involvedObject": about, "message": text}
    else:
        fields = {"regarding": about, "note": text, "eventTime": "2026-01-01T00:00:00.000000Z", "type": "Normal"}
        fields |= {"reportingController": "a/b", "reportingInstance": "b", "action": "Test", "reason": "Test"}
    return {"apiVersion": api_version, "kind": "Event", "metadata": {"name": "e"}, **fields}


def answer(cluster, obj):
    """The API server's message, or "admitted"."""
    response = cluster.try_create(obj, dry_run=True)
    return "admitted" if response.ok else response.json["message"]


def ready(cluster, name):
    conditions = cluster.get(f"/apis/admit.dev/v1/policies/{name}").get("status", {}).get("conditions", ())
    return next((condition for condition in conditions if condition["type"] == "Ready"), None)


def load(cluster, *policies):
    for each in policies:
        eventually(lambda each=each: cluster.try_create(each).ok)
    for each in policies:
        eventually(lambda each=each: ready(cluster, each["metadata"]["name"]))


def remove_policies(cluster):
    assert cluster.request("DELETE", "/apis/admit.dev/v1/policies").ok


def entries(release):
    return [webhook for webhook in release.configuration()["webhooks"] if webhook["name"] != "policies.admit.dev"]


@pytest.fixture(scope="class")
def running(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), NO_BUILTIN) as release:
        release.upgrade()
        release.start()
        yield release


class TestOneRelease:
    @pytest.fixture
    def release(self, cluster, running):
        yield running
        remove_policies(cluster)
        eventually(lambda: [webhook.get("rules") for webhook in entries(running)] == [None])

    @staticmethod
    def judgements(cluster, release, obj, *names):
        """How many times each of the policies judges one write."""

        def counts():
            return [release.replicas[0].metric("admit_decisions_total", policy=name) for name in names]

        before = counts()
        answer(cluster, obj)
        return [now - then for then, now in zip(before, counts(), strict=True)]

    def test_an_older_version_is_converted_for_the_rule(self, cluster, release):
        load(cluster, policy("cap", [HPA], V2_TARGET))
        eventually(lambda: "cap says no" in answer(cluster, autoscaler("v2", 99)))
        assert "cap says no" in answer(cluster, autoscaler("v1", 99))
        assert answer(cluster, autoscaler("v1", 50)) == "admitted"
        assert len(entries(release)) == 1

    def test_each_rule_is_judged_once_in_its_own_version(self, cluster, release):
        as_sent = policy("as-sent", ["*"], "request.kind == request.requestKind", {"namespaces": ["default"]})
        either = policy("either", [f"{HPA}.v1.autoscaling", f"{HPA}.v2.autoscaling"], "object.spec.maxReplicas < `9`")
        load(cluster, policy("cap", [HPA], V2_TARGET), policy("floor", [HPA], V1_TARGET), either, as_sent)
        names = ("cap", "floor", "either", "as-sent")
        for version in ("v1", "v2"):
            fine = autoscaler(version, 50)
            eventually(lambda fine=fine: self.judgements(cluster, release, fine, *names) == [1, 1, 1, 1])
            assert answer(cluster, fine) == "admitted"
            assert "cap says no" in answer(cluster, autoscaler(version, 99))
            assert "floor says no" in answer(cluster, autoscaler(version, 5))

    def test_a_custom_kind_is_read_in_the_preferred_version_or_the_one_named(self, cluster, release):
        def reads(name, kind, version):
            return policy(name, [kind], f"contains(values(object), 'zoo.example/{version}')")

        define(cluster, "Widget", "v1beta1", "v1")
        load(cluster, reads("preferred", "Widget", "v1"), reads("named", "Widget.v1beta1.zoo.example", "v1beta1"))
        for widget in (custom("Widget", "v1"), custom("Widget", "v1beta1")):
            eventually(lambda widget=widget: self.judgements(cluster, release, widget, "preferred", "named") == [1, 1])
            assert answer(cluster, widget) == "admitted"

    def test_an_older_version_of_a_kind_that_was_just_defined_is_no_pass(self, cluster, release):
        load(cluster, policy("new", ["Gadget.zoo.example"], "contains(values(object), 'zoo.example/v1beta1')"))
        define(cluster, "Gadget", "v1beta1", "v1")
        eventually(lambda: "new says no" in answer(cluster, custom("Gadget", "v1")), timeout=10)
        assert answer(cluster, custom("Gadget", "v1beta1")) != "admitted"
        eventually(lambda: "new says no" in answer(cluster, custom("Gadget", "v1beta1")), timeout=10)

    def test_the_first_object_of_a_kind_with_no_group_and_an_odd_plural_is_checked(self, cluster, release):
        (replica,) = release.replicas
        load(cluster, policy("mice", ["Mouse"]), policy("cats", ["Cat"]), policy("cap", [HPA], V2_TARGET))
        eventually(lambda: "cap says no" in answer(cluster, autoscaler("v1", 99)))
        before = replica.metric("admit_requests_total")
        assert answer(cluster, config_map()) == "admitted"
        assert replica.metric("admit_requests_total") == before
        status = json.loads(run_admit("status", "--kubeconfig", cluster.kubeconfig, "-o", "json").stdout)
        assert {*status["registration"]["resources"]} == {"mouses.*", "cats.*", "horizontalpodautoscalers.autoscaling"}

        # While the rules cannot change, only what was registered in advance can send the objects.
        role = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admit")
        read_only = [{**rule, "verbs": [verb for verb in rule["verbs"] if verb != "update"]} for rule in role["rules"]]
        assert cluster.request("PATCH", cluster.path(role), {"rules": read_only}).ok
        try:
            for kind, plural in (("Mouse", "mice"), ("Cat", "cats")):
                cluster.kubectl("apply", "-f", "-", input=definition("zoo.example", kind, plural))
                refused = cluster.kubectl("apply", "-f", "-", input=custom(kind, "v1"), check=False)
                assert f"{plural} says no" in refused.stderr
                assert self.judgements(cluster, release, custom(kind, "v1"), plural) == [1]
        finally:
            assert cluster.request("PATCH", cluster.path(role), {"rules": role["rules"]}).ok
        eventually(lambda: "new-kinds" not in str(entries(release)), timeout=10)
        eventually(lambda: self.judgements(cluster, release, custom("Mouse", "v1"), "mice") == [1])

    def test_a_new_crd_is_followed_at_once(self, cluster, release):
        define(cluster, "Ox", "v1")
        load(cluster, policy("oxen", ["Ox"]))
        for group in ("a.example", "b.example"):  # A heartbeat could find one of them in time.
            time.sleep(3)
            cluster.create(definition(group, "Ox", f"{group[0]}-oxen"))
            ox = {**custom("Ox", "v1"), "apiVersion": f"{group}/v1"}
            eventually(lambda ox=ox: "oxen says no" in answer(cluster, ox), timeout=5)

    def test_a_version_that_is_not_served_denies_and_is_reported(self, cluster, release):
        define(cluster, "Gizmo", "v1")
        load(cluster, policy("gone", ["Gizmo.v1alpha1.zoo.example"], "object.metadata.name == 'one'"))
        eventually(lambda: "zoo.example/v1alpha1 is not known" in answer(cluster, custom("Gizmo", "v1")))
        condition = ready(cluster, "gone")
        assert condition["status"] == "False"
        assert "does not serve Gizmo as zoo.example/v1alpha1" in condition["message"]

    @pytest.mark.parametrize("others", [[], ["note"], ["note", "all"], ["all"]], ids=str)
    def test_an_event_is_one_object_in_both_groups(self, cluster, release, others):
        policies = {
            "message": policy("message", ["Event"], "object.message != 'bad'"),
            "note": policy("note", ["Event.events.k8s.io"], "object.note != 'worse'"),
            "all": policy("all", ["*"], "object.metadata.name != 'other'", {"namespaces": ["default"]}),
        }
        names = ["message", *others]
        load(cluster, *(policies[name] for name in names))
        # A wildcard leaves Events out, even while other policies have them sent.
        once = [0 if name == "all" else 1 for name in names]
        for version in ("v1", "events.k8s.io/v1"):
            fine = event(version, "fine")
            eventually(lambda fine=fine: self.judgements(cluster, release, fine, *names) == once)
            assert answer(cluster, fine) == "admitted"
            assert "message says no" in answer(cluster, event(version, "bad"))
            assert ("note says no" in answer(cluster, event(version, "worse"))) == ("note" in others)

    def test_only_the_status_writes_that_change_labels_are_sent(self, cluster, release):
        def sent(path, patch):
            before = release.replicas[0].metric("admit_requests_total")
            response = cluster.request("PATCH", f"{path}/status?dryRun=All", patch)
            return release.replicas[0].metric("admit_requests_total") - before, response.status

        namespace = cluster.namespace()
        bare = cluster.path(cluster.create(pod("bare"), namespace))
        labelled = cluster.path(cluster.create(pod("labelled", labels={"a": "b"}), namespace))
        hpa = cluster.path(cluster.create(autoscaler("v1", 50), namespace))
        root, status = {"metadata": {"labels": {"role": "root"}}}, {"status": {"message": "hello"}}
        load(cluster, policy("roles", ["Pod", HPA], "object.metadata.labels.role != 'root'"))
        eventually(lambda: sent(bare, root) == (1, 403))
        assert sent(labelled, root) == sent(hpa, root) == (1, 403)
        assert sent(labelled, {"metadata": {"labels": None}}) == (1, 200)
        assert sent(bare, status) == sent(labelled, status) == sent(hpa, {"status": {"currentReplicas": 2}}) == (0, 200)

        load(cluster, policy("messages", ["Pod/status"], "object.status.message != 'hello'"))
        eventually(lambda: sent(bare, status) == (1, 403))
        assert sent(hpa, {"status": {"currentReplicas": 2}}) == (0, 200)

    def test_a_change_to_an_annotation_that_a_rule_spells_out_is_sent(self, cluster, release):
        def sent(obj, **metadata):
            before = release.replicas[0].metric("admit_requests_total")
            response = cluster.request("PATCH", f"{cluster.path(obj)}/status?dryRun=All", {"metadata": metadata})
            return release.replicas[0].metric("admit_requests_total") - before, response.status

        namespace = cluster.namespace()
        bare, hpa = (cluster.create(each, namespace) for each in (pod("bare"), autoscaler("v2", 50)))
        owned = pod("owned")
        owned["metadata"]["annotations"] = {"a.example/owner": "me"}
        owned = cluster.create(owned, namespace)
        load(
            cluster,
            policy("owners", ["Pod"], "object.metadata.annotations.\"a.example/owner\" != 'root'"),
            policy("no-such-key", ["Pod"], '!(object.metadata.annotations."\U0001f600")'),
            policy("roles", [HPA], "object.metadata.labels.role != 'root'"),
        )
        root = {"a.example/owner": "root"}
        eventually(lambda: sent(bare, annotations=root) == sent(hpa, labels={"role": "root"}) == (1, 403))
        assert sent(owned, annotations=root) == (1, 403)
        assert sent(owned, annotations=None) == sent(bare, annotations={"a.example/owner": ""}) == (1, 200)
        network = {"cni.projectcalico.org/podIP": "10.0.0.1/32"}
        assert sent(bare, annotations=network) == sent(owned, annotations=network) == (0, 200)
        assert sent(bare, labels={"role": "root"}) == sent(hpa, annotations=root) == (0, 200)

    def test_a_custom_scale_is_sent_if_it_sets_a_field_that_a_rule_reads(self, cluster, release):
        crd = definition("zoo.example", "Goose", "geese")
        fields = {"specReplicasPath": ".spec.flock.size", "statusReplicasPath": ".status.size"}
        crd["spec"]["versions"][0]["subresources"] = {"scale": fields}
        crd["spec"]["versions"].append({**crd["spec"]["versions"][0], "name": "v1beta1", "storage": False})
        cluster.create(crd)
        cluster.create({**custom("Goose", "v1"), "spec": {"flock": {"size": 1}, "replicas": 1}})

        def scale(replicas, version="v1"):
            before = release.replicas[0].metric("admit_requests_total")
            path = cluster.path(custom("Goose", version)) + "/scale?dryRun=All"
            response = cluster.request("PATCH", path, {"spec": {"replicas": replicas}})
            return release.replicas[0].metric("admit_requests_total") - before, response.status

        goose = ["Goose.zoo.example"]
        load(cluster, policy("other-field", goose, "object.spec.replicas <= `3` || object.spec.big"))
        assert scale(50) == (0, 200)
        load(cluster, policy("cap", goose, "object.spec.flock.size <= `10`"))
        eventually(lambda: scale(50) == (1, 403))
        assert scale(50, "v1beta1") == (1, 403)
        assert scale(10) == scale(0) == scale(10, "v1beta1") == (1, 200)
        assert ready(cluster, "cap")["status"] == ready(cluster, "other-field")["status"] == "True"

        load(cluster, policy("needs-parent", goose, "object.spec.flock.size <= `5` || object.spec.flock.big"))
        eventually(lambda: "Admit may not get geese.zoo.example" in ready(cluster, "needs-parent")["message"])
        assert [scale(5), scale(6)] == [(1, 200), (1, 403)]

        remove_policies(cluster)
        load(cluster, policy("named", ["Goose.zoo.example/scale"], "object.spec.replicas <= `70`"))
        eventually(lambda: [scale(70), scale(71)] == [(1, 200), (1, 403)])

    def test_a_version_that_is_taken_out_of_its_crd_leaves_no_lasting_gap(self, cluster, release):
        define(cluster, "Newt", "v1beta1", "v1")
        load(cluster, policy("newts", ["Newt.zoo.example"], "object.spec.tail"))
        eventually(lambda: "newts says no" in answer(cluster, custom("Newt", "v1beta1")))
        time.sleep(2.5)  # Until registration has come to rest.
        define(cluster, "Newt", "v1beta1")
        eventually(lambda: release.webhook()["rules"][0]["apiVersions"] == ["v1beta1"], timeout=5)
        eventually(lambda: "newts says no" in answer(cluster, custom("Newt", "v1beta1")), timeout=5)

    def test_a_policy_that_names_exceptions_still_judges_them(self, cluster, release):
        load(cluster, policy("all", ["*"]), policy("no-exceptions", ["PolicyException.admit.dev"]))
        eventually(lambda: "no-exceptions says no" in answer(cluster, exception("all")))


def exception(name):
    spec = {"policies": [name], "match": {"names": ["let-in"]}, "reason": "a test"}
    return {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "let-in"}, "spec": spec}


def test_a_hand_made_configuration_that_converts_nothing_lets_nothing_by(cluster, serve, tmp_path):
    define(cluster, "Sprocket", "v1beta1", "v1")
    policies = [policy("cap", [HPA], V2_TARGET), policy("events", ["Event"], "object.message != 'bad'")]
    policies.append(policy("sprockets", ["Sprocket"], "object.spec.size != 'huge'"))
    (tmp_path / "policies.json").write_text("\n".join(map(json.dumps, policies)))
    server = serve("-p", tmp_path / "policies.json", "--kubeconfig", cluster.kubeconfig)
    groups = ["", "autoscaling", "events.k8s.io", "zoo.example"]
    rule = {"apiGroups": groups, "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    configuration = cluster.register(server, rules=[rule])
    try:
        for obj in (autoscaler("v2", 50), event("v1", "fine"), custom("Sprocket", "v1")):
            assert answer(cluster, obj) == "admitted"
        for obj in (autoscaler("v1", 99), event("events.k8s.io/v1", "bad"), custom("Sprocket", "v1beta1")):
            assert "is not known" in answer(cluster, obj)
    finally:
        cluster.delete(configuration)


@pytest.fixture
def no_policies_after(cluster):
    yield
    remove_policies(cluster)


@pytest.mark.usefixtures("no_policies_after")
@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_neither_a_freeze_nor_an_outage_blocks_an_upgrade(cluster, tmp_path, helm):
    values = {"policies": {"builtin": {"core": "Disabled", "best-practices": "Deny"}}, "audit": {"enabled": False}}
    with Release(cluster, tmp_path, values, helm) as release:
        release.install(replicas=1)
        freeze = policy("freeze", ["*/*"], match={"operations": ["CREATE", "UPDATE", "DELETE"]})
        load(cluster, policy("cap", [HPA], V2_TARGET), policy("floor", [HPA], V1_TARGET), freeze)
        eventually(lambda: "freeze says no" in answer(cluster, config_map()))

        own = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admit")
        forged = {**own, "metadata": {key: own["metadata"][key] for key in ("labels", "annotations")} | {"name": "x"}}
        assert "freeze says no" in answer(cluster, forged)
        assert "freeze says no" in answer(cluster, config_map("admit"))
        cluster.delete(cluster.create(exception("freeze")))

        condition = {"name": "mine", "expression": "request.userInfo.username != 'nobody'"}
        values["webhook"] = {"timeoutSeconds": 7, "excludeNamespaces": ["spare"], "matchConditions": [condition]}
        values["audit"]["enabled"] = True
        release.upgrade()

        def copied():
            fields = ("timeoutSeconds", "failurePolicy", "namespaceSelector", "objectSelector")
            first, *further = entries(release)
            assert first["timeoutSeconds"] == 7
            assert all(condition in entry["matchConditions"] for entry in (first, *further))
            return further and all(entry[key] == first[key] for entry in further for key in fields)

        eventually(copied)
        release.kill(release.replicas[0])
        assert "failed calling webhook" in answer(cluster, forged)
        before = entries(release)
        values["audit"]["enabled"] = False
        release.upgrade()
        assert entries(release) == before
        cluster.delete(freeze)


# What GKE Autopilot refuses.
AUTOPILOT = """object.webhooks.all(w, !has(w.rules) || w.rules.all(r, !('*' in r.apiGroups) && r.resources.all(name,
    !(name.split('/')[0] in ['*', 'nodes', 'persistentvolumes', 'certificatesigningrequests', 'tokenreviews']))))"""


@pytest.fixture
def refuse(cluster):
    """Makes the API server refuse webhook configurations for which a CEL expression is false."""
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "warden"}}
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["validatingwebhookconfigurations"],
    }
    binding = {"policyName": "warden", "validationActions": ["Deny"]}
    made = [cluster.create({**common, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding})]

    def refuse(expression):
        marker = f"probe-{len(made)}"
        validation = {
            "expression": f"object.metadata.name != '{marker}' && ({expression})",
            "message": "warden says no",
        }
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        made.append(cluster.apply({**common, "kind": "ValidatingAdmissionPolicy", "spec": spec}))
        probe = {**common, "kind": "ValidatingWebhookConfiguration", "metadata": {"name": marker}}
        eventually(lambda: "warden says no" in answer(cluster, probe))

    yield refuse
    for obj in made[:2]:
        cluster.delete(obj)


@pytest.mark.usefixtures("no_policies_after")
def test_a_cluster_that_refuses_some_rules_gets_the_rest(cluster, tmp_path, refuse):
    refuse(AUTOPILOT)
    files = {"maps": policy("maps", ["ConfigMap", "Node"], "object.metadata.name != 'bad'")}
    with Release(cluster, tmp_path, {"policies": {**NO_BUILTIN["policies"], "files": files}}) as release:
        release.install()
        eventually(lambda: "maps says no" in answer(cluster, config_map("bad")))
        for replica in release.replicas:
            (logged,) = eventually(lambda replica=replica: replica.events("policy_not_registered"))
            assert logged["policy"] == "maps"
            assert "not enforced on nodes:" in logged["reason"]
            assert replica.metric("admit_policies_not_registered", policy="maps") == 1

        load(cluster, policy("all", ["*"], "object.metadata.name != 'web'"), policy("pods", ["Pod"]))
        eventually(lambda: "all says no" in answer(cluster, autoscaler("v1", 50)))
        assert ready(cluster, "pods")["status"] == "True"
        eventually(lambda: ready(cluster, "all")["status"] == "False")
        missing = "certificatesigningrequests.certificates.k8s.io, nodes, persistentvolumes:"
        assert missing in ready(cluster, "all")["message"]
        assert "warden says no" in ready(cluster, "all")["message"]
        assert "leases" not in str(release.webhook()["rules"])

        for kind, plural in (("Louse", "lice"), ("Calf", "calves")):  # A heartbeat could find one of them in time.
            time.sleep(3)
            cluster.kubectl("apply", "-f", "-", input=definition("zoo.example", kind, plural))
            web = {**custom(kind, "v1"), "metadata": {"name": "web"}}
            eventually(lambda web=web: "all says no" in answer(cluster, web), timeout=5)
        load(cluster, policy("awaited", ["Wolf"]))
        assert ready(cluster, "awaited")["status"] == "True"

        # With every change of the rules refused, a new CA is still published, and what was in force stays.
        refuse("object.webhooks[0].rules == oldObject.webhooks[0].rules")
        load(cluster, policy("execs", ["Pod/exec"]))
        assert ready(cluster, "execs")["status"] == "False"
        bundle = release.webhook()["clientConfig"]["caBundle"]
        cluster.kubectl("delete", "secret", "admit-certs", "-n", release.namespace)
        eventually(lambda: release.webhook()["clientConfig"]["caBundle"] != bundle)
        assert "maps says no" in answer(cluster, config_map("bad"))
        assert ready(cluster, "pods")["status"] == "True"
