"""Token and CA files are read again while Admit runs."""

import time
from types import SimpleNamespace

import pytest

from tests.cluster.servers import authority, scripted, server_certificate, tls
from tests.cluster.test_client import kubeconfig_for, run
from webhook.base.errors import ClusterError


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    monkeypatch.setattr("webhook.cluster.session.time", clock)
    return clock


def test_the_token_is_read_every_minute_and_the_last_good_one_stays(tmp_path, clock):
    async def work(client):
        for clock.ahead, token in (0, "b"), (50, "b"), (61, "b"), (122, ""), (183, "c"):
            (tmp_path / "token").write_text(token)
            await client.get("/x")

    (tmp_path / "token").write_text("a")
    with scripted([(200, {})] * 5) as (url, seen):
        run(kubeconfig_for(tmp_path / "k", url, {"tokenFile": "token"}), work)
    assert [login.removeprefix("Bearer ") for _, login in seen] == ["a", "a", "b", "b", "c"]


def test_the_ca_is_read_every_minute_and_when_the_server_is_not_trusted(tmp_path, clock):
    old, new, file = authority("old"), authority("new"), tmp_path / "ca.crt"
    context = tls(server_certificate(tmp_path / "pem", old))

    async def work(client):
        file.write_text("damaged")
        clock.ahead = 61
        await client.get("/last-good")
        file.write_bytes(new.cert)
        context.load_cert_chain(server_certificate(tmp_path / "pem", new))
        await client.get("/rotated")
        file.write_bytes(old.cert)
        clock.ahead = 122
        with pytest.raises(ClusterError, match="verify failed"):
            await client.get("/withdrawn")

    file.write_bytes(old.cert)
    with scripted([(200, {})] * 3, context) as (url, seen):
        run(kubeconfig_for(tmp_path / "k", url, cluster={"certificate-authority": "ca.crt"}), work)
    assert [path for path, _ in seen] == ["/last-good", "/rotated"]
