import json

import pytest

from tests.policy.deciding import compiled, document
from webhook.base.changes import applied
from webhook.base.data import Unknown, dig
from webhook.documents import Document
from webhook.engine.remedies.run import remedied
from webhook.manifests import Manifest, OfflineLookups, Scenario

RESTRICTED = "builtin:pod-security/restricted"
NON_ROOT = f"{RESTRICTED}/non-root-containers"
NO_ESCALATION = f"{RESTRICTED}/no-privilege-escalation"
APP = ("spec", "containers", 0)
CONTEXT = (*APP, "securityContext")


def container(name="app", **context):
    return {"name": name, "image": "app:1"} | ({"securityContext": context} if context else {})


def pod(*containers, **spec):
    spec = {"containers": [*containers] or [container()], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}


def deployment(of, kind="Deployment", api_version="apps/v1"):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": of["spec"]}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def policy(assertion, *remedy, each=None, kinds="Workload", name="p", **spec):
    rule = {"name": "r", "assert": assertion, "remedy": remedy} | ({"forEach": each} if each else {})
    return document(json.dumps({"match": {"kinds": [kinds]}, "rules": [rule], **spec}), name)


def exception(name, **match):
    return document(json.dumps({"policies": [name], "match": match, "reason": "r"}), "e", "PolicyException")


def remedy(value, *policies, form="manifest", **options):
    bundled = [each for each in policies if each.startswith("builtin:")]
    loaded = compiled(*(each for each in policies if each not in bundled), builtin=bundled)
    scenario, before = Scenario(OfflineLookups([])), json.dumps(value, default=repr)

    def request_for(written):
        return scenario.request(Manifest(written, Document(written, "pod.yaml"), form))

    result = remedied(loaded.policies, request_for(value), written=value, request_for=request_for, **options)
    assert json.dumps(value, default=repr) == before
    assert applied(value, result.changes) == result.object
    return result


def reasons(result):
    return [each.reason for each in result.left]


def test_a_bare_template_becomes_restricted():
    result = remedy(deployment(pod(initContainers=[container("setup")])), RESTRICTED)
    context = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    assert result.object == deployment(pod(container(**context), initContainers=[container("setup", **context)]))
    assert (result.left, result.decision.allowed, len(result.made)) == ([], True, 8)
    made = next(each for each in result.made if each.finding.rule.name == "non-root")
    assert made.summary == "set spec.template.spec.initContainers[0].securityContext.runAsNonRoot to true"
    assert "runs as root" in made.cautions[0]
    assert remedy(result.object, RESTRICTED).object is result.object


def test_a_custom_workload():
    workloads = [{"kind": "Rollout.argoproj.io", "template": "spec.template"}]
    own = document(json.dumps({"extends": NON_ROOT, "workloads": workloads}))
    result = remedy(deployment(pod(), "Rollout", "argoproj.io/v1alpha1"), own)
    assert dig(result.object, ("spec", "template", *CONTEXT)) == {"runAsNonRoot": True}


@pytest.mark.parametrize(
    ("value", "rule", "reason", "why"),
    [
        (pod(container(allowPrivilegeEscalation=True)), NO_ESCALATION, "overwrite", "allowPrivilegeEscalation"),
        (pod(container(privileged=True)), NO_ESCALATION, "invalid", "is privileged"),
        (pod(container(capabilities={"add": ["SYS_ADMIN"]})), NO_ESCALATION, "invalid", "SYS_ADMIN"),
        (pod(container(runAsUser=0)), NON_ROOT, "invalid", "runAsUser: 0"),
        (pod(securityContext={"runAsUser": 0}), NON_ROOT, "invalid", "runAsUser: 0"),
        (
            pod(securityContext={"runAsNonRoot": False}),
            "builtin:core/require-run-as-non-root",
            "overwrite",
            "override spec.securityContext.runAsNonRoot",
        ),
        (
            pod(os={"name": "windows"}),
            document(f"{{extends: {NO_ESCALATION}, params: {{exemptWindows: false}}}}"),
            "invalid",
            "on Windows",
        ),
        (
            pod(),
            document("{extends: builtin:core/require-resource-limits, params: {resources: [cpu]}}"),
            "no-param",
            'the param "defaultLimits" gives no value for cpu',
        ),
        (pod(), "builtin:core/require-image-digest", "no-remedy", "no remedy"),
        (pod(serviceAccountName="own"), "builtin:best-practices/no-automounted-token", "no-remedy", "this case"),
        (
            deployment(pod(container() | {"ports": [{"containerPort": 80}]}, hostNetwork=True)),
            "builtin:pod-security/baseline/no-host-ports",
            "not-written",
            "hostPort is added by Kubernetes",
        ),
        (
            deployment(pod()),
            policy(
                "v.projected.defaultMode == `256`",
                {"set": "v.projected.defaultMode", "value": 256},
                each="v in pod.spec.volumes",
            ),
            "not-written",
            "volumes[0] is added by Kubernetes",
        ),
        (pod(), policy("pod.spec.hostname", {"set": "pod.spec.subdomain", "value": "a"}), "ineffective", "pass"),
        (pod(), policy("pod.spec.hostname", {"set": "pod.spec.hostname", "value": 1}), "error", "hostname"),
        (
            pod(),
            policy("pod.spec.hostname", {"set": "pod.spec.hostname", "value": "{{ length(pod.spec.os) }}"}),
            "error",
            "length",
        ),
        (
            pod(serviceAccount="own"),
            policy("pod.spec.serviceAccountName == 'a'", {"set": "pod.spec.serviceAccountName", "value": "a"}),
            "overwrite",
            "spec.serviceAccount,",
        ),
        (
            pod(container() | {"args": ["-v", "a", "-v"]}),
            policy("`false`", {"remove": "arg"}, each="arg in containers[].args[] | [?@ == '-v'] | [:1]"),
            "error",
            "not one item",
        ),
    ],
)
def test_what_is_left_alone(value, rule, reason, why):
    result = remedy(value, rule)
    assert (result.object, result.changes, reasons(result)) == (value, [], [reason])
    assert why in result.left[0].why


def test_a_selectors_label_stays_even_with_overwrite():
    rule = policy("pod.metadata.labels.app == 'a'", {"set": "pod.metadata.labels.app", "value": "a"})
    assert reasons(remedy(deployment(pod()), rule, overwrite=True)) == ["invalid"]


def test_one_container_does_not_hold_up_the_others():
    result = remedy(pod(container("a"), container("b", privileged=True), container("c")), NO_ESCALATION)
    assert [each.finding.container for each in result.made] == ["a", "c"]
    assert [each.finding.container for each in result.left] == ["b"]


def test_overwrite_clears_the_way_for_other_remedies():
    added = {"add": ["SYS_ADMIN", "NET_BIND_SERVICE", "SYS_ADMIN", "NET_RAW"], "drop": ["KILL"]}
    value = pod(container(privileged=True, runAsUser=0, capabilities=added))
    result = remedy(value, RESTRICTED, overwrite=True)
    assert result.left == []
    assert dig(result.object, (*CONTEXT, "capabilities")) == {"add": ["NET_BIND_SERVICE"], "drop": ["KILL", "ALL"]}


def test_overwrite_replaces_only_where_filling_in_is_not_enough():
    rule = policy(
        "pod.metadata.labels.a && pod.metadata.labels.b", {"set": "pod.metadata.labels", "value": {"a": "1", "b": "2"}}
    )
    value = pod() | {"metadata": {"name": "web", "labels": {"a": "own"}}}
    for overwrite in (False, True):
        assert remedy(value, rule, overwrite=overwrite).object["metadata"]["labels"] == {"a": "own", "b": "2"}


def test_a_default_is_not_the_authors_but_a_dropped_false_is():
    pull = policy(
        "c.imagePullPolicy == 'Always'", {"set": "c.imagePullPolicy", "value": "Always"}, each="c in containers"
    )
    assert dig(remedy(pod(), pull).object, (*APP, "imagePullPolicy")) == "Always"
    stored = pod(container() | {"imagePullPolicy": "IfNotPresent"})
    assert reasons(remedy(stored, pull)) == ["overwrite"]
    assert reasons(remedy(stored, pull, defaulted=lambda path: path[-1] == "imagePullPolicy")) == []
    tty = policy("c.tty", {"set": "c.tty", "value": True}, each="c in containers")
    assert reasons(remedy(pod(container() | {"tty": False}), tty)) == ["overwrite"]


def test_adding_to_a_default_list_keeps_its_items():
    value = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "a"}}
    step = {"add": "object.spec.policyTypes", "value": "Egress"}
    rule = policy("contains(object.spec.policyTypes, 'Egress')", step, kinds="NetworkPolicy")
    assert remedy(value | {"spec": {"podSelector": {}}}, rule).object["spec"]["policyTypes"] == ["Ingress", "Egress"]


def test_an_item_of_the_same_name_is_not_added_twice_and_its_value_is_not_shown():
    step = {"add": "c.env", "value": {"name": "POD", "value": "{{ object.metadata.name }}-{{ `1` }}"}}
    rule = policy("c.env[?value == 'web-1']", step, each="c in containers")
    value = pod(container() | {"env": [{"name": "POD", "value": "own"}]}, container("b"))
    assert reasons(remedy(value, rule)) == ["overwrite"]
    result = remedy(value, rule, overwrite=True)
    assert [each["env"] for each in result.object["spec"]["containers"]] == [[{"name": "POD", "value": "web-1"}]] * 2
    assert not any("web-1" in each.summary for each in result.made)


def test_no_other_rule_newly_fails():
    other = policy("c.securityContext.runAsNonRoot != `true`", each="c in containers", action="Audit")
    [left] = remedy(pod(), NON_ROOT, other).left
    assert (left.reason, left.why) == ("breaks", "after the remedy, p/r would object")


def test_an_excepted_container_is_not_touched_by_any_policy():
    excepted = exception("non-root-containers", containers=["old"])
    result = remedy(pod(container(), container("old")), NON_ROOT, "builtin:core/require-run-as-non-root", excepted)
    assert result.object == pod(container(runAsNonRoot=True), container("old"))
    assert reasons(result) == ["exception"]


@pytest.mark.parametrize(("own", "expected"), [({}, ["exception"]), ({"runAsNonRoot": False}, [])])
def test_the_pods_setting_stays_if_an_excepted_container_inherits_it(own, expected):
    value = pod(container(), container("old", **own), securityContext={"runAsNonRoot": False})
    result = remedy(value, NON_ROOT, exception("non-root-containers", containers=["old"]), overwrite=True)
    assert reasons(result) == expected


@pytest.mark.parametrize(("key", "reason"), [("allowPrivilegeEscalation", "unknown"), ("privileged", "invalid")])
def test_an_unknown_value_is_left_alone(key, reason):
    value = pod(container(**{key: Unknown((*CONTEXT, key), "")}), container("b"))
    result = remedy(value, NO_ESCALATION, form="placeholders", overwrite=True)
    assert ([each.finding.container for each in result.made], reasons(result)) == (["b"], [reason])


def test_an_override_gives_the_remedy_its_params():
    overrides = [{"match": {"namespaces": ["prod"]}, "params": {"host": "b"}}]
    step = {"set": "pod.spec.hostname", "value": "{{ params.host }}"}
    rule = policy("pod.spec.hostname", step, params={"host": "a"}, overrides=overrides)
    in_prod = pod() | {"metadata": {"name": "web", "namespace": "prod"}}
    assert [remedy(each, rule).object["spec"]["hostname"] for each in (pod(), in_prod)] == ["a", "b"]


def test_a_secret_of_the_cluster_is_not_copied():
    step = {"set": "pod.spec.hostname", "value": "{{ secrets[0].data.key }}"}
    [left] = remedy(pod(), policy("pod.spec.hostname", step, data=[{"name": "secrets", "kind": "Secret"}])).left
    assert "Secret" in left.why


def test_only_wanted_findings_are_remedied():
    result = remedy(pod(), RESTRICTED, wanted=lambda request, finding: finding.rule.name == "non-root")
    assert (result.object, result.left) == (pod(container(runAsNonRoot=True)), [])


@pytest.mark.slow
def test_trials_are_bounded():
    value = pod(*(container(f"c{number}", privileged=True) for number in range(120)))
    assert set(reasons(remedy(value, NO_ESCALATION))) == {"invalid", "error"}
