"""The chart's periodic audit as a local process, with its own arguments and ServiceAccount."""

import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support import ADMIT, Process, Server, free_port
from tests.support.admit import environment


class Scanner(Process):
    events = Server.events

    def __init__(self, cluster, release):
        deployment = cluster.get(f"/apis/apps/v1/namespaces/{release.namespace}/deployments/admit-audit")
        spec = deployment["spec"]["template"]["spec"]
        release.sync_volumes()
        kubeconfig = cluster.account_kubeconfig(release.namespace, spec["serviceAccountName"])
        self.port = free_port()
        local = {
            "--in-cluster": f"--kubeconfig={kubeconfig}",
            "--host=*": "--host=127.0.0.1",
            "--monitor-port=8080": f"--monitor-port={self.port}",
            "--policy=/etc/admit/policies": f"--policy={release.volume('policies')}",
        }
        args = spec["containers"][0]["args"]
        assert local.keys() <= set(args)
        log = release.folder / f"audit-{self.port}.log"
        super().__init__([*ADMIT, *(local.get(arg, arg) for arg in args)], log, env=environment())

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        return sum(
            s.value for s in samples(self.get("/metrics")) if s.name == name and labels.items() <= s.labels.items()
        )

    def scan(self):
        """Waits for a scan that began after this call, and returns its event."""
        done = len(self.events("audit_finished"))
        return self.wait_until(lambda: self.events("audit_finished")[done + 1 :])[0]


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]
