"""A kubeconfig means to Admit what it means to kubectl. Both are run on it, against a real API server."""

import asyncio
import base64
import json
import os
import subprocess

import pytest
import yaml

from tests.cluster.servers import authority, proxy, scripted, server_certificate, tls
from tests.cluster.test_client import kubeconfig_for, run
from tests.support import ADMIT, ControlPlane, free_port, program, run_admit
from tests.support.admit import environment
from tests.support.certificates import client_certificate
from tests.support.objects import pod
from webhook.base.errors import ClusterError, InputError
from webhook.cluster.access import ClusterAccess
from webhook.cluster.discovery import CONFIG_MAPS

ROOT_CA = authority("root")
INTERMEDIATE_CA = authority("intermediate", ROOT_CA)
V1 = "client.authentication.k8s.io/v1"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """It takes client certificates from the root CA. As api.test, its certificate is from the intermediate CA."""
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "root.crt").write_bytes(ROOT_CA.cert)
    pair = server_certificate(folder / "api.pem", INTERMEDIATE_CA, "api.test")
    flags = [f"--client-ca-file={folder}/root.crt", f"--tls-sni-cert-key={pair},{pair}"]
    with ControlPlane(folder, audit=False, flags=flags) as plane:
        yield plane


@pytest.fixture
def amended(cluster, tmp_path):
    """Writes the administrator's kubeconfig with more fields for its user or its cluster."""

    def amended(user=None, server=None):
        config = json.loads(cluster.kubeconfig.read_text())
        config["users"][0]["user"] |= user or {}
        config["clusters"][0]["cluster"] |= server or {}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return tmp_path / "kubeconfig"

    return amended


@pytest.fixture
def plugin(tmp_path):
    """Writes bin/plugin beside the kubeconfig, which runs `script` and prints `status`. Returns a user's fields."""

    def plugin(status, script="", **fields):
        answer = json.dumps({"apiVersion": fields.get("apiVersion", V1), "kind": "ExecCredential", "status": status})
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin/plugin").write_text(f"#!/bin/sh\n{script}\ncat <<EOF\n{answer}\nEOF\n")
        (tmp_path / "bin/plugin").chmod(0o700)
        defaults = {"apiVersion": V1, "command": "bin/plugin", "interactiveMode": "IfAvailable", "env": None}
        return {"token": "", "exec": defaults | fields}

    return plugin


def encoded(data):
    return base64.b64encode(data).decode()


def trusting(pem):
    return {"certificate-authority": None, "certificate-authority-data": encoded(pem)}


def identity(kubeconfig):
    return run(kubeconfig, lambda client: client.request("POST", REVIEWS, WHO_AM_I))["status"]["userInfo"]


def kubectl(kubeconfig, *args, stdin=subprocess.DEVNULL):
    command = [program("kubectl"), "--kubeconfig", kubeconfig, f"--cache-dir={kubeconfig.parent}/cache"]
    return subprocess.run(
        [*command, *(args or ("auth", "whoami", "-ojson"))], stdin=stdin, capture_output=True, text=True, timeout=60
    )


def name_in_both(kubeconfig):
    done = kubectl(kubeconfig)
    assert done.returncode == 0, done.stderr
    found = identity(kubeconfig)
    assert found == json.loads(done.stdout)["status"]["userInfo"]
    return found["username"]


def refused_by_both(kubeconfig, message):
    assert kubectl(kubeconfig).returncode
    with pytest.raises((InputError, ClusterError), match=message) as caught:
        identity(kubeconfig)
    assert "hunter2" not in str(caught.value)


def test_the_identity_is_the_one_that_kubectl_gets(cluster, amended):
    extra = {"example.com/scopes": ["view", "a b"], "50%": ["é"]}
    kubeconfig = amended({"as": "zoë", "as-uid": "7", "as-groups": ["a,b", "c"], "as-user-extra": extra})
    expected = {"username": "zoë", "uid": "7", "groups": ["a,b", "c", "system:authenticated"], "extra": extra}
    kubectl = cluster.kubectl("--kubeconfig", kubeconfig, "auth", "whoami", "-o", "json")
    assert identity(kubeconfig) == json.loads(kubectl.stdout)["status"]["userInfo"] == expected


def test_a_watch_is_impersonated(amended):
    with pytest.raises(ClusterError, match='User "nobody" cannot watch'):
        run(amended({"as": "nobody"}), lambda client: anext(client.watch(CONFIG_MAPS.path(), "0", {})))


def test_an_audit_sees_only_what_the_impersonated_user_may(amended):
    done = run_admit("audit", "--kubeconfig", amended({"as": "nobody"}))
    assert done.returncode not in (0, 1)
    assert "not audited" in (done.stdout + done.stderr).lower()


@pytest.mark.parametrize("user", [{"as-uid": "7"}, {"as-groups": ["a"]}, {"as-user-extra": {"a": ["b"]}}])
def test_part_of_an_impersonation_is_refused(cluster, amended, user):
    kubeconfig = amended(user)
    assert cluster.kubectl("--kubeconfig", kubeconfig, "auth", "whoami", check=False).returncode
    with pytest.raises(InputError, match='need "as"'):
        ClusterAccess(kubeconfig).client()


def test_the_certificate_must_be_for_the_tls_server_name(amended):
    assert name_in_both(amended(server={"tls-server-name": "kubernetes.default"})) == "admin"
    refused_by_both(amended(server={"tls-server-name": "other.test"}), r"not valid for 'other\.test'")


def test_an_intermediate_ca_is_trusted_without_its_root(amended):
    named = {"tls-server-name": "api.test"}
    assert name_in_both(amended(server=named | trusting("# Zoë's\n".encode() + INTERMEDIATE_CA.cert))) == "admin"
    refused_by_both(amended(server=named | trusting(authority("intermediate", ROOT_CA).cert)), "verify failed")


def test_the_server_is_verified_unless_that_is_turned_off(amended):
    refused_by_both(amended(server={"certificate-authority": None}), "verify failed")
    assert name_in_both(amended(server={"certificate-authority": "", "insecure-skip-tls-verify": True})) == "admin"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_as_windows_saves_it(amended, encoding):
    kubeconfig = amended(server={"disable-compression": True})
    kubeconfig.write_text(yaml.safe_dump(json.loads(kubeconfig.read_text())), encoding, newline="\r\n")
    assert name_in_both(kubeconfig) == "admin"


def test_a_client_certificate_in_a_file_or_inline(amended, tmp_path):
    pem = encoded(client_certificate(tmp_path / "me.pem", ROOT_CA, "me").read_bytes())
    assert name_in_both(amended({"token": "", "client-certificate": "me.pem", "client-key": "me.pem"})) == "me"
    assert name_in_both(amended({"token": "", "client-certificate-data": pem, "client-key-data": pem})) == "me"


def test_with_no_ca_those_of_the_system_are_used(cluster, amended, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.ca_file))
    client_certificate(tmp_path / "me.pem", ROOT_CA, "me")
    user = {"token": "", "client-certificate": "me.pem", "client-key": "me.pem"}
    assert name_in_both(amended(user, {"certificate-authority": None})) == "me"


def test_a_token_file_comes_before_a_token(cluster, amended, tmp_path):
    assert name_in_both(amended({"tokenFile": "token"})) == "admin"
    (tmp_path / "token").write_text(cluster.account_token("default", "default") + "\n")
    assert name_in_both(amended({"tokenFile": "token"})) == "system:serviceaccount:default:default"


def test_the_token_that_the_oidc_provider_saved(cluster, amended):
    def user(token, name="oidc"):
        config = {"idp-issuer-url": f"https://127.0.0.1:{free_port()}", "client-id": "c", "id-token": token}
        return {"token": None, "auth-provider": {"name": name, "config": config}}

    token = cluster.account_token("default", "default")
    assert name_in_both(amended(user(token))) == "system:serviceaccount:default:default"
    expired = "e30." + encoded(b'{"exp": 100}') + ".hunter2"
    refused_by_both(amended(user(expired)), "no current id-token: run any kubectl command")
    refused_by_both(amended(user(token, "gcp")), 'auth-provider "gcp" is not supported')


@pytest.mark.parametrize("user", [{}, {"user": ""}, {"user": "undefined"}])
@pytest.mark.parametrize("server", ["{}", "http://{}/k8s/clusters/c-1/"])
@pytest.mark.slow
def test_a_context_with_no_user(tmp_path, user, server):
    """As for `kubectl proxy`. The path is that of a gateway to several clusters."""
    with scripted([(200, {})] * 2) as (url, seen):
        kubeconfig = kubeconfig_for(tmp_path / "k", server.format(url.removeprefix("http://")))
        contexts = {"contexts": [{"name": "x", "context": {"cluster": "c", **user}}]}
        kubeconfig.write_text(json.dumps(json.loads(kubeconfig.read_text()) | contexts))
        assert kubectl(kubeconfig, "version").returncode == 1, "the answer holds no version"
        run(kubeconfig, lambda client: client.get("/version"))
    assert [(path.partition("?")[0], login) for path, login in seen] == [(seen[1][0], None)] * 2


def test_a_username_and_password(tmp_path):
    with scripted([(200, {})] * 2, tls(server_certificate(tmp_path / "pem", ROOT_CA))) as (url, seen):
        kubeconfig = kubeconfig_for(tmp_path / "k", url, {"username": "zoë", "password": "p"}, trusting(ROOT_CA.cert))
        kubectl(kubeconfig, "get", "--raw=/x")
        run(kubeconfig, lambda client: client.get("/x"))
    assert seen == [("/x", "Basic " + encoded("zoë:p".encode()))] * 2


@pytest.mark.parametrize("login", ["", "me:p%40ss@"])
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_url(cluster, amended, tmp_path, scheme, login):
    context = tls(server_certificate(tmp_path / "pem", ROOT_CA)) if scheme == "https" else None
    with proxy(cluster.port, context) as (address, seen):
        server = {"server": "https://api.test", "proxy-url": f"{scheme}://{login}{address}"}
        assert name_in_both(amended(server=server | trusting(ROOT_CA.cert + INTERMEDIATE_CA.cert))) == "admin"
    assert set(seen) == {("api.test", login and "me:p@ss")}


@pytest.mark.parametrize("scheme", ["", "socks5://"])
def test_the_proxy_of_the_environment(cluster, amended, monkeypatch, scheme):
    with proxy(cluster.port) as (address, seen):
        for name, value in {"HTTPS_PROXY": scheme + address, "NO_PROXY": "other.test", "ALL_PROXY": "x://"}.items():
            monkeypatch.setenv(name, value)
        assert (name_in_both(amended()), seen) == ("admin", []), "a local cluster is reached directly"
        server = {"server": "https://behind.test", "tls-server-name": "api.test"}
        assert name_in_both(amended(server=server | trusting(INTERMEDIATE_CA.cert))) == "admin"
    assert set(seen) == {("behind.test", "")}


def test_the_proxy_is_not_gone_around(amended):
    with pytest.raises(ClusterError, match="cannot reach"):
        identity(amended(server={"proxy-url": f"http://127.0.0.1:{free_port()}"}))


def test_no_credentials_cross_a_proxy_in_the_clear(amended):
    with scripted([(200, {})]) as (url, seen):
        run(amended(server={"server": url, "proxy-url": url}), lambda client: client.get("/x"))
    assert seen == [(f"{url}/x", None)]


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
def test_a_plugin_lies_beside_the_kubeconfig_and_is_told_of_the_cluster(cluster, amended, plugin, tmp_path, version):
    fields = {"args": [str(tmp_path / "told")], "env": [{"name": "T", "value": cluster.token}], "apiVersion": version}
    user = plugin({"token": "$T"}, 'echo $KUBERNETES_EXEC_INFO >> "$1"', provideClusterInfo=True, **fields)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "narrow"}}
    server = {"extensions": [extension], "tls-server-name": "kubernetes.default", "disable-compression": True}
    assert name_in_both(amended(user, server)) == "admin"
    by_kubectl, by_admit = map(json.loads, (tmp_path / "told").read_text().splitlines())
    assert by_admit == by_kubectl
    assert by_admit["spec"]["cluster"]["config"] == {"audience": "narrow"}


def test_a_plugin_is_not_run_beside_other_credentials(cluster, amended, plugin, tmp_path):
    failing = plugin({}, "exit 1")
    assert name_in_both(amended(failing | {"token": cluster.token})) == "admin"
    client_certificate(tmp_path / "me.pem", ROOT_CA, "me")
    assert name_in_both(amended(failing | {"client-certificate": "me.pem", "client-key": "me.pem"})) == "me"


def test_a_plugins_certificate_is_replaced_when_it_expires(amended, plugin, tmp_path):
    def issuing(name, expiry):
        pem = client_certificate(tmp_path / "pem", ROOT_CA, name).read_text()
        return plugin({"clientCertificateData": pem, "clientKeyData": pem, "expirationTimestamp": expiry})

    async def work(client):
        names = []
        for name, year in ("first", 2000), ("second", 2999), ("third", 2999):
            issuing(name, f"{year}-01-01T00:00:00Z")
            names.append((await client.request("POST", REVIEWS, WHO_AM_I))["status"]["userInfo"]["username"])
        return names

    kubeconfig = amended(issuing("me", None))
    assert name_in_both(kubeconfig) == "me"
    assert run(kubeconfig, work) == ["first", "second", "second"]


def test_a_plugin_whose_certificate_was_unusable_is_run_again(cluster, amended, plugin):
    async def work(client):
        with pytest.raises(ClusterError, match="cannot load the client certificate"):
            await client.get("/api")
        plugin({"token": cluster.token})
        return await client.get("/api")

    assert run(amended(plugin({"clientCertificateData": "a", "clientKeyData": "b"})), work)["kind"] == "APIVersions"


def test_calls_share_a_run_of_the_plugin_and_a_401_starts_another(cluster, amended, plugin, tmp_path):
    script = f"T=stale; test -e {tmp_path}/runs && T={cluster.token}; echo run >> {tmp_path}/runs"

    async def work(client):
        return await asyncio.gather(*(client.get("/api") for _ in range(8)))

    assert all(run(amended(plugin({"token": "$T"}, script)), work))
    assert (tmp_path / "runs").read_text().split() == ["run"] * 2


@pytest.mark.parametrize("who", ["kubectl", "admit"])
def test_a_plugin_prompts_on_standard_error_and_reads_the_terminal(cluster, amended, plugin, who):
    script = 'echo "Code? $KUBERNETES_EXEC_INFO" >&2; read T'
    kubeconfig = amended(plugin({"token": "$T"}, script, interactiveMode="Always"))
    namespace = cluster.namespace()
    cluster.create(pod("good"), namespace)
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(f"{cluster.token}\n".encode())
        if who == "kubectl":
            done = kubectl(kubeconfig, stdin=stdin)
        else:
            command = [*ADMIT, "audit", "--kubeconfig", kubeconfig, "-n", namespace]
            done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, env=environment(), timeout=60)
    assert (done.returncode, done.stderr.count("Code?"), '"interactive":true' in done.stderr) == (0, 1, True), (
        done.stderr
    )


def test_the_server_runs_a_plugin(cluster, amended, plugin, serve):
    server = serve("--kubeconfig", amended(plugin({"token": cluster.token})))
    assert server.request("GET", "/readyz").ok


def test_a_missing_plugin_shows_its_install_hint(amended, plugin):
    kubeconfig = amended(plugin({}, command="no-such-plugin", installHint="Install it:\n  brew install it\n"))
    assert "brew install it" in kubectl(kubeconfig).stderr
    done = run_admit("audit", "--kubeconfig", kubeconfig)
    assert done.returncode == 2
    assert '"no-such-plugin" is not installed. Install it: brew install it' in done.stderr


@pytest.mark.parametrize(
    ("status", "script", "message"),
    [
        ({}, "exit 3", "failed with exit status 3"),
        ({}, "echo hunter2", "did not print an ExecCredential"),
        (None, "", "did not print an ExecCredential"),
        ({}, "", "neither a token nor a client certificate"),
        ({"token": "hunter2\nx"}, "", "a header cannot hold"),
        ({"clientCertificateData": "hunter2"}, "", "has no key"),
        ({"clientCertificateData": "a", "clientKeyData": "hunter2"}, "", "cannot load the client certificate"),
    ],
)
def test_a_plugin_that_gives_no_credentials(amended, plugin, status, script, message):
    refused_by_both(amended(plugin(status, script)), message)


def test_a_plugin_that_needs_a_terminal_and_has_none(cluster, amended, plugin):
    kubeconfig = amended(plugin({"token": cluster.token}, interactiveMode="Always"))
    assert kubectl(kubeconfig).returncode
    assert "standard input is not a terminal" in run_admit("audit", "--kubeconfig", kubeconfig).stderr


def test_a_user_who_is_defined_twice_is_refused(cluster, amended):
    kubeconfig = amended()
    config = json.loads(kubeconfig.read_text())
    config["users"].insert(0, {**config["users"][0], "user": {"as": "nobody"}})
    kubeconfig.write_text(json.dumps(config))
    assert cluster.kubectl("--kubeconfig", kubeconfig, "auth", "whoami", check=False).returncode
    with pytest.raises(InputError, match="defined twice"):
        ClusterAccess(kubeconfig).client()


@pytest.mark.parametrize(
    "fields",
    [
        {"user": {"token": "", "tokenFile": "a\0b"}},
        {"user": {"client-certificate": "a\0b", "client-key": "a\0b"}},
        {"user": {"client-certificate-data": "YQ=="}},
        {"user": {"as": "a\nb"}},
        {"user": {"token": None, "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "a\0b"}}},
        {"server": {"certificate-authority": "a\0b"}},
        {"server": {"tls-server-name": "a\0b"}},
        {"server": {"certificate-authority": None, "certificate-authority-data": "YQ=="}},
        {"server": {"certificate-authority": None, "certificate-authority-data": "é"}},
        {"server": {"tls-server-name": "..a"}},
        {"server": {"server": ""}},
        {"server": {"server": "https://127.0.0.1:99999"}},
        {"server": {"proxy-url": "http://127.0.0.1:99999"}},
        {"server": {"proxy-url": "gopher://127.0.0.1"}},
    ],
)
def test_an_unusable_field_is_a_clear_error(amended, fields):
    with pytest.raises((InputError, ClusterError)):
        identity(amended(**fields))
