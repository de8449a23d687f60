"""Install, upgrade, break glass and uninstall, with both Helm 3 and Helm 4."""

import pytest

from tests.support import eventually
from tests.support.control_plane import WEBHOOKS
from tests.support.objects import pod
from tests.support.release import Release


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_from_install_to_uninstall(cluster, tmp_path, helm):
    namespace = cluster.namespace()

    def create(where=namespace):
        return cluster.try_create(pod(image="app:latest"), where, dry_run=True)

    with Release(cluster, tmp_path, helm=helm) as release:
        assert "policies.builtin.core=Deny" in release.upgrade().stdout
        assert create().ok, "nothing is sent to Admit before a replica is ready"

        release.install()
        warned = eventually(lambda: (response := create()).warnings and response)
        assert warned.ok
        assert "require-image-digest" in warned.warnings[0]
        issued = [event for replica in release.replicas for event in replica.events("certificate_issued")]
        assert len(issued) == 1, "of two replicas that race, one issues"

        before = release.configuration()
        release.values = {"policies": {"builtin": {"core": "Deny"}}}
        release.upgrade()
        assert release.configuration()["webhooks"] == before["webhooks"]
        release.sync_volumes()
        eventually(lambda: all(len(replica.events("policies_loaded")) == 2 for replica in release.replicas))
        assert create().status == 403
        cluster.request("POST", "/api/v1/namespaces/kube-system/serviceaccounts", {"metadata": {"name": "default"}})
        assert create("kube-system").ok

        release.values["webhook"] = {"timeoutSeconds": 20}
        release.upgrade()
        assert release.webhook() == {**before["webhooks"][0], "timeoutSeconds": 20}

        cluster.kubectl("delete", "validatingwebhookconfiguration", "admit")
        eventually(lambda: create().ok)
        eventually(lambda: release.replicas[0].metric("admit_healthy", job_name="webhook configuration") == 0)
        release.upgrade()
        eventually(lambda: create().status == 403)

        state = ["secret/admit-certs", "configmap/admit-replicas", "-n", release.namespace]
        cluster.kubectl("delete", *state, "--wait=false")
        eventually(lambda: cluster.kubectl("get", *state, check=False).returncode == 0)
        assert (
            "admit-certs" in cluster.kubectl("get", "secrets", "-A", "-l", "app.kubernetes.io/managed-by=Helm").stdout
        )

        release.uninstall()
        eventually(lambda: create().ok)
        for replica in list(release.replicas):
            assert release.stop(replica) == 0
        assert cluster.get(WEBHOOKS)["items"] == []
        assert cluster.kubectl("get", "secrets,configmaps", "-n", release.namespace, "-o", "name").stdout == ""
        cluster.create(pod(image="app:latest"), namespace)
        assert "policies.admit.dev" in cluster.kubectl("get", "crds").stdout, "users' policies are kept"
