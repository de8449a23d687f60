"""Changes and faults under steady creates through the API server."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import eventually
from tests.support.objects import config_map, policy
from tests.support.release import Release, project
from tests.support.traffic import Traffic
from webhook.certs import issue, renewal

SERVICE = "admit.admit-system.svc"
SECRETS = "/api/v1/namespaces/admit-system/secrets"


def values(**more):
    return {"policies": {"builtin": {"core": "Deny"}}, **more}


def encoded(entries):
    return {name: base64.b64encode(content).decode() for name, content in entries.items()}


def stored(release, name="admit-certs"):
    return {key: base64.b64decode(text) for key, text in release.get("secrets", name).get("data", {}).items()}


def published(release):
    return issue.certificates(base64.b64decode(release.webhook()["clientConfig"]["caBundle"]))


def all_serve(release, leaf):
    serial = f"{issue.certificates(leaf)[0].serial_number:x}"
    return all(replica.events("certificate_loaded")[-1]["serial"] == serial for replica in release.replicas)


def resources(release):
    return {name for rule in release.webhook()["rules"] for name in rule["resources"]}


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    with Release(cluster, tmp_path_factory.mktemp("release"), values()) as release:
        yield release.install()


@pytest.fixture
def traffic(release):
    connections = release.balancer.accepted
    with Traffic(release) as traffic:
        yield traffic
    assert (traffic.wrong, traffic.failed) == ([], [])
    assert release.balancer.accepted - connections >= traffic.rounds // 3


def test_policy_reloads(cluster, release, traffic):
    def denied():
        with traffic.lock:
            return cluster.try_create(config_map(), "default", dry_run=True).status == 403

    release.values["policies"]["files"] = {"extra": policy("from-file", ["ConfigMap"])}
    release.upgrade()
    release.sync_volumes()
    eventually(denied)
    del release.values["policies"]["files"]
    release.upgrade()
    release.sync_volumes()
    eventually(lambda: "configmaps" not in resources(release))
    for _ in range(3):
        with traffic.lock:
            cluster.create(policy("from-resource", ["ConfigMap"]))
        eventually(denied)
        cluster.delete(policy("from-resource", []))
        eventually(lambda: "configmaps" not in resources(release))


def test_leaf_renewal(cluster, release, traffic):
    before = stored(release)
    old = issue.new_leaf(renewal.pair(before, "ca"), [SERVICE], datetime.now(UTC) - timedelta(days=300))
    patch = {"data": encoded({"tls.crt": old.cert, "tls.key": old.key})}
    assert cluster.request("PATCH", f"{SECRETS}/admit-certs", patch).ok
    after = eventually(lambda: (now := stored(release))["tls.crt"] != old.cert and now)
    eventually(lambda: all_serve(release, after["tls.crt"]))
    assert after["tls.crt"] != before["tls.crt"]
    assert published(release) == issue.certificates(before["ca.crt"])


@pytest.mark.parametrize("cause", ["key-removed", "secret-deleted"])
def test_ca_rotation(cluster, release, traffic, cause):
    before = stored(release)
    if cause == "key-removed":
        assert cluster.request("PATCH", f"{SECRETS}/admit-certs", {"data": {"ca.key": None}}).ok
    else:
        cluster.kubectl("delete", "secret", "admit-certs", "-n", release.namespace)
    eventually(lambda: len(published(release)) == 2)
    after = stored(release)
    eventually(lambda: published(release) == issue.certificates(after["ca.crt"]))
    assert after["ca.crt"] != before["ca.crt"]
    assert all_serve(release, after["tls.crt"])


def test_rolling_update_to_other_policies(release, traffic, tmp_path):
    (tmp_path / "new.json").write_text(json.dumps(policy("new", ["Service"])))
    for extra in ([f"--policy={tmp_path}/new.json"], []):
        generation = release.configuration()["metadata"]["generation"]
        for old in list(release.replicas):
            release.start(*extra)
            eventually(lambda: "services" in resources(release))
            traffic.go_on()
            assert release.stop(old) == 0
        eventually(lambda extra=extra: ("services" in resources(release)) == bool(extra))
        assert release.configuration()["metadata"]["generation"] == generation + 1, "the replicas did not fight"


def test_corrupt_policy_folder(release, traffic):
    def health():
        return [replica.metric("admit_healthy", job_name="policies") for replica in release.replicas]

    for damage in ({"a.yaml": b"kind: [\x00\xff"}, {"a.yaml": b""}, {}):
        project(release.volume("policies"), damage)
        eventually(lambda: health() == [0, 0])
        traffic.go_on()
        release.sync_volumes()
        eventually(lambda: health() == [1, 1])


def test_moving_to_a_users_secret_then_corrupting_and_rotating_it(cluster, release, traffic):
    def put(entries):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "data": encoded(entries)}
        cluster.apply(secret, release.namespace)

    def fresh(name=SERVICE, now=None):
        entries = renewal.renew({}, [name], now or datetime.now(UTC))
        return {key: value for key, value in entries.items() if key != "ca.key"}

    def failures():
        return [r.metric("admit_reloads_total", what="certificate", result="failure") for r in release.replicas]

    put(first := fresh())
    release.values["certificates"] = {"source": "secret", "secretName": "mine"}
    release.upgrade()
    for old in list(release.replicas):
        release.start()
        release.stop(old)
    eventually(lambda: published(release) == issue.certificates(first["ca.crt"]))

    second = fresh()
    damages = [
        {**first, "tls.crt": first["tls.crt"][:300]},
        {**first, "tls.key": second["tls.key"]},
        {**first, "ca.crt": second["ca.crt"]},
        fresh("other.example"),
        fresh(now=datetime.now(UTC) - timedelta(days=400)),
        {},
    ]
    for count, damage in enumerate(damages, 1):
        project(release.volume("certs"), damage)
        eventually(lambda count=count: failures() == [count, count])
        traffic.go_on()
    assert all_serve(release, first["tls.crt"])

    put(second)
    release.sync_volumes()
    eventually(lambda: published(release) == issue.certificates(second["ca.crt"]))
    assert all_serve(release, second["tls.crt"])


def test_killed_replica_and_restarted_api_server(cluster, release):
    with Traffic(release) as traffic:
        release.kill(release.replicas[0])
        traffic.go_on()
        # Only calls that were on their way to it can have failed.
        assert len(traffic.failed) <= 8
        release.start()
        cluster.stop_apiserver()
        eventually(lambda: all(r.metric("admit_healthy", job_name="watch namespaces") == 0 for r in release.replicas))
        assert all(replica.request("GET", "/readyz").ok for replica in release.replicas)
        cluster.start_apiserver()
        traffic.go_on()
        traffic.failed.clear()
        with traffic.lock:
            cluster.create(policy("after-restart", ["Secret"]))
        eventually(lambda: all(replica.metric("admit_policies") == 4 for replica in release.replicas))
        eventually(lambda: "secrets" in resources(release))
        cluster.delete(policy("after-restart", []))
    assert (traffic.wrong, traffic.failed) == ([], [])
