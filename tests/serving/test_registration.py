import pytest

from webhook.cluster.discovery import Resource
from webhook.engine.rule import KindPattern
from webhook.server.live import webhook_rules
from webhook.server.live.registration import MISSED_HEARTBEATS, Claim, Peers, configured

SERVED = [Resource("zoo.example", "v1", "Mouse", "mice")]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        pytest.param(("networking.k8s.io", "Ingress"), {("networking.k8s.io", "ingresses")}, id="built-in"),
        pytest.param(("", "Pod", "exec"), {("", "pods/exec")}, id="subresource"),
        pytest.param(("", "Pod", "e*"), {("", "pods/*")}, id="subresource-glob"),
        pytest.param(("*.k8s.io", "Cluster*"), {("*", "*")}, id="globs"),
        pytest.param(("zoo.example", "Mouse"), {("zoo.example", "mice")}, id="discovered"),
        pytest.param(("zoo.example", "Goose"), {("zoo.example", "*")}, id="not-installed-yet"),
        pytest.param(("*", "Mouse"), {("*", "mouses"), ("zoo.example", "mice")}, id="any-group"),
        pytest.param(("apps", "Typo"), {("apps", "typos")}, id="a-built-in-group-is-never-widened"),
    ],
)
def test_what_a_kind_needs(pattern, expected):
    assert {need[:2] for need in webhook_rules.needs([(KindPattern(*pattern), "CREATE")], SERVED)} == expected


def test_claims_are_joined_in_any_order_and_silence_changes_nothing():
    start = {"webhooks": [{"clientConfig": {"service": {"path": "/validate"}}}]}
    old, new = Claim([("", "pods", "CREATE")]), Claim([("", "services", "CREATE"), ("", "*", "CREATE")])
    both = configured(start, [old, new])
    assert [rule["resources"] for rule in both["webhooks"][0]["rules"]] == [["*"], ["pods", "services"]]
    assert configured(both, [new, Claim(), old]) == configured(both, [Claim()]) == configured(both, []) == both
    assert configured(both, [old])["webhooks"][0]["matchConditions"] == []


def test_a_claim_expires_when_its_heartbeat_stops():
    peers = Peers()
    for beat in range(MISSED_HEARTBEATS + 1):
        live, dead = peers.read({"alive": f'{{"beat": {beat}}}', "killed": '{"beat": 3}', "junk": "]"}, beat)
        assert (len(live), dead) == ((1, ["killed", "junk"]) if beat == MISSED_HEARTBEATS else (3, []))
