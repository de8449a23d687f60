"""A webhook that refuses every object with the object itself, so that a test sees what the API server made of it."""

import base64
import contextlib
import http.server
import json
import ssl
import threading

from tests.support import eventually

_MARK = "echo:"
VERSION_LABEL = "echo-version"


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        status = {"message": _MARK + json.dumps(request)}
        response = {"uid": request["uid"], "allowed": not request.get("dryRun"), "status": status}
        body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def echo(cluster, stage):
    """Gives a function from an object to what a "Mutating" or "Validating" webhook gets; None if none is called.

    The function's `request` is then the whole request. An object labelled `VERSION_LABEL` arrives in that version.
    """
    # The API server's own certificate is valid for 127.0.0.1.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bundle = base64.b64encode(cluster.ca_file.read_bytes()).decode()

    def webhook(name, version, **selected):
        return {
            "name": f"{name}.admit.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle},
            "rules": [{"apiGroups": ["*"], "apiVersions": [version], "operations": ["CREATE"], "resources": ["*"]}],
            "objectSelector": {"matchExpressions": [{"key": VERSION_LABEL, **selected}]},
        }

    webhooks = [webhook("echo", "*", operator="DoesNotExist")]
    webhooks += [webhook(version, version, operator="In", values=[version]) for version in ("v1", "v2", "v1beta1")]
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{stage}WebhookConfiguration"}
    configuration = cluster.create({**kind, "metadata": {"name": "echo"}, "webhooks": webhooks})

    def send(obj):
        response = cluster.try_create(obj, dry_run=True)
        send.refusal = message = response.json.get("message", "")
        send.request = json.loads(message.partition(_MARK)[2]) if _MARK in message else {}
        return send.request.get("object")

    try:
        eventually(lambda: send({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}))
        yield send
    finally:
        cluster.delete(configuration)
        server.shutdown()
        server.server_close()
