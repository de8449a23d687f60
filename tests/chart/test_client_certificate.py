import json
from datetime import UTC, datetime

import pytest

from tests.support import ControlPlane, eventually
from tests.support.certificates import client_certificate
from tests.support.objects import config_map, pod, review_of
from tests.support.release import Release
from webhook.certs import issue


@pytest.mark.cluster
def test_only_the_api_server_may_call(tmp_path):
    authority = issue.new_authority(datetime.now(UTC))
    pair = str(client_certificate(tmp_path / "client.pem", authority, "apiserver"))
    users = [{"name": "*", "user": {"client-certificate": pair, "client-key": pair}}]
    (tmp_path / "users").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "users": users}))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = {**version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(tmp_path / "users")}
    plugins = [{"name": "ValidatingAdmissionWebhook", "configuration": webhooks}]
    (tmp_path / "admission").write_text(json.dumps({**version, "kind": "AdmissionConfiguration", "plugins": plugins}))
    values = {"certificates": {"client": {"caConfigMap": "callers", "names": ["apiserver"]}}}
    with (
        ControlPlane(tmp_path / "cluster", flags=[f"--admission-control-config-file={tmp_path}/admission"]) as cluster,
        Release(cluster, tmp_path, values) as release,
    ):
        cluster.create(config_map("callers", **{"ca.crt": authority.cert.decode()}), cluster.namespace("admit-system"))
        (replica,) = release.install(replicas=1).replicas
        eventually(lambda: cluster.try_create(pod(image="app"), dry_run=True).warnings)
        with pytest.raises(ConnectionError):
            replica.review(review_of(pod()))

        release.kill(replica)
        assert "failed calling webhook" in cluster.try_create(pod()).text
        # The series that the operations page alerts on.
        labels = 'error_type="calling_webhook_error",name="validate.admit.dev"'
        assert "apiserver_admission_webhook_rejection_count{" + labels in cluster.request("GET", "/metrics").text
