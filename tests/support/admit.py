"""Running `admit` as users do: as a command, and as a server on a free loopback port."""

import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.https import Https
from tests.support.processes import Process, free_port

ADMIT = [sys.executable, "-m", "webhook"]


def environment(extra=None):
    """This process's environment, with no way to reach a cluster that the test did not name."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    return {**inherited, "KUBECONFIG": os.devnull, **(extra or {})}


def run_admit(*args, input=None, env=None, timeout=300, **options):
    """Returns the `CompletedProcess`, with text output."""
    command = [*ADMIT, *map(str, args)]
    options = {"capture_output": True, "encoding": "utf-8", "env": environment(env), **options}
    return subprocess.run(command, input=input or "", timeout=timeout, **options)


class Server(Process):
    """`admit serve ARGS`, with its certificates and log in `folder`. As a context manager it waits until ready.

    `prefix` goes before the command, as in `["taskset", "-c", "0"]`. With `cert_dir=False` ARGS say where the
    certificate comes from, and the client here does not verify it.
    """

    def __init__(self, folder, *args, port=None, cert_dir=None, env=None, prefix=(), **options):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.port = port or free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.cert_dir = folder / "certs" if cert_dir is None else cert_dir
        self.ca_file = self.cert_dir and Path(self.cert_dir) / "ca.crt"
        self._https = None
        command = [*prefix, *ADMIT, "serve", *args, "--host", "127.0.0.1", "--port", self.port]
        command += ["--cert-dir", self.cert_dir] if self.cert_dir else []
        super().__init__(command, folder / f"admit-{self.port}.log", env=environment(env), **options)

    def __enter__(self):
        try:
            return self.wait_ready()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()

    def wait_ready(self):
        self.wait_until(lambda: self.request("GET", "/readyz").ok)
        return self

    def tls_context(self):
        if self.ca_file:
            return ssl.create_default_context(cafile=self.ca_file)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def request(self, method, path, body=None, headers=None):
        self._https = self._https or Https(self.port, self.tls_context())
        return self._https.request(method, path, body, headers)

    def review(self, review):
        """The `response` of the answer to an AdmissionReview, which is bytes or an object."""
        answer = self.request("POST", "/validate", review)
        assert answer.status == 200, answer.text
        return answer.json["response"]

    def metric(self, name, **labels):
        """The sum of the samples with that name and those labels."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def events(self, name=None):
        """The JSON log lines so far, or those of one event."""
        lines = self.output().splitlines(keepends=True)
        events = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]
        return [event for event in events if name in (None, event.get("event"))]
