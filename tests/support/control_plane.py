"""A real etcd and kube-apiserver on loopback, and optionally kube-controller-manager. No kubelet runs."""

import base64
import itertools
import json
import os
import secrets
import ssl
import subprocess
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.https import Https, Response
from tests.support.processes import Process, eventually, free_port
from tests.support.programs import program

__all__ = ["ControlPlane", "Response"]

_CONTROLLERS = (
    "serviceaccount,serviceaccount-token,namespace,garbagecollector,deployment,replicaset,statefulset,daemonset,job,"
    "cronjob,clusterrole-aggregation,root-ca-cert-publisher"
)
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


class ControlPlane:
    """Use as a context manager. `flags` are added to kube-apiserver's."""

    def __init__(self, folder, *, controllers=False, audit=True, flags=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.audit_log = self.folder / "audit.log"
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.flags = list(flags)
        if audit:
            (self.folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
            self.flags += [f"--audit-policy-file={self.folder}/audit.json", f"--audit-log-path={self.audit_log}"]
        self._wants_controllers = controllers
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._processes = {}
        self._resources = {}
        self._numbers = itertools.count(1)

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        while self._processes:
            self._processes.popitem()[1].kill()

    def _run(self, name, *flags):
        self._processes[name] = Process([program(name), *flags], self.folder / f"{name}.log")
        return self._processes[name]

    def _start(self):
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        key = ec.generate_private_key(ec.SECP256R1())
        (self.folder / "sa.key").write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain)
        )
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        peer = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        self.start_apiserver()
        eventually(lambda: self.request("GET", "/api/v1/namespaces/default").ok)
        self._add_default_account("default")
        if self._wants_controllers:
            self.start_controllers()

    def start_apiserver(self):
        process = self._run(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.folder}/certs",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.folder}/sa.key",
            f"--service-account-signing-key-file={self.folder}/sa.key",
            "--service-cluster-ip-range=127.96.0.0/16",  # So that a stray dial of a ClusterIP stays on this machine.
            "--allow-privileged",
            "--feature-gates=WatchList=false,ImageVolume=true",
            *self.flags,
        )
        self._https = Https(self.port, process.wait_until(lambda: ssl.create_default_context(cafile=self.ca_file)))
        process.wait_until(lambda: self.request("GET", "/readyz").ok, timeout=180)

    def stop_apiserver(self):
        self._processes.pop("kube-apiserver").kill()

    def restart_apiserver(self):
        self.stop_apiserver()
        self.start_apiserver()

    def start_controllers(self):
        if "kube-controller-manager" not in self._processes:
            process = self._run(
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                "--bind-address=127.0.0.1",
                "--secure-port=0",
                "--leader-elect=false",
                f"--service-account-private-key-file={self.folder}/sa.key",
                "--use-service-account-credentials",
                f"--root-ca-file={self.ca_file}",
                f"--controllers={_CONTROLLERS}",
            )
            process.wait_until(lambda: self.request("GET", "/api/v1/namespaces/default/configmaps/kube-root-ca.crt").ok)

    def write_kubeconfig(self, name, token):
        path = self.folder / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca_file)}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def kubectl(self, *args, input=None, check=True):
        """`input` is text, or an object to send as JSON."""
        return self._client("kubectl", [f"--cache-dir={self.folder}/cache", *args], input, check)

    def helm(self, *args, check=True, binary="helm"):
        return self._client(binary, args, None, check)

    def _client(self, name, args, input, check):
        result = subprocess.run(
            [program(name), *map(str, args)],
            input=input if input is None or isinstance(input, str) else json.dumps(input),
            env={**os.environ, "KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": f"{self.folder}/cache"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not check or result.returncode == 0, f"{name} {args}: {result.stderr}"
        return result

    def request(self, method, path, body=None, *, token=None, content_type=None):
        """One call, as the administrator unless `token` is given. A PATCH is a merge patch by default."""
        default = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": content_type or default}
        return self._https.request(method, path, body, headers)

    def get(self, path):
        return _checked(self.request("GET", path))

    def collection(self, obj, namespace=None):
        """The URL path of the collection that an object belongs in."""
        version, kind = obj["apiVersion"], obj["kind"]
        base = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, kind) not in self._resources:
            self._resources[version, kind] = eventually(
                lambda: next((r for r in self.get(base)["resources"] if r["kind"] == kind and "/" not in r["name"]), 0)
            )
        resource = self._resources[version, kind]
        if resource["namespaced"]:
            base += f"/namespaces/{namespace or obj['metadata'].get('namespace', 'default')}"
        return f"{base}/{resource['name']}"

    def path(self, obj, namespace=None):
        return f"{self.collection(obj, namespace)}/{obj['metadata']['name']}"

    def try_create(self, obj, namespace=None, *, dry_run=False, token=None):
        """The `Response`, whether or not the object was admitted."""
        return self.request("POST", self.collection(obj, namespace) + "?dryRun=All" * dry_run, obj, token=token)

    def create(self, obj, namespace=None):
        return _checked(self.try_create(obj, namespace))

    def apply(self, obj, namespace=None):
        path = self.path(obj, namespace) + "?fieldManager=test&force=true"
        return _checked(self.request("PATCH", path, obj, content_type="application/apply-patch+yaml"))

    def delete(self, obj, namespace=None):
        return _checked(self.request("DELETE", self.path(obj, namespace)))

    def namespace(self, name=None, labels=None):
        """Create a namespace in which pods can be created at once, and return its name."""
        name = name or f"test-{next(self._numbers)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
        self._add_default_account(name)
        return name

    def _add_default_account(self, namespace):
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        response = self.try_create(account, namespace)
        assert response.status in (201, 409), response.text

    def account_token(self, namespace, name):
        """A token of an existing ServiceAccount, to which RBAC applies."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return _checked(self.request("POST", path, {"spec": {"expirationSeconds": 36000}}))["status"]["token"]

    def account_kubeconfig(self, namespace, name):
        return self.write_kubeconfig(f"{namespace}.{name}.{secrets.token_hex(3)}", self.account_token(namespace, name))

    def audit_events(self):
        lines = self.audit_log.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def register(self, server, *, name="validate.admit.dev", rules=None, **fields):
        """Send reviews to `server` (anything with `url` and `ca_file`), and return once the API server does.

        By default: creates and updates of everything that users write, outside kube-system. `fields` are set on
        the webhook. Pass the result to `delete` to undo it.
        """
        groups = ["", "apps", "batch", "autoscaling", "networking.k8s.io", "policy", "rbac.authorization.k8s.io"]
        everything = {"apiGroups": groups, "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
        outside = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
        bundle = base64.b64encode(Path(server.ca_file).read_bytes()).decode()
        common = {"admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30}
        webhook = {
            **common,
            "name": name,
            "clientConfig": {"url": f"{server.url}/validate", "caBundle": bundle},
            "rules": rules or [{**everything, "resources": ["*/*"]}],
            "namespaceSelector": {"matchExpressions": [outside]},
            **fields,
        }
        # The API server takes up a configuration whole, so when this second webhook fails a probe, both are live.
        labels = {"admit.dev/probe": secrets.token_hex(4)}
        sentinel = {
            **common,
            "name": "sentinel.admit.dev",
            "clientConfig": {"url": f"{self.url}/no-such-path"},
            "rules": [{**everything, "resources": ["configmaps"]}],
            "objectSelector": {"matchLabels": labels},
        }
        configuration = self.apply(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "ValidatingWebhookConfiguration",
                "metadata": {"name": name},
                "webhooks": [webhook, sentinel],
            }
        )
        probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "labels": labels}}
        eventually(lambda: "sentinel.admit.dev" in self.try_create(probe, "kube-system", dry_run=True).text)
        return configuration


def _checked(response):
    assert response.ok, f"{response.status}: {response.text}"
    return response.json
