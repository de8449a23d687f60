"""Writes that reach an object through one of its subresources."""

import pytest
import yaml

from tests.kyverno import build
from tests.lint.policies import policy_text
from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.support.objects import definition, pod, policy
from webhook.engine.decide import decide
from webhook.engine.indirect import prefixes_in
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kube.pod_defaults import APPARMOR_ANNOTATION
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.policy.bundled import bundled_names

NO_ADMIN = "object.metadata.labels.role != 'admin'"
CAP = "not_null(object.spec.replicas, `0`) <= `10`"
PROD = {"selector": {"matchLabels": {"tier": "prod"}}}


def results(decision):
    return [result for _, result in decision.results()]


def loaded(kinds, assertion, match=None, **spec):
    return compiled(yaml.safe_dump(policy("p", kinds, assertion, match, **spec)))


def parent(labels=None, pod_labels=None):
    result = deployment(pod(labels=pod_labels or {}), labels=labels or {})
    result["spec"]["replicas"] = 3
    return result


def scale(policies, replicas, stored=None):
    new, old = ({"kind": "Scale", "spec": {"replicas": count} if count else {}} for count in (replicas, 3))
    target = Target.of("apps/v1", "Deployment", "UPDATE", "scale")
    lookups = OfflineLookups([stored] if stored else [])
    return results(
        decide(policies.policies, Request(target, new, old, "shop", "app", lookups, {"requestSubResource": "scale"}))
    )


def test_a_selector_tests_the_parent():
    policies = loaded(["Deployment/scale"], CAP, PROD)
    assert scale(policies, 50, parent({"tier": "prod"})) == ["fail"]
    assert scale(policies, 50, parent({"tier": "test"})) == []
    assert scale(policies, 50) == ["unknown"]
    assert scale(policies, 5) == ["pass"]


def test_with_workload_it_tests_the_pods_of_the_parent():
    policies = loaded(["Workload", "Deployment/scale"], CAP, PROD)
    assert scale(policies, 50, parent(pod_labels={"tier": "prod"})) == ["fail"]
    assert scale(policies, 50, parent({"tier": "prod"})) == []


def test_an_exclude_and_a_kyverno_rule_test_the_parent_too():
    unlabelled = {"selector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}
    assert scale(loaded(["Deployment/scale"], CAP, exclude=unlabelled), 50, parent({"tier": "prod"})) == ["fail"]
    rule = build.rule({"pattern": {"spec": {"replicas": "<=10"}}}, ["Deployment/scale"])
    rule["match"]["any"][0]["resources"] |= PROD
    assert scale(compiled(yaml.safe_dump(build.policy(rule))), 50, parent({"tier": "prod"})) == ["fail"]


def test_a_rule_on_replicas_judges_scale_without_naming_it():
    policies = loaded(["Deployment"], "object.spec.replicas <= `10`")
    assert [scale(policies, replicas) for replicas in (50, 10, 0, 3)] == [["fail"], ["pass"], ["pass"], []]
    assert not policies.policies.rules[0].parents
    by_label = loaded(["Deployment"], f"object.metadata.labels.big || {CAP}")
    assert [scale(by_label, 50, stored) for stored in (parent(), parent({"big": "yes"}), None)] == [
        ["fail"],
        ["pass"],
        ["unknown"],
    ]
    assert scale(loaded(["Deployment"], "object.spec.paused"), 50, parent()) == []
    assert scale(loaded(["Deployment"], CAP, when="request.requestSubResource != 'scale'"), 50) == ["skip"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (policy_text(NO_ADMIN, "Pod"), {"Pod/status"}),
        (policy_text("pod.metadata.labels.app"), {"Pod/status"}),
        (policy_text(NO_ADMIN, "Namespace"), {"Namespace/status", "Namespace/finalize"}),
        (
            policy_text("namespaceObject.metadata.labels.team", "Namespace Pod"),
            {"Namespace/status", "Namespace/finalize"},
        ),
        (policy_text("pod.spec.hostname"), set()),
        (policy_text(NO_ADMIN, "Pod", operations=["CREATE"]), set()),
    ],
)
def test_only_rules_that_read_labels_ask_for_status_writes(text, expected):
    policies = compiled(text).policies
    assert {f"{kind.kind}/{kind.subresource}" for kind in policies.indirect(policies.rules[0])} == expected


def test_an_object_cannot_leave_its_exception_through_status():
    exception = document("policies: [p]\nreason: why\nmatch: {selector: {matchLabels: {a: b}}}", "e", "PolicyException")
    policies, excepted = compiled(policy_text("object.spec.hostname", "Pod"), exception), pod(labels={"a": "b"})
    assert not decide_on(policies, pod(), excepted, subresource="status").allowed
    assert results(decide_on(policies, pod(labels={"a": "b", "c": "d"}), excepted, subresource="status")) == ["skip"]


def test_labels_written_through_status_are_judged_as_an_update():
    def write(policies, new, old):
        return decide_on(policies, pod(labels=new), pod(labels=old), subresource="status")

    policies, admin = loaded(["Pod"], NO_ADMIN), {"role": "admin"}
    assert not write(policies, admin, {}).allowed
    assert results(write(policies, admin, admin)) == []
    assert [each.existing for each in write(policies, {**admin, "a": "b"}, admin).findings] == [True]
    assert results(write(loaded(["Pod"], NO_ADMIN, exclude={"kinds": ["Pod"], "names": ["app"]}), admin, {})) == []
    exception = document("policies: [p]\nreason: why\nmatch: {kinds: [Pod]}", "e", "PolicyException")
    assert results(write(compiled(policy_text(NO_ADMIN, "Pod"), exception), admin, {})) == ["skip"]
    kyverno = build.policy(build.rule({"pattern": {"metadata": {"labels": {"role": "!admin"}}}}, ["Pod"]))
    assert results(write(compiled(yaml.safe_dump(kyverno)), admin, {"role": "a"})) == ["fail"]


def test_a_status_write_is_judged_only_by_the_rules_that_read_what_it_changes():
    def write(policies, **metadata):
        old = pod(labels={"role": "admin"})
        old["metadata"]["annotations"] = {"owner": "root"}
        new = {**old, "metadata": old["metadata"] | metadata}
        return [rule.policy.name for rule, _ in decide_on(policies, new, old, subresource="status").results()]

    owner = build.rule({"pattern": {"metadata": {"annotations": {"owner": "!root"}}}}, ["Pod"])
    documents = [
        policy("labels", ["Pod"], NO_ADMIN),
        policy("owner", ["Workload"], "pod.metadata.annotations.owner != 'root'"),
        build.policy(owner) | {"metadata": {"name": "kyverno"}},
    ]
    policies = compiled(*map(yaml.safe_dump, documents))
    assert write(policies, labels={}) == ["labels"]
    assert sorted(write(policies, annotations={})) == ["kyverno", "owner"]
    assert write(policies, annotations={"owner": "root", "network": "up"}) == []


EACH = "a in items(object.metadata.annotations)"


def looping(for_each=EACH, assertion="a.value == 'ok'", when="", **spec):
    result = policy("p", ["Pod"], assertion, **spec)
    result["spec"]["rules"][0] |= {"forEach": for_each} | ({"when": when} if when else {})
    return result


def patterned(annotations, **fields):
    pattern = {"=(metadata)": {"=(annotations)": annotations}}
    return build.rule({"pattern": pattern}, ["Pod"], **fields)


def prefixes(policies):
    return prefixes_in(map(policies.policies.indirect, policies.policies.rules))


NO_B = {"all": [build.condition("b", "AnyNotIn", "{{ request.object.metadata.annotations || `{}` | keys(@) }}")]}
STARTS = "starts_with(a.key, 'x/')"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (looping(when=STARTS), {"x/"}),
        (looping(when=f"{STARTS} && a.value"), {"x/"}),
        (looping(when="glob_match(['x/*-snippet', 'y/?'], a.key)"), {"x/", "y/"}),
        (looping(assertion=f"!{STARTS} || a.value == 'ok'"), {"x/"}),
        (looping("k in keys(pod.metadata.annotations || `{}`)", "!glob_match('x/*', k)"), {"x/"}),
        (looping(["c in containers", EACH], "a.value != c.name", STARTS), {"x/"}),
        (looping(), {""}),
        (looping(assertion=STARTS), {""}),
        (looping(assertion=f"!{STARTS} && a.value == 'ok'"), {""}),
        (looping(when=f"!{STARTS}"), {""}),
        (looping(when=f"{STARTS} || a.value == 'a'"), {""}),
        (looping(when="starts_with(a.value, 'x/')"), {""}),
        (looping(when="glob_match('*-snippet', a.key)"), {""}),
        (looping(when="starts_with(a.key, params.start)", params={"start": "x/"}), {""}),
        (looping(assertion="lookup(object.metadata.annotations, a.value)", when=STARTS), {""}),
        (looping(["b in items(object.metadata.annotations)", EACH], "a.value != b.value", STARTS), {""}),
        (
            looping(
                assertion="few",
                when=STARTS,
                variables=[{"name": "few", "expression": "length(object.metadata.annotations) < `3`"}],
            ),
            {""},
        ),
        (policy("p", ["Pod"], "object.metadata.annotations.owner"), set()),
        (build.policy(patterned({"X(x/*-snippet)": "null", "=(y)": "ok"})), {"x/", "y"}),
        (build.policy(patterned({"X(*-snippet)": "null"})), {""}),
        (build.policy(patterned({"=(x/*)": "{{ length(request.object.metadata.annotations) }}"})), {""}),
        (build.policy(patterned({"=(x/*)": "ok"}, preconditions=NO_B)), {""}),
        (
            build.policy(patterned({"=(x/*)": "ok"}), patterned({"=(y/*)": "ok"}, name="s"), applyRules="One"),
            {"x/", "y/"},
        ),
        (build.policy(build.rule({"deny": {"conditions": NO_B}}, ["Pod"])), {""}),
        (
            build.policy(build.rule({"podSecurity": {"level": "restricted", "version": "latest"}}, ["Pod"])),
            {APPARMOR_ANNOTATION},
        ),
    ],
)
def test_the_annotations_that_can_matter_to_a_rule_that_spells_out_no_key(source, expected):
    assert prefixes(compiled(yaml.safe_dump(source))) == expected


@pytest.mark.parametrize("kind", ["Pod", "Node"])
def test_no_bundled_policy_looks_at_what_an_unknown_network_plugin_writes(kind):
    policies = compiled(builtin=[name for name in bundled_names() if "/" not in name])
    old = pod() | {"kind": kind}
    new = old | {"metadata": old["metadata"] | {"annotations": {"net.example/address": "10.0.0.1"}}}
    assert len(policies.policies.rules) > 50
    assert results(decide_on(policies, new, old, subresource="status", user="plugin")) == []


def test_the_pod_security_standard_reads_no_annotations_but_those_of_apparmor():
    """Kyverno's podSecurity counts on it."""
    assert prefixes(compiled(builtin=["builtin:pod-security"])) == {APPARMOR_ANNOTATION}


@pytest.mark.parametrize("source", [looping(), build.policy(patterned({"=(*)": "ok"}))], ids=["own", "kyverno"])
def test_a_rule_on_every_annotation_judges_a_status_write_unless_that_is_the_clusters_own(source):
    def write(new, old=None, user="tenant"):
        sides = pod(annotations=new), pod(annotations=old or {})
        return results(decide_on(compiled(yaml.safe_dump(source)), *sides, subresource="status", user=user))

    bad, network = {"x": "bad"}, {"k8s.v1.cni.cncf.io/network-status": "[]"}
    assert write(bad) == write(bad, user=None) == write(bad | network) == write(bad, {"x": "ok"}) == ["fail"]
    assert write({"k8s.v1.cni.cncf.io/networks": "other"}) == ["fail"]
    assert write(bad, user="system:serviceaccount:kube-system-2:a") == ["fail"]
    assert write({"y": "ok"}, {"y": "ok", **bad}) == ["pass"]
    assert write(bad, bad) == write(bad | network, bad) == write({}, network) == []
    for user in ("system:node:a", "system:kube-controller-manager", "system:serviceaccount:kube-system:a"):
        assert write(bad, user=user) == []


def test_an_annotation_through_status_can_bring_an_object_into_a_kyverno_match():
    rule = build.rule({"pattern": {"spec": {"hostname": "?*"}}}, ["Pod"])
    rule["match"]["any"][0]["resources"]["annotations"] = {"tier": "prod"}
    new = pod()
    new["metadata"]["annotations"] = {"tier": "prod"}
    assert results(decide_on(compiled(yaml.safe_dump(build.policy(rule))), new, pod(), subresource="status")) == [
        "fail"
    ]


def test_offline_a_crd_tells_what_a_custom_scale_sets():
    crd = definition("zoo.example", "Flock", "flocks")
    crd["spec"]["versions"][0]["subresources"] = {"scale": {"specReplicasPath": ".spec.size"}}

    def scale_flock(assertion):
        target = Target.of("zoo.example/v1", "Flock", "UPDATE", "scale")
        request = Request(target, {"spec": {"replicas": 50}}, {"spec": {}}, "shop", "app", OfflineLookups([crd]))
        return results(decide(loaded(["Flock.zoo.example"], assertion).policies, request))

    assert scale_flock("object.spec.size <= `10`") == ["fail"]
    assert scale_flock("object.spec.size <= `10` || object.spec.big") == ["unknown"]
    assert scale_flock(CAP) == []


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("admit.dev/v1", "Policy"),
        ("admit.dev/v1", "PolicyException"),
        ("kyverno.io/v1", "ClusterPolicy"),
        ("coordination.k8s.io/v1", "Lease"),
    ],
)
def test_a_wildcard_leaves_out_what_the_webhook_is_not_sent(api_version, kind):
    own = build.thing({}, kind=kind, api_version=api_version)
    assert results(decide_on(loaded(["*"], "`false`"), own)) == []
    named = f"{kind}.{api_version.partition('/')[0]}"
    assert results(decide_on(loaded(["*", named], "`false`"), own)) == ["fail"]
    assert results(decide_on(loaded([named], "`false`", exclude={"names": ["a"]}), own)) == []
