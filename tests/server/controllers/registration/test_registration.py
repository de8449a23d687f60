import json

import msgspec
import pytest

from webhook.cluster.claims import Claim, Want
from webhook.cluster.discovery import Discovery, Resource
from webhook.engine.target import PREFERRED, KindPattern
from webhook.server.controllers.registration.claims import (
    MISSED_HEARTBEATS,
    Peers,
    with_claimed_mutations,
    with_claimed_rules,
)
from webhook.server.controllers.registration.wants import Matched, wants_of

MICE = [Resource("zoo.example", version, "Mouse", "mice") for version in ("v1", "v1beta1")]
SERVED = Discovery(MICE[:1], MICE, [])
START = {"webhooks": [{"name": "validate.admit.dev", "clientConfig": {"service": {"path": "/validate"}}}]}


def mice(*versions):
    return Claim.of(Want("zoo.example", "mice", "", "CREATE", version) for version in versions)


def versions_by_path(configuration):
    return {
        webhook["clientConfig"]["service"]["path"]: [rule["apiVersions"][0] for rule in webhook.get("rules", ())]
        for webhook in configuration["webhooks"]
    }


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        pytest.param(("networking.k8s.io", "Ingress"), {"ingresses.networking.k8s.io *"}, id="built-in"),
        pytest.param(("", "Pod", "exec"), {"pods/exec *"}, id="subresource"),
        pytest.param(("", "Pod", "e*"), {"pods/* *"}, id="subresource-glob"),
        pytest.param(("*.k8s.io", "Cluster*"), {"*.* *"}, id="globs"),
        pytest.param(("zoo.example", "Mouse", "", PREFERRED), {"mice.zoo.example v1"}, id="discovered"),
        pytest.param(("zoo.example", "Mouse", "", "v1beta1"), {"mice.zoo.example v1beta1"}, id="pinned"),
        pytest.param(("zoo.example", "Mouse", "", "v9"), {"mice.zoo.example *"}, id="not-served"),
        pytest.param(("zoo.example", "Mouse", "scale", "v1"), {"mice/scale.zoo.example *"}, id="scale"),
        pytest.param(("zoo.example", "Goose", "", "v1"), {"*.zoo.example *"}, id="not-installed-yet"),
        pytest.param(("*", "Mouse", "", PREFERRED), {"mouses.* *", "mice.* *", "mice.zoo.example v1"}, id="any-group"),
        pytest.param(("*", "Goose", "", PREFERRED), {"gooses.* *", "*.* *"}, id="any-group-and-not-installed"),
        pytest.param(("*", "Goose", "status"), {"gooses/status.* *"}, id="status-is-never-widened"),
        pytest.param(("apps", "Typo"), {"typos.apps *"}, id="a-built-in-group-is-never-widened"),
    ],
)
def test_what_a_kind_needs(pattern, expected):
    found = wants_of(Matched(KindPattern(*pattern), "CREATE"), SERVED, {})
    assert {f"{want} {want.version or '*'}" for want in found} == expected


def test_claims_are_joined_in_any_order_and_silence_changes_nothing():
    old = Claim.of([Want("", "pods", "", "CREATE")])
    new = Claim.of([Want("", "services", "", "CREATE"), Want("", "*", "", "CREATE")])
    silent = Claim.of(None)
    both = with_claimed_rules(START, [old, new])
    assert [rule["resources"] for rule in both["webhooks"][0]["rules"]] == [["*"], ["pods", "services"]]
    for claims in ([new, silent, old], [silent], []):
        assert with_claimed_rules(both, claims) == both
    assert with_claimed_rules(both, [old])["webhooks"][0]["matchConditions"] == []


def test_a_second_version_brings_further_entries_until_it_goes():
    both = with_claimed_rules(START, [mice("v1"), mice("v1", "v1beta1")])
    assert versions_by_path(both) == {
        "/validate": [],
        "/validate/v1/v1.v1beta1": ["v1"],
        "/validate/v1beta1/v1.v1beta1": ["v1beta1"],
    }
    assert versions_by_path(with_claimed_rules(both, [mice("v1")])) == {"/validate": ["v1"]}


def test_replicas_that_read_a_kind_in_different_versions_each_get_it_whole():
    assert versions_by_path(with_claimed_rules(START, [mice("v1"), mice("v1beta1")])) == {"/validate": ["*"]}


def test_beside_an_earlier_release_the_rules_are_the_ones_that_it_would_write():
    ours = Claim.of([*mice("v1", "v1beta1").wants, Want("", "pods", "status", "UPDATE", labels_only=True)])
    assert json.loads(msgspec.json.encode(ours))["rules"] == [["zoo.example", "mice", "CREATE"]]
    theirs = json.dumps({"rules": [["*", "*", "CREATE"]], "authorities": "", "beat": 1})
    (earlier,), _ = Peers().read({"earlier": theirs}, 0)
    configuration = with_claimed_rules(with_claimed_rules(START, [ours]), [ours, earlier])
    assert versions_by_path(configuration) == {"/validate": ["*", "*"]}
    (condition,) = configuration["webhooks"][0]["matchConditions"]
    assert condition["name"] == "admit.dev/no-wildcard-noise"
    assert condition["expression"] == (
        '!(request.resource.group + "/" + request.resource.resource in ["/events", '
        '"authentication.k8s.io/selfsubjectreviews", "authentication.k8s.io/tokenreviews", '
        '"authorization.k8s.io/localsubjectaccessreviews", "authorization.k8s.io/selfsubjectaccessreviews", '
        '"authorization.k8s.io/selfsubjectrulesreviews", "authorization.k8s.io/subjectaccessreviews", '
        '"coordination.k8s.io/leasecandidates", "coordination.k8s.io/leases", "events.k8s.io/events"])'
    )


def test_annotations_wait_for_a_release_that_would_undo_their_condition():
    labels = Want("", "pods", "status", "UPDATE", labels_only=True)
    ours, earlier = Claim.of([labels, Want("", "nodes", "status", "UPDATE", annotation="a")]), Claim.of([labels])
    assert "annotations" in str(with_claimed_rules(START, [ours, earlier]))
    earlier.annotations = earlier.narrowed = None
    (webhook,) = with_claimed_rules(START, [ours, earlier])["webhooks"]
    assert [rule["resources"] for rule in webhook["rules"]] == [["pods/status"]]
    assert webhook["matchConditions"][0]["expression"] == (
        '!has(request.subResource) || request.operation != "UPDATE" || '
        "(has(object.metadata.labels) ? object.metadata.labels : {}) != "
        "(has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})"
    )


def test_an_awaited_kind_has_an_entry_of_its_own_unless_a_release_would_undo_it():
    geese = Want("*", "*", "", "CREATE", kind="Goose")
    ours, earlier = Claim.of([*mice("v1").wants, geese]), mice("v1")
    ours.add_mutating([geese])
    earlier.add_mutating([])
    assert (ours.rules, ours.wants, ours.mutating) == (earlier.rules, earlier.wants, [])
    both = with_claimed_rules(START, [ours, earlier])
    assert versions_by_path(both) == {"/validate": ["v1"], "/validate/first/new-kinds": ["*"]}
    assert len(with_claimed_mutations(START, [ours, earlier])["webhooks"]) == 2
    earlier.narrowed = None
    assert versions_by_path(with_claimed_rules(both, [ours, earlier])) == {"/validate": ["v1"]}
    assert with_claimed_mutations(START, [ours, earlier]) == START


def test_a_claim_expires_when_its_heartbeat_stops():
    peers = Peers()
    for beat in range(MISSED_HEARTBEATS + 1):
        live, dead = peers.read({"alive": f'{{"beat": {beat}}}', "killed": '{"beat": 3}', "junk": "]"}, beat)
        assert (len(live), dead) == ((1, ["killed", "junk"]) if beat == MISSED_HEARTBEATS else (3, []))
