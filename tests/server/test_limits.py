"""Reviews that are too large, deep or costly are refused, never admitted, and delay nobody else."""

import json
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Server, eventually, program
from tests.support.objects import container, pod, policy, review_of
from webhook.documents import dump_yaml
from webhook.server.limits import MAX_BODY_BYTES, MIB

UNIQUE = {"name": "r", "forEach": "c in containers", "assert": "length(containers[?name == root().c.name]) == `1`"}
# Data, and seconds of CPU. Going past either ends the server, and so fails the tests.
CAPS = [f"--data={700 * MIB}", "--cpu=120"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    policies = [policy("unique", ["Pod"], rules=[UNIQUE]), policy("whole", ["ConfigMap"], "object.data != `null`")]
    (folder / "p.yaml").write_text("---\n".join(map(dump_yaml, policies)))
    with Server(folder, "-p", "builtin:core", "-p", folder / "p.yaml", prefix=[program("prlimit"), *CAPS]) as running:
        yield running
        assert running.review(review_of(pod()))["allowed"]


def with_data(text, operation="CREATE"):
    review = review_of({"kind": "ConfigMap", "metadata": {"name": "big"}, "data": "@"})
    review["request"] |= {
        "operation": operation,
        "oldObject": review["request"]["object"] if operation == "UPDATE" else None,
    }
    return json.dumps(review).encode().replace(b'"@"', text)


def containers(number):
    return review_of({**pod(), "spec": {"containers": [container(f"c{index}") for index in range(number)]}})


def test_the_largest_review_that_an_api_server_sends_is_decided(server):
    body = with_data(b'{"a": "' + b"\\u003c" * (3 * MIB) + b'"}', "UPDATE")
    assert len(body) > 36 * MIB
    assert server.review(body) == {"uid": "1", "allowed": True}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (lambda: b'"' + b"a" * MAX_BODY_BYTES + b'"', "larger than 48 MiB"),
        (lambda: b"[" + b"{}," * 1_400_000 + b"{}]", "more than 160 MiB once decoded"),
        (lambda: b"[" * 100_000 + b"]" * 100_000, "nested too deeply"),
    ],
    ids=["bytes", "values", "depth"],
)
def test_past_a_limit_comes_a_denial_and_not_a_failed_call(server, data, reason):
    response = server.review(with_data(data()))
    assert (response["uid"], response["allowed"]) == ("1", False)
    assert reason in response["status"]["message"]


def test_just_under_the_limits_is_decided(server):
    assert server.review(with_data(b"[" * 200 + b"]" * 200))["allowed"]
    assert server.review(with_data(b"[" + b"{}," * 1_250_000 + b"{}]"))["allowed"]


def test_a_review_beyond_the_quick_budget_gets_the_full_one(server):
    assert server.review(containers(400)) == {"uid": "1", "allowed": True}


def test_a_costly_review_is_an_error_and_others_are_answered_meanwhile(server):
    with ThreadPoolExecutor(4) as pool:
        costly = [pool.submit(server.request, "POST", "/validate?timeout=30s", containers(5000)) for _ in range(4)]
        answered = 0
        while not all(each.done() for each in costly):
            assert server.review(review_of(pod()))["allowed"]
            answered += 1
    for each in costly:
        assert "ran out of budget" in each.result().json["response"]["status"]["message"]
    # A blocked event loop would let about one through between each two costly ones.
    assert answered > 40


def test_a_review_that_cannot_be_decided_within_its_timeout_is_denied(server):
    body = json.dumps(containers(2200)).encode()
    with ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(lambda _: server.request("POST", "/validate?timeout=1s", body), range(24)))
    late = [answer.json["response"] for answer in answers if not answer.json["response"]["allowed"]]
    assert late
    assert all("budget" in each["status"]["message"] or "timeout" in each["status"]["message"] for each in late)


def connect(server):
    plain = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    return server.tls_context().wrap_socket(plain, server_hostname="127.0.0.1")


def head(length, query=""):
    return f"POST /validate{query} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


def read_until(connection, text):
    received = b""
    while text not in received:
        chunk = connection.recv(65536)
        assert chunk, received
        received += chunk
    return received


def test_stalled_large_bodies_shut_out_only_other_large_ones_and_not_for_long(server):
    large = with_data(b'"' + b"a" * (36 * MIB) + b'"')
    stalled = [connect(server) for _ in range(2)]
    for connection in stalled:
        connection.sendall(head(len(large), "?timeout=30s") + large[:-1])
    response = eventually(lambda: (each := server.review(large)).get("status") and each)
    assert (response["allowed"], response["status"]["code"]) == (False, 429)
    assert server.review(review_of(pod()))["allowed"]
    for connection in stalled:
        connection.close()
    eventually(lambda: server.review(large)["allowed"])


def test_a_body_that_never_ends_is_denied_at_its_timeout(server):
    body = json.dumps(review_of(pod())).encode()
    with connect(server) as connection:
        connection.sendall(head(len(body), "?timeout=1s") + body[:-1])
        assert b'"allowed":false' in read_until(connection, b"timeout of 1 s")


GOOD, BAD = (json.dumps(review_of(each)).encode() for each in (pod(), pod(image="nginx")))
CHUNKED = b"POST /validate HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (
    len(BAD),
    BAD,
)
LAST = b"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"


@pytest.mark.parametrize("piece", [1, 7, 100, 333, 650, 10_000])
def test_requests_are_answered_in_order_however_their_bytes_arrive(server, piece):
    good, bad = head(len(GOOD)) + GOOD, head(len(BAD)) + BAD
    stream = good + bad + head(2) + b"{}" + good + CHUNKED + good + LAST
    with connect(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(stream), piece):
            connection.sendall(stream[start : start + piece])
            threading.Event().wait(0.002 if piece > 7 else 0)
        answers = b"".join(iter(lambda: connection.recv(65536), b"")).split(b"HTTP/1.1 ")[1:]
    assert [(answer[:3], b'"allowed":true' in answer) for answer in answers] == [
        *[(b"200", True), (b"200", False), (b"400", False)],
        *[(b"200", True), (b"200", False), (b"200", True), (b"200", False)],
    ]


def test_a_blocked_log_pipe_drops_lines_and_no_review(tmp_path):
    reader, writer = os.pipe()
    with Server(tmp_path, stdout=writer, stderr=subprocess.DEVNULL) as blocked:
        noisy = {**pod(), "spec": {"containers": [container(f"{index}{'x' * 900}", "nginx") for index in range(30)]}}
        for _ in range(300):
            assert not blocked.review(review_of(noisy))["allowed"]
        assert blocked.metric("admit_log_lines_dropped_total") > 0
        assert blocked.stop() == 0
    os.close(reader)
    os.close(writer)
