"""The status that follows from an installation's record. tests/e2e/test_staged_rollout.py reads a real one."""

import base64
from datetime import UTC, datetime

import pytest
from msgspec import structs

from tests.support.objects import policy
from webhook.certs import issue
from webhook.cluster.claims import Claim
from webhook.cluster.in_force import InForce
from webhook.cluster.recorded import Setup
from webhook.documents import Document
from webhook.installation.policies import Installed, select
from webhook.status.health import add_health
from webhook.status.model import Status
from webhook.status.policies import Inventory
from webhook.status.text import render_text

NOW = 1_900_000_000
CA, OTHER_CA = (issue.new_authority(datetime.fromtimestamp(NOW, UTC)).cert for _ in range(2))
CLAIM = Claim([("apps", "deployments", "CREATE")], CA.decode(), policies="a", written=NOW - 30, expires=NOW + 1000)
PROD = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": "prod"}}}
IS_PROD = {"matchLabels": {"env": "prod"}}


def installation(claim=CLAIM, resources=("deployments",), bundle=CA, **fields):
    rules = [{"apiGroups": ["apps"], "resources": [*resources], "operations": ["CREATE"]}]
    webhook = {"name": "validate.admit.dev", "failurePolicy": "Fail", "timeoutSeconds": 10, "rules": rules}
    webhook["clientConfig"] = {"caBundle": base64.b64encode(bundle).decode()}
    empty = dict.fromkeys(("watch", "kyverno_exceptions", "sources", "files", "contents"), ())
    setup = Setup(mode="enforce", skip_unsupported=True, bundled="", digest="a", **empty)
    return InForce("admit", "admit-system", webhook, {}, setup, entries=[webhook], claims={"one": claim}, **fields)


def listed(*objects, namespace=None, last_good=()):
    def by_name(values):
        return {each["metadata"]["name"]: Document(each, each["metadata"]["name"]) for each in values}

    found, status = installation(resources=(), last_good=by_name(last_good)), Status(server="")
    found.resources = by_name(objects)
    Inventory(status, found, select((), Installed(found, found.resources), False)[0], namespace, NOW).fill()
    return status


def kyverno(name="k", namespace=None, exclude=None, spec=None, **resources):
    validate = {"pattern": {"metadata": {"name": "x"}}}
    rule = {
        "name": "rule",
        "match": {"any": [{"resources": {"kinds": ["Service"], **resources}}]},
        "validate": validate,
    }
    rule |= {"exclude": {"any": [{"resources": exclude}]}} if exclude else {}
    kind, metadata = ("Policy", {"namespace": namespace}) if namespace else ("ClusterPolicy", {})
    spec = {"rules": [rule], **(spec or {})}
    return {"apiVersion": "kyverno.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


@pytest.mark.parametrize(
    ("found", "fault"),
    [
        (installation(), None),
        (installation(resources=["*/*"]), None),
        (installation(structs.replace(CLAIM, written=0, expires=0)), None),
        (installation(structs.replace(CLAIM, written=NOW - 600)), "no replica is running"),
        (installation(structs.replace(CLAIM, rules=None)), "no replica is running"),
        (installation(structs.replace(CLAIM, expires=NOW - 1)), "the certificate of replica one expired"),
        (installation(bundle=OTHER_CA), "the caBundle lacks the CA of replica one"),
        (installation(bundle=b""), "the caBundle has no valid CA"),
        (
            installation(resources=["deployments/scale"]),
            "does not send what policies match: CREATE of deployments.apps",
        ),
    ],
)
def test_health(found, fault):
    add_health(status := Status(server=""), found, NOW)
    assert status.exit_status() == bool(fault)
    assert (fault or "in working order") in render_text(status)


def test_a_late_heartbeat_is_no_proof_that_the_webhook_works():
    found = installation(structs.replace(CLAIM, written=NOW - 45))
    add_health(alone := Status(server=""), found, NOW)
    found.claims["two"] = CLAIM
    add_health(both := Status(server=""), found, NOW)
    assert [each.state for each in both.replicas] == ["late", "running"]
    assert (alone.exit_status(), both.exit_status()) == (3, 0)


def test_a_namespace_shows_its_own_overrides_and_params():
    overrides = [
        {"match": {"namespaces": ["other"], "names": ["big"]}, "params": {"most": 9}},
        {"match": {"namespaceSelector": IS_PROD}, "action": "Deny", "params": {"most": 2}},
        {"match": {"namespaces": ["*"]}, "params": {"most": 7}},
    ]
    bound = "object.spec.replicas <= params.most"
    written = policy("p", ["Deployment"], bound, action="Warn", params={"most": 5}, overrides=overrides)
    # A rule with its own action must not make an override show twice.
    written["spec"]["rules"].insert(0, {"name": "advice", "action": "Audit", "assert": bound})

    def shown(namespace):
        (found,) = listed(written, namespace=namespace).policies
        return found.params["most"], [(each.action, each.params["most"]) for each in found.overrides]

    assert shown(None) == (5, [(None, 9), ("Deny", 2), (None, 7)])
    assert shown(PROD) == (2, [("Deny", 2)])
    assert shown({**PROD, "metadata": {"name": "other"}}) == (5, [(None, 9), (None, 7)])


@pytest.mark.parametrize(("in_prod", "words"), [(True, "mutation on"), (False, "mutation off")])
def test_an_override_of_mutation_is_shown_and_holds_only_in_its_namespaces(in_prod, words):
    overrides = [{"match": {"namespaceSelector": IS_PROD}, "mutate": in_prod}]
    spec = {"extends": "builtin:core/require-run-as-non-root", "mutate": not in_prod, "overrides": overrides}
    written = policy("p", ["Pod"]) | {"spec": spec}
    assert f"    override    {words} for namespaceSelector env=prod\n" in render_text(listed(written))
    places = (None, PROD, {**PROD, "metadata": {"name": "other"}})
    assert [listed(written, namespace=each).policies[0].mutates for each in places] == [True, in_prod, not in_prod]


@pytest.mark.parametrize(
    ("written", "applies"),
    [
        (policy("p", ["Pod"], match={"namespaces": ["sh*"]}), True),
        (policy("p", ["Pod"], match={"namespaces": ["other"]}), False),
        (policy("p", ["Pod"], match={"namespaceSelector": {"matchLabels": {"env": "dev"}}}), False),
        (policy("p", ["Pod"], exclude={"namespaceSelector": IS_PROD}), False),
        (policy("p", ["Pod"], exclude={"namespaceSelector": IS_PROD, "names": ["one"]}), True),
        (policy("p", ["ClusterRole"]), False),
        (kyverno(namespaceSelector=IS_PROD), True),
        (kyverno(namespaceSelector={"matchLabels": {"env": "pr*"}}), True),
        (kyverno(namespaces=["other"]), False),
        (kyverno(exclude={"namespaces": ["shop"]}), False),
        (kyverno(namespace="shop"), True),
        (kyverno(namespace="other"), False),
    ],
)
def test_what_applies_in_a_namespace(written, applies):
    assert (len(listed(written).policies), len(listed(written, namespace=PROD).policies)) == (1, applies)


def test_kyvernos_overrides_and_exceptions_show_as_admits_do():
    staged = kyverno(spec={"validationFailureActionOverrides": [{"action": "Enforce", "namespaces": ["shop"]}]})
    spec = {"exceptions": [{"policyName": "k", "ruleNames": ["rule"]}], "match": staged["spec"]["rules"][0]["match"]}
    metadata = {"name": "e", "namespace": "n"}
    exception = {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": metadata, "spec": spec}
    text = render_text(listed(staged, exception))
    assert "  k  Audit  k\n    match       kinds Service\n    override    Deny for namespaces shop\n" in text
    assert "    exceptions  n/e\n" in text
    assert listed(staged, namespace=PROD).policies[0].actions == ["Deny"]


@pytest.mark.parametrize("own", [["Audit"], ["Enforce"], [None, "Audit"], ["Enforce", "Audit"]], ids=str)
def test_a_kyverno_override_shows_the_action_that_it_really_gives(own):
    staged = kyverno(spec={"validationFailureActionOverrides": [{"action": "Enforce", "namespaces": ["shop"]}]})
    (rule,) = staged["spec"]["rules"]
    staged["spec"]["rules"] = [
        rule | {"name": f"r{n}", "validate": rule["validate"] | ({"failureAction": action} if action else {})}
        for n, action in enumerate(own)
    ]
    shown = [each.action for each in listed(staged).policies[0].overrides]
    assert shown == listed(staged, namespace=PROD).policies[0].actions


def test_why_something_is_not_in_force():
    refused = kyverno("refused")
    refused["spec"]["rules"][0]["generate"] = {"kind": "ConfigMap"}
    del refused["spec"]["rules"][0]["validate"]
    broken = [policy(name, ["Pod"], "\x1b[2J (") for name in ("new", "edited")]
    status = listed(*broken, refused, kyverno("scan", spec={"admission": False}), last_good=[policy("edited", ["Pod"])])
    states = {each.name: each.state for each in status.not_in_force}
    assert states == {"new": "invalid", "edited": "outdated", "refused": "unsupported", "scan": "audit-only"}
    assert ([each.name for each in status.policies], status.exit_status()) == (["edited"], 1)
    assert "\x1b" not in render_text(status)


def test_an_exception_with_several_entries_counts_where_any_does():
    spec = {"policies": ["p"], "match": [{"namespaces": ["other"]}, {"namespaces": ["shop"]}], "reason": "old"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec}
    elsewhere = {**PROD, "metadata": {"name": "third"}}
    found = [listed(policy("p", ["Pod"]), exception, namespace=each) for each in (PROD, elsewhere)]
    assert [each.policies[0].exceptions for each in found] == [["e"], []]


def test_an_entry_for_another_namespace_lifts_no_policy_here():
    match = [{"namespaces": ["other"], "policies": ["p"]}, {"namespaces": ["shop"], "policies": ["q"]}]
    spec = {"policies": ["p", "q"], "match": match, "reason": "old"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec}
    status = listed(policy("p", ["Pod"]), policy("q", ["Pod"]), exception, namespace=PROD)
    assert ([each.exceptions for each in status.policies], status.exceptions[0].match) == ([[], ["e"]], match[1:])


def test_many_unused_exceptions_are_one_entry_for_people():
    spec = {"policies": ["absent"], "match": {"namespaces": ["shop"]}, "reason": "old"}
    kind = {"apiVersion": "admit.dev/v1", "kind": "PolicyException"}
    status = listed(*({**kind, "metadata": {"name": f"e{n}"}, "spec": spec} for n in range(100)))
    assert (len(status.not_in_force), status.exit_status()) == (100, 0)
    assert render_text(status).count("unused") == 1


@pytest.mark.parametrize(
    ("expires", "shown"),
    [
        ("9999-12-31T23:59:59-05:00", "until 9999-12-31T23:59:59Z"),
        ("0001-01-01T00:00:00+02:00", "expired at 1970-01-01T00:00:00Z"),
        ("1970-01-01", "expired at 1970-01-01T00:00:00Z"),
    ],
)
def test_an_expiry_at_an_end_of_the_calendar(expires, shown):
    spec = {"policies": ["p"], "match": {"namespaces": ["shop"]}, "reason": "legacy", "expires": expires}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec}
    assert shown in render_text(listed(policy("p", ["Deployment"], "object.spec"), exception))


def test_an_exceptions_findings_are_shown():
    logs = {"field": "spec.volumes.hostPath", "item": {"name": "logs"}, "value": {"path": "/var/log"}}
    spec = {"policies": ["p"], "match": {"findings": [logs, {"field": "spec.os", "unset": True}]}, "reason": "why"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec}
    shown = 'findings spec.volumes.hostPath = {path: "/var/log"} in {name: "logs"}, spec.os not set'
    assert shown in " ".join(render_text(listed(policy("p", ["Pod"]), exception)).split())
