"""A server whose watches do not work, because RBAC allows only `get`."""

import json

from tests.support import Server
from tests.support.objects import config_map, policy, review_of


def test_namespaces_are_fetched_and_nothing_is_decided_by_half_the_policies(cluster, tmp_path):
    cluster.kubectl("create", "clusterrole", "getter", "--verb=get", "--resource=namespaces")
    cluster.kubectl(
        "create", "clusterrolebinding", "getter", "--clusterrole=getter", "--serviceaccount=default:default"
    )
    strict = policy("strict", ["ConfigMap"], match={"namespaceSelector": {"matchLabels": {"tier": "strict"}}})
    (tmp_path / "strict.json").write_text(json.dumps(strict))
    args = ["-p", tmp_path / "strict.json", "--kubeconfig", cluster.account_kubeconfig("default", "default")]
    servers = files_only, watching = [Server(tmp_path, *args), Server(tmp_path, *args, "--watch=admit")]
    try:
        for server in servers:
            server.wait_until(lambda server=server: server.events("listening") and server.events("job_failed"))
        assert files_only.request("GET", "/readyz").text == "waiting for namespaces\n"
        assert files_only.review(review_of(config_map(), cluster.namespace()))["allowed"]
        denied = files_only.review(review_of(config_map(), cluster.namespace(labels={"tier": "strict"})))
        assert "strict says no" in denied["status"]["message"]
        assert watching.request("POST", "/validate", review_of(config_map())).status == 503
        assert watching.request("POST", "/validate-policy", b'{"request": {"uid": "1", "object": {}}}').status == 400
    finally:
        assert [server.stop() for server in servers] == [0, 0]
