"""A webhook that refuses every object with the object itself, so that a test sees what the API server made of it."""

import base64
import contextlib
import http.server
import json
import ssl
import threading

from tests.support import eventually

_MARK = "echo:"


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        status = {"message": _MARK + json.dumps(request["object"])}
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
    """Gives a function from an object to what a "Mutating" or "Validating" webhook gets; None if none is called."""
    # The API server's own certificate is valid for 127.0.0.1.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bundle = base64.b64encode(cluster.ca_file.read_bytes()).decode()
    webhook = {
        "name": "echo.admit.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{stage}WebhookConfiguration"}
    configuration = cluster.create({**kind, "metadata": {"name": "echo"}, "webhooks": [webhook]})

    def send(obj):
        response = cluster.try_create(obj, dry_run=True)
        send.refusal = message = response.json.get("message", "")
        return json.loads(message.partition(_MARK)[2]) if _MARK in message else None

    try:
        eventually(lambda: send({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}))
        yield send
    finally:
        cluster.delete(configuration)
        server.shutdown()
        server.server_close()
