"""builtin:best-practices behind a real API server, for the requests that a test file can only imitate."""

import pytest

from tests.support import ROOT, Server, eventually
from tests.support.objects import config_map
from webhook.documents import read_file

CLUSTER_OPTIONS = {"controllers": True, "audit": False}
RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="module")
def guarded(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    wide = {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "wide", "labels": {"part-of": "sum"}}}
    cluster.create({**wide, "rules": [{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["get"]}]})
    with Server(folder, "--kubeconfig", cluster.kubeconfig, "-p", "builtin:best-practices") as server:
        groups = ["", "apps", "networking.k8s.io", "rbac.authorization.k8s.io"]
        cluster.register(
            server, rules=[{"apiGroups": groups, "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}]
        )
        yield cluster


def deploy(cluster, labels=None):
    """Creates the compliant example, and returns the path of the pod that its controllers make."""
    namespace = cluster.namespace(labels=labels)
    for document in read_file(str(ROOT / "examples/compliant.yaml")):
        document.value["metadata"]["namespace"] = namespace
        cluster.create(document.value, namespace)
    pods = f"/api/v1/namespaces/{namespace}/pods"
    eventually(lambda: cluster.get(pods)["items"])
    return f"{pods}/{cluster.get(pods)['items'][0]['metadata']['name']}"


@pytest.mark.parametrize("protected", [True, False])
def test_exec_attach_and_debug(guarded, protected):
    pod = deploy(guarded, {"admit.dev/no-exec": str(protected).lower()})
    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "busybox:1.37"}]}}
    responses = [
        guarded.request("POST", f"{pod}/exec?command=true&stdout=true"),
        guarded.request("POST", f"{pod}/attach?stdout=true"),
        guarded.request("PATCH", f"{pod}/ephemeralcontainers", debug),
    ]
    assert ["protected namespace" in response.text for response in responses] == [protected] * 3
    assert responses[2].ok != protected, responses[2].text


def test_deletion_protection_ends_with_the_label(guarded):
    namespace, settings = guarded.namespace(), config_map()
    settings["metadata"]["labels"] = {"admit.dev/protected": "true"}
    guarded.create(settings, namespace)
    path = guarded.path(settings, namespace)
    for target in (path, guarded.collection(settings, namespace)):
        assert "is protected from deletion" in guarded.request("DELETE", target).text
    assert guarded.request("PATCH", path, {"metadata": {"labels": None}}).ok
    assert guarded.request("DELETE", path).ok


def test_the_controller_can_aggregate_a_wildcard_that_a_person_cannot_write(guarded):
    role = {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "sum"}}
    role["aggregationRule"] = {"clusterRoleSelectors": [{"matchLabels": {"part-of": "sum"}}]}
    guarded.create(role)
    eventually(lambda: guarded.get(guarded.path(role))["rules"])
    assert guarded.request("PATCH", guarded.path(role), {"metadata": {"labels": {"team": "shop"}}}).ok
    everything = {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}
    assert "has a wildcard" in guarded.request("PATCH", guarded.path(role), everything).text


def test_the_api_server_can_restore_its_own_roles_as_it_starts(guarded):
    paths = [f"/apis/{RBAC}/{resource}/cluster-admin" for resource in ("clusterroles", "clusterrolebindings")]
    assert all(guarded.request("DELETE", path).ok for path in paths)
    guarded.restart_apiserver()
    eventually(lambda: all(guarded.request("GET", path).ok for path in paths))
