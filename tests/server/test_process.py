"""`admit serve` with no cluster: starting, reloading and stopping."""

import json
import shlex
import socket
import ssl
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support import Server, eventually, free_port, program, run_admit
from tests.support.certificates import client_certificate
from tests.support.https import Https
from tests.support.objects import config_map, pod, policy, review_of
from tests.support.release import Replica, project
from webhook.certs import folder, issue

BAD_POD = review_of(pod(image="app:latest"))


def served_certificate(server):
    with socket.create_connection(("127.0.0.1", server.port)) as sock:
        return server.tls_context().wrap_socket(sock, server_hostname="localhost").getpeercert(True)


def test_it_starts_from_nothing_and_prints_a_command_that_shows_a_denial(serve, tmp_path):
    (tmp_path / "kubeconfig").write_text("{{ reading this would be an error")
    server = serve(env={"KUBECONFIG": str(tmp_path / "kubeconfig")})
    _, *args = shlex.split(server.output().partition("\n    ")[2].partition("\n")[0])
    answer = subprocess.run([program("curl"), "--noproxy", "*", *args], capture_output=True, check=True).stdout
    assert "require-image-digest" in json.loads(answer)["response"]["status"]["message"]
    assert server.request("GET", "/healthz").ok
    assert server.request("GET", "/validate-policy").status == 404
    assert server.metric("admit_policies") == 3
    leaf = issue.certificates(folder.read(server.cert_dir)["tls.crt"])[0]
    expiry = server.metric("admit_certificate_expiry_timestamp_seconds", certificate="leaf")
    assert expiry == leaf.not_valid_after_utc.timestamp()
    assert server.stop() == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        pytest.param(["-p", "absent.yaml"], "no such file", id="no-policy-file"),
        pytest.param(["--no-default-policy"], "no policies", id="no-policies"),
        pytest.param(["--watch", "admit"], "--watch needs --kubeconfig or --in-cluster", id="watch-without-cluster"),
        pytest.param(["--kubeconfig", "absent"], "no kubeconfig at absent", id="no-kubeconfig"),
        pytest.param(["--kubeconfig", "k", "--cert-secret", "s"], "--cert-secret needs --service", id="no-service"),
        pytest.param(["--client-name", "a"], "--client-name needs --client-ca", id="name-without-ca"),
        pytest.param(["--client-ca", "absent"], "--client-ca takes a file", id="no-client-ca"),
        pytest.param(["--cert-dir", "half"], "there is no tls.key", id="half-a-pair"),
        pytest.param(["--port", "TAKEN"], "the port is in use", id="port-in-use"),
        pytest.param(["--monitor-port", "TAKEN"], "the port is in use", id="monitor-port-in-use"),
    ],
)
def test_it_says_why_it_cannot_start(tmp_path, args, message):
    (tmp_path / "half").mkdir()
    (tmp_path / "half/tls.crt").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        args = [taken.getsockname()[1] if arg == "TAKEN" else arg for arg in args]
        result = run_admit("serve", "--port", free_port(), *args, cwd=tmp_path, timeout=60)
    assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (2, True, False), (
        result.stderr
    )
    assert (tmp_path / "half/tls.crt").read_text() == "mine"


@pytest.mark.parametrize(("mode", "warned"), [("warn", True), ("audit", False)])
def test_mode_softens(serve, mode, warned):
    response = serve("--mode", mode).review(BAD_POD)
    assert (response["allowed"], bool(response.get("warnings"))) == (True, warned)


def test_policy_files_reload_and_a_bad_set_keeps_the_last_good_one(serve, tmp_path):
    def says(name):
        return f"{name} says no" in server.review(review_of(config_map()))["status"]["message"]

    def text(name):
        return json.dumps(policy(name, ["ConfigMap"]))

    policies = tmp_path / "policies"
    project(policies, {"a.yaml": text("first")})
    server = serve("-p", policies)
    assert says("first")
    project(policies, {"b.yaml": text("second")})
    eventually(lambda: says("second") and not says("first"))
    project(policies, {"b.yaml": text("third"), "c.yaml": "kind: ["})
    assert "c.yaml" in eventually(lambda: server.events("policies_rejected"))[0]["error"]
    assert server.metric("admit_reloads_total", what="policies", result="failure") == 1
    assert says("second") and not says("third")
    policies.rename(tmp_path / "gone")
    eventually(lambda: len(server.events("policies_rejected")) == 2)
    policies.mkdir()
    (policies / "d.yaml").write_text(text("fourth"))
    eventually(lambda: says("fourth"))


def test_a_new_certificate_is_served_and_a_bad_one_is_not(serve):
    server = serve()
    first = served_certificate(server)
    (server.cert_dir / "tls.key").write_text("")
    assert "the key is not PEM" in eventually(lambda: server.events("certificate_rejected"))[0]["error"]
    assert served_certificate(server) == first
    assert run_admit("certs", "--cert-dir", server.cert_dir).returncode == 0
    eventually(lambda: served_certificate(server) != first)
    assert "PRIVATE KEY" not in server.output()


def test_client_certificates(tmp_path):
    trusted, other = (issue.new_authority(datetime.now(UTC)) for _ in range(2))
    (tmp_path / "ca").write_bytes(trusted.cert)

    def answered(authority=None, name="apiserver"):
        context = ssl.create_default_context(cafile=tmp_path / "certs/ca.crt")
        if authority:
            context.load_cert_chain(client_certificate(tmp_path / "client", authority, name))
        try:
            return Https(server.port, context).request("POST", "/validate", BAD_POD).ok
        except ConnectionError:
            return False

    args = ["--cert-dir", tmp_path / "certs", "--client-ca", tmp_path / "ca", "--client-name", "apiserver"]
    with Replica(tmp_path, *args) as server:
        assert [answered(trusted), answered(), answered(other), answered(trusted, "kubelet")] == [1, 0, 0, 0]
        assert server.metric("admit_connections_dropped_total", reason="client_name") == 1
        with pytest.raises(OSError, match="404"):
            server.request("GET", "/validate")  # The plain port takes no reviews.
        (tmp_path / "ca").write_bytes(other.cert)
        eventually(lambda: answered(other) and not answered(trusted))


def test_sigterm_drains(tmp_path):
    with Server(tmp_path, "--drain", "600") as server:
        server.popen.terminate()
        eventually(lambda: server.request("GET", "/readyz").status == 503)
        answer = eventually(lambda: (r := server.request("POST", "/validate", BAD_POD)).headers["Connection"] and r)
        assert (answer.headers["Connection"], answer.json["response"]["allowed"]) == ("close", False)
        assert server.stop() == 0, "a second signal ends the drain"


def test_a_review_in_progress_is_finished(serve):
    server, body = serve(), json.dumps(BAD_POD).encode()

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port))

    plain = socket.create_connection(("127.0.0.1", server.port))
    with server.tls_context().wrap_socket(plain, server_hostname="localhost") as sock:
        head = b"POST /validate HTTP/1.1\r\nContent-Type: application/json\r\nExpect: 100-continue\r\n"
        sock.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
        assert b"100 Continue" in sock.recv(1000)
        server.popen.terminate()
        eventually(refuses_connections)
        sock.sendall(body)
        assert b"require-image-digest" in sock.makefile("rb").read()
    assert server.popen.wait(60) == 0
