import contextlib
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Server, eventually
from tests.support.objects import pod, review_of
from webhook.daemon.listener import MAX_CONNECTIONS

DROPPED = "admit_connections_dropped_total"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server
        assert "Traceback" not in server.output()


def connect(server, context=None):
    sock = socket.create_connection(("127.0.0.1", server.port), timeout=90)
    return context.wrap_socket(sock, server_hostname="localhost") if context else sock


def is_closed(sock):
    with contextlib.suppress(ConnectionError):
        return sock.recv(1000) == b""
    return True


def test_stalled_clients_are_dropped_and_idle_ones_are_not(server):
    context = server.tls_context()
    with connect(server, context) as idle, connect(server) as silent, connect(server, context) as halfway:
        halfway.sendall(b"POST /validate HTTP/1.1\r\nHost: ")
        assert server.review(review_of(pod()))["allowed"]
        assert is_closed(silent) and is_closed(halfway)
        # The API server keeps connections that it dialled and then did not need.
        idle.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert idle.recv(1000).startswith(b"HTTP/1.1 200")
    assert [server.metric(DROPPED, reason=reason) for reason in ("handshake", "header_timeout")] == [1, 1]


@pytest.mark.parametrize(
    "start",
    [
        pytest.param(b"POST /validate HTTP/1.1\r\nX: ", id="header"),
        pytest.param(b"POST /", id="url"),
        pytest.param(b"POST /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX: ", id="trailer"),
    ],
)
def test_endless_headers_are_cut_off(server, start):
    before = server.metric(DROPPED, reason="header_size")
    # In a thread of its own: on Python 3.13 a failed TLS write can make the thread's next read, of any socket, fail.
    with connect(server, server.tls_context()) as sock, ThreadPoolExecutor() as pool, pytest.raises(OSError):
        pool.submit(sock.sendall, start + b"a" * 2**26).result()
    assert server.metric(DROPPED, reason="header_size") == before + 1


@pytest.mark.parametrize("handshake", [False, True], ids=["before-tls", "after-tls"])
def test_idle_clients_cannot_use_up_the_connections(server, handshake):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    context, before = server.tls_context(), server.metric(DROPPED, reason="capacity")
    with contextlib.ExitStack() as stack:
        regular = stack.enter_context(connect(server, context))
        regular.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
        assert regular.recv(1000).startswith(b"HTTP/1.1 200")
        for _ in range(MAX_CONNECTIONS + 100):
            stack.enter_context(connect(server, context if handshake else None))
        eventually(lambda: server.metric(DROPPED, reason="capacity") >= before + 100)
        for sock in (regular, stack.enter_context(connect(server, context))):
            sock.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
            assert sock.recv(1000).startswith(b"HTTP/1.1 200")
    eventually(lambda: server.metric("admit_connections") == 1)
