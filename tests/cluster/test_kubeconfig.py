"""The fields of a kubeconfig that narrow who Admit is, or whom it trusts, mean what they mean to kubectl."""

import base64
import json
import socket
import sys

import pytest

from tests.cluster.test_client import kubeconfig_for, run, scripted
from tests.support import free_port, run_admit
from webhook.base.errors import ClusterError, InputError
from webhook.cluster.access import ClusterAccess
from webhook.cluster.discovery import CONFIG_MAPS

WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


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


def identity(kubeconfig):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return run(kubeconfig, lambda client: client.request("POST", path, WHO_AM_I))["status"]["userInfo"]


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
    assert identity(amended(server={"tls-server-name": "kubernetes.default"}))["username"] == "admin"
    with pytest.raises(ClusterError, match=r"not valid for 'other\.example'"):
        identity(amended(server={"tls-server-name": "other.example"}))


def test_the_proxy_is_not_gone_around(amended):
    with pytest.raises(ClusterError, match="cannot reach"):
        identity(amended(server={"proxy-url": f"http://127.0.0.1:{free_port()}"}))


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [("127.0.0.0/24", True), ("example.com,10.0.0.0/8,127.0.0.0/8", True), ("127.0.1.0/24", False), ("", False)],
)
def test_a_cidr_in_no_proxy_is_honoured(tmp_path, monkeypatch, no_proxy, direct):
    """A pod reaches the API server by its Service's IP, and clusters exempt the whole Service range from a proxy."""
    dialled = set()

    def refuse(_, address):
        dialled.add(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", refuse)
    for name, value in {"https_proxy": "http://127.0.0.1:3128", "no_proxy": no_proxy, "all_proxy": ""}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    # 127.0.0.1 itself is never proxied.
    with pytest.raises(ClusterError, match="cannot reach"):
        run(kubeconfig_for(tmp_path / "kubeconfig", "https://127.0.0.2:6443"), lambda client: client.get("/x"))
    assert dialled == {("127.0.0.2", 6443) if direct else ("127.0.0.1", 3128)}


def test_no_credentials_cross_a_proxy_in_the_clear(amended):
    with scripted([(200, {})]) as (url, seen):
        run(amended(server={"server": url, "proxy-url": url}), lambda client: client.get("/x"))
    assert seen == [(f"{url}/x", None)]


def test_a_plugin_lies_beside_the_kubeconfig_and_is_told_of_the_cluster(cluster, amended, tmp_path):
    (tmp_path / "plugin").write_text(
        f"#!{sys.executable}\nimport json, os\n"
        f"open({str(tmp_path / 'told')!r}, 'w').write(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"print(json.dumps({{'status': {{'token': {cluster.token!r}}}}}))\n"
    )
    (tmp_path / "plugin").chmod(0o700)
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "provideClusterInfo": True}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "narrow"}}
    assert identity(amended({"token": None, "exec": plugin}, {"extensions": [extension]}))["username"] == "admin"
    assert json.loads((tmp_path / "told").read_text())["spec"]["cluster"] == {
        "server": cluster.url,
        "certificate-authority-data": base64.b64encode(cluster.ca_file.read_bytes()).decode(),
        "config": {"audience": "narrow"},
    }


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
        {"user": {"tokenFile": "a\0b"}},
        {"user": {"client-certificate": "a\0b", "client-key": "a\0b"}},
        {"user": {"client-certificate-data": "YQ=="}},
        {"user": {"as": "a\nb"}},
        {"user": {"token": None, "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "a\0b"}}},
        {"server": {"certificate-authority": "a\0b"}},
        {"server": {"tls-server-name": "a\0b"}},
        {"server": {"proxy-url": "gopher://127.0.0.1"}},
    ],
)
def test_an_unusable_field_is_a_clear_error(amended, fields):
    with pytest.raises((InputError, ClusterError)):
        identity(amended(**fields))
