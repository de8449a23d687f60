import asyncio
import json

import pytest

from tests.cluster.servers import scripted
from tests.support import eventually, free_port
from tests.support.objects import config_map
from webhook.base.errors import ClusterError, InputError
from webhook.cluster.access import ClusterAccess
from webhook.cluster.client import Client
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.mirror import Mirror

# With the watch cache on, pages come from its snapshots, and tokens outlive compaction.
CLUSTER_OPTIONS = {"flags": ["--etcd-compaction-interval=1s", "--watch-cache=false"]}


def run(kubeconfig, work):
    async def main():
        async with ClusterAccess(kubeconfig).client() as client:
            return await work(client)

    return asyncio.run(main())


def kubeconfig_for(path, server, user=None, cluster=None):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": server, **(cluster or {})}}],
        "users": [{"name": "u", "user": user or {"token": "t"}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    path.write_text(json.dumps(config))
    return path


def test_discovery(cluster):
    found = run(cluster.kubeconfig, Client.discover)
    assert found.find("apps", "Deployment").path("a", "b") == "/apis/apps/v1/namespaces/a/deployments/b"
    assert "ephemeralcontainers" in found.find("", "Pod").subresources
    assert [r.version for r in found.resources if r.kind == "HorizontalPodAutoscaler"] == ["v2"]
    assert found.find("autoscaling", "HorizontalPodAutoscaler", "v1").version == "v1"


def test_a_list_outlives_its_continue_token(cluster):
    namespace = cluster.namespace()
    for number in range(5):
        cluster.create(config_map(f"m{number}"), namespace)

    def compacted(version):
        cluster.namespace()
        query = f"?resourceVersion={version}&resourceVersionMatch=Exact"
        return cluster.request("GET", CONFIG_MAPS.path(namespace) + query).status == 410

    async def work(client):
        items = []
        async for page in client.pages(CONFIG_MAPS, namespace, size=2):
            if not items:
                eventually(lambda version=page.resource_version: compacted(version), interval=0.5)
            items += page.items
        return items

    items = run(cluster.kubeconfig, work)
    assert [(i["kind"], i["metadata"]["name"]) for i in items] == [("ConfigMap", f"m{n}") for n in range(5)]


def test_a_mirror_follows_changes_across_a_restart(cluster):
    namespace = cluster.namespace()
    cluster.create(config_map("first"), namespace)

    async def work(client):
        mirror = Mirror(client, CONFIG_MAPS, namespace)
        task = asyncio.create_task(mirror.run())

        def script():
            def holds(*names):
                eventually(lambda: sorted(name for _, name in list(mirror.items)) == list(names))

            holds("first")
            cluster.create(config_map("second", text="a\x85b\u2028c" * 30000), namespace)
            holds("first", "second")
            cluster.stop_apiserver()
            eventually(lambda: mirror.error)
            holds("first", "second")
            cluster.start_apiserver()
            cluster.delete(config_map("first"), namespace)
            holds("second")
            eventually(lambda: mirror.error is None)

        await asyncio.to_thread(script)
        task.cancel()

    run(cluster.kubeconfig, work)


def test_429_is_waited_out_but_not_for_ever(tmp_path):
    busy = 429, {"message": "slow down"}
    with scripted([busy, busy, (200, {"a": 1}), *[busy] * 8]) as (url, _):
        kubeconfig = kubeconfig_for(tmp_path / "k", url)
        assert run(kubeconfig, lambda client: client.get("/x")) == {"a": 1}
        with pytest.raises(ClusterError, match="slow down"):
            run(kubeconfig, lambda client: client.get("/x"))


def test_failures_are_cluster_errors(cluster, tmp_path):
    nobody = cluster.account_kubeconfig("default", "default")
    closed = f"http://127.0.0.1:{free_port()}"
    for kubeconfig, path, options, status, message in [
        (nobody, "/api/v1/pods", {}, 403, "forbidden"),
        (cluster.kubeconfig, "/apis/none.example/v1/things", {}, 404, "404 page not found"),
        (cluster.kubeconfig, "/api/v1", {"max_bytes": 100}, 0, "larger than the limit of 100 bytes"),
        (cluster.kubeconfig, f"{closed}/x", {}, 0, "is not a path on the API server"),
        (kubeconfig_for(tmp_path / "k", closed), "/x", {}, 0, "cannot reach"),
    ]:
        with pytest.raises(ClusterError, match=message) as caught:
            run(kubeconfig, lambda client, path=path, options=options: client.request("GET", path, **options))
        assert caught.value.status == status


def test_a_pods_service_account_and_its_renewed_token(cluster, tmp_path, monkeypatch):
    for name, text in {"token": "expired", "namespace": "mine\n", "ca.crt": cluster.ca_file.read_text()}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("webhook.cluster.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))

    async def main():
        async with ClusterAccess(in_cluster=True).client() as client:
            with pytest.raises(ClusterError, match="Unauthorized"):
                await client.get("/api")
            (tmp_path / "token").write_text(cluster.token)
            return client.namespace, (await client.get("/api"))["kind"]

    assert asyncio.run(main()) == ("mine", "APIVersions")


def test_kubeconfig_files_merge_as_in_kubectl(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\nusers: null")
    kubeconfig_for(tmp_path / "b", "https://127.0.0.1:2")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/absent:{tmp_path}/a:{tmp_path}/b")
    assert ClusterAccess().client().server == "https://127.0.0.1:1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(None, "no kubeconfig at", id="absent"),
        pytest.param("", "no context is selected", id="empty"),
        pytest.param("users: [{token: hunter2", "not a kubeconfig", id="broken"),
        pytest.param("users: [{name: u, user: {token: [hunter2]}}]", 'user "u".*token', id="wrong-type"),
        pytest.param("users: &a [*a]", "not a kubeconfig", id="cycle"),
        pytest.param("- a", "not a kubeconfig", id="a-list"),
        pytest.param("current-context: x", 'no context "x"', id="unknown-context"),
        pytest.param("{current-context: x, contexts: [{name: x, context: {cluster: c}}]}", "not defined", id="cluster"),
    ],
)
def test_unusable_kubeconfig(tmp_path, text, message):
    if text is not None:
        (tmp_path / "k").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        ClusterAccess(tmp_path / "k").client()
    assert "hunter2" not in str(caught.value)
