"""Where requests may go. Look-ups and the transport are replaced, so no test here opens a socket."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

import httpx2
import pytest

from tests.support.registry import AUTH, digest_of
from webhook.kube.image import parse_image
from webhook.registry import connections
from webhook.registry.addresses import addresses_of, is_public
from webhook.registry.client import RegistryClient
from webhook.registry.settings import Settings

MANIFEST = b'{"schemaVersion": 2, "token": "t"}'
DIGEST, PUBLIC = digest_of(MANIFEST), "93.184.215.14"


class Network:
    """Hosts have a public address unless `addresses` says otherwise. `first` is the first answer."""

    def __init__(self):
        self.addresses, self.requests, self.first, self.down = {}, [], None, set()

    async def addresses_of(self, host, threads):
        try:
            return [ip_address(host)]
        except ValueError:
            return [ip_address(each) for each in self.addresses.get(host, [PUBLIC])]

    def answer(self, request):
        self.requests.append(request)
        if request.url.host in self.down:
            raise httpx2.ConnectError("refused")
        status, headers = self.first if self.first and len(self.requests) == 1 else (200, {})
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(MANIFEST))


@pytest.fixture(autouse=True)
def network(monkeypatch):
    network = Network()
    monkeypatch.setattr(connections, "addresses_of", network.addresses_of)
    monkeypatch.setattr(httpx2, "AsyncHTTPTransport", lambda *_, **__: httpx2.MockTransport(network.answer))
    return network


@pytest.fixture(params=["realm", "redirect"])
def point_to(request, network):
    def point(url):
        realm = 401, {"WWW-Authenticate": f'Bearer realm="{url}"'}
        network.first = realm if request.param == "realm" else (307, {"Location": url})

    return point


def test_public_addresses():
    internal = """127.0.0.2 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.100 224.0.0.1
        255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""
    assert [each for each in internal.split() if is_public(ip_address(each))] == []
    assert all(is_public(ip_address(each)) for each in (PUBLIC, f"64:ff9b::{PUBLIC}", "2606:2800::1"))


@pytest.mark.parametrize("proxy", ["", "http://proxy.test"])
@pytest.mark.parametrize("host", ["inside.test", "127.0.0.1:8443", "[::1]", "169.254.0.1", "[::ffff:10.0.0.1]"])
def test_an_internal_address_is_not_followed(network, point_to, pinned, monkeypatch, host, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    network.addresses["inside.test"] = ["10.0.0.1"]
    point_to(f"https://{host}/?s3cret")
    assert f"points to {host}, whose address is internal" in pinned("r.test/app:1")
    assert len(network.requests) == 1


@pytest.mark.parametrize("url", ["http://r.test/", "http://other.test/", "http://127.0.0.1/", "ftp://r.test/"])
def test_only_https_is_followed(network, point_to, pinned, url):
    point_to(url)
    assert "without HTTPS" in pinned("r.test/app:1")
    assert len(network.requests) == 1


@pytest.mark.parametrize(
    ("registry", "other", "named", "reached"),
    [
        pytest.param([PUBLIC], ["10.0.0.1", PUBLIC], "", PUBLIC, id="only-its-public-address"),
        pytest.param(["10.0.0.1"], ["10.0.0.1"], "", "10.0.0.1", id="the-registry's-own"),
        pytest.param(["10.0.0.1"], ["10.0.0.2"], "", None, id="a-neighbour"),
        pytest.param([PUBLIC, "10.0.0.1"], ["10.0.0.1"], "", None, id="one-that-the-registry-only-claims"),
        pytest.param([PUBLIC], ["10.0.0.2"], "a.test, Other.test", "10.0.0.2", id="named"),
        pytest.param([PUBLIC], ["10.0.0.2"], "other.test:8443", "10.0.0.2", id="named-with-its-port"),
        pytest.param([PUBLIC], ["10.0.0.2"], "other.test:443", None, id="named-with-another-port"),
    ],
)
def test_the_checked_address_is_the_one_used(network, point_to, pinned, monkeypatch, registry, other, named, reached):
    monkeypatch.setenv("ADMIT_REGISTRY_INTERNAL_HOSTS", named)
    network.addresses = {"r.test": registry, "other.test": other}
    point_to("https://other.test:8443/")
    assert (pinned("r.test/app:1") == DIGEST) is bool(reached)
    sent = [(each.url.host, each.headers["Host"], each.extensions["sni_hostname"]) for each in network.requests[1:2]]
    assert sent == ([(reached, "other.test:8443", "other.test")] if reached else [])


def test_each_address_is_tried_and_a_remote_registry_never_without_tls(network, pinned):
    network.addresses["r.test"] = network.down = ["10.0.0.1", "127.0.0.1"]
    assert "could not reach r.test" in pinned("r.test/app:1")
    assert [(each.url.scheme, each.url.host) for each in network.requests] == [("https", a) for a in network.down]


@pytest.mark.parametrize("name", ["nginx", "docker.io/nginx", "index.docker.io/library/nginx"])
def test_docker_hub(network, docker, pinned, name):
    docker(auths={"https://index.docker.io/v1/": {"auth": AUTH}})
    network.first = 401, {"WWW-Authenticate": 'Bearer realm="https://auth.docker.io/token",service="hub"'}
    assert pinned(f"{name}:1.29") == DIGEST
    assert [(each.headers["Host"], each.url.path, each.headers.get("Authorization")) for each in network.requests] == [
        ("registry-1.docker.io", "/v2/library/nginx/manifests/1.29", None),
        ("auth.docker.io", "/token", f"Basic {AUTH}"),
        ("registry-1.docker.io", "/v2/library/nginx/manifests/1.29", "Bearer t"),
    ]


def test_a_stalled_look_up_holds_up_no_other_registry(monkeypatch):
    stalled, released = threading.Event(), threading.Event()

    def getaddrinfo(host, *_, **__):
        if host == "stalled.test":
            stalled.set()
            released.wait(10)
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (PUBLIC, 0))]

    async def read_both():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with RegistryClient(Settings()) as client, asyncio.timeout(5):
            slow = asyncio.create_task(client.manifest(parse_image("stalled.test/app:1")))
            while not stalled.is_set():
                await asyncio.sleep(0.001)
            quick = await client.manifest(parse_image("r.test/app:1"))
            assert not await asyncio.to_thread(slow.done)  # Signatures are verified on that thread.
            released.set()
            return quick.digest, (await slow).digest

    monkeypatch.setattr(connections, "addresses_of", addresses_of)
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert asyncio.run(read_both()) == (DIGEST, DIGEST)
