"""Admit as its users reach it: `admit serve` behind the API server, `admit check` and `admit audit`."""

import contextlib
import gc
import json
from typing import NamedTuple

from click.testing import CliRunner

from tests.support import Server, eventually
from webhook.cli import main

# A dry run of this ConfigMap shows whether Admit is being called, and which state of a Namespace it has seen.
_PROBE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}
_PROBE_POLICY = {
    "apiVersion": "admit.dev/v1",
    "kind": "Policy",
    "metadata": {"name": "probe"},
    "spec": {
        "match": {"kinds": ["ConfigMap"], "names": ["probe"]},
        "rules": [
            {
                "name": "probe",
                "assert": "object.data",
                "message": "namespace at {{ namespaceObject.metadata.resourceVersion }}.",
            }
        ],
    },
}


class Finding(NamedTuple):
    kind: str
    namespace: str
    name: str
    policy: str
    container: str
    message: str

    @classmethod
    def of(cls, result):
        where = [result["resource"][key] for key in ("kind", "namespace", "name")]
        return cls(*where, result["policy"], result.get("container", ""), result["message"])

    def is_on(self, obj):
        return self[:3] == (obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


class Checked(NamedTuple):
    """What `admit check` made of a write."""

    denied: set[Finding]
    undecided: set[Finding]
    #: Violations that the old object had too.
    excused: set[Finding]


def _findings(results, *outcomes):
    return {Finding.of(each) for each in results if each["action"] == "Deny" and each["result"] in outcomes}


def _report(*args):
    """Runs a command in this process, since starting one for each write would take most of the time."""
    thresholds = gc.get_threshold()
    try:
        done = CliRunner().invoke(main, [*map(str, args), "-o", "json"], catch_exceptions=False)
    finally:
        # The commands tune the collector for a process that is about to end.
        gc.unfreeze()
        gc.enable()
        gc.set_threshold(*thresholds)
    assert done.exit_code in (0, 1, 3), f"admit {args[0]} exited with {done.exit_code}: {done.stderr}"
    return json.loads(done.stdout)


def _configuration(name, url):
    """As the chart installs it: Admit fills in the rules and the caBundle."""
    webhook = {
        "name": "validate.admit.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"{url}/validate"},
        # Other dry runs pass Admit by, and so show what a write would store.
        "matchConditions": [{"name": "previews", "expression": "!request.dryRun || request.kind.kind == 'ConfigMap'"}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return {**kind, "metadata": {"name": name}, "webhooks": [webhook]}


class Admit:
    """The commands, all with the same policies. `known` is what `admit check` is told of the cluster."""

    def __init__(self, cluster, folder, policies, known):
        self._cluster = cluster
        self._folder = folder
        self._known = known
        folder.mkdir()
        self._policies = self._file("policies", *(each for policy in policies for each in policy.documents()))

    def _file(self, name, *documents):
        path = self._folder / f"{name}.yaml"
        path.write_text("\n---\n".join(map(json.dumps, documents)))
        return path

    @contextlib.contextmanager
    def serving(self):
        cluster, name = self._cluster, self._folder.name
        options = ["-p", self._policies, "-p", self._file("probe", _PROBE_POLICY)]
        server = Server(self._folder, *options, "--kubeconfig", cluster.kubeconfig, "--webhook-config", name)
        configuration = _configuration(name, server.url)
        try:
            cluster.create(configuration)
            server.wait_ready()
            self.wait_to_see(cluster.get("/api/v1/namespaces/default"))
            yield
        finally:
            server.kill()
            cluster.delete(configuration)
            eventually(lambda: cluster.try_create(_PROBE, dry_run=True).ok)

    def wait_to_see(self, namespace):
        """Wait until the server's watch has delivered this state of a Namespace."""
        name, version = (namespace["metadata"][key] for key in ("name", "resourceVersion"))

        def seen():
            answer = self._cluster.try_create(_PROBE, name, dry_run=True).text
            assert f"namespace at {version}." in answer, answer
            return True

        eventually(seen)

    def check(self, old, new, namespace):
        known = self._known if new["kind"] == "Namespace" else [*self._known, namespace]
        options = ["--cluster", self._file("cluster", *known), *(["--old", self._file("old", old)] if old else [])]
        results = _report("check", "-p", self._policies, *options, self._file("new", new))["results"]
        excused = {Finding.of(each) for each in results if each.get("existing")}
        return Checked(_findings(results, "fail", "error"), _findings(results, "unknown"), excused)

    def audit(self):
        """What the cluster holds that the policies deny."""
        report = _report("audit", "-p", self._policies, "--kubeconfig", self._cluster.kubeconfig)
        # Audit also checks the pods that a Deployment would make. They are not stored, and would have their own review.
        results = [each for each in report["results"] if not each.get("seenOn", "").endswith("to be made")]
        undecided = _findings(results, "unknown")
        assert not undecided, f"audit cannot decide {min(undecided)}"
        unread = [gap for gap in report["notAudited"] if gap["type"] != "rule"]
        assert not unread, f"audit could not read {unread}"
        return _findings(results, "fail", "error")
