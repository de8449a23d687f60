"""A custom kind whose two versions differ: v1beta1's `spec.size` is v1's `spec.replicas`."""

import base64
import contextlib
import http.server
import json
import ssl
import threading

COUNT_FIELD = {"example.com/v1": "replicas", "example.com/v1beta1": "size"}


def _converted(widget, api_version):
    # Server-side apply also converts objects from which it has taken the field, `spec` or `metadata`.
    count = (widget.get("spec") or {}).get(COUNT_FIELD[widget["apiVersion"]])
    spec = {} if count is None else {COUNT_FIELD[api_version]: count}
    return {"metadata": {}, **widget, "apiVersion": api_version, "spec": spec}


class _Converter(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        objects = [_converted(widget, request["desiredAPIVersion"]) for widget in request["objects"]]
        review["response"] = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _version(api_version):
    count = COUNT_FIELD[api_version]

    def holding(field):
        return {"type": "object", "properties": {field: {"type": "integer"}}}

    schema = {"type": "object", "properties": {"spec": holding(count), "status": holding("replicas")}}
    scale = {"specReplicasPath": f".spec.{count}", "statusReplicasPath": ".status.replicas"}
    return {
        "name": api_version.partition("/")[2],
        "served": True,
        "storage": count == "size",  # Not the preferred version, so that nothing can take one for the other.
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}, "scale": scale},
    }


@contextlib.contextmanager
def serving_widgets(cluster):
    """Installs the CustomResourceDefinition, which it gives, and runs its conversion webhook."""
    # The API server's own certificate is valid for 127.0.0.1.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Converter) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = {
            "url": f"https://127.0.0.1:{server.server_port}/convert",
            "caBundle": base64.b64encode(cluster.ca_file.read_bytes()).decode(),
        }
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [_version(api_version) for api_version in COUNT_FIELD],
                "conversion": {
                    "strategy": "Webhook",
                    "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
                },
            },
        }
        try:
            cluster.create(definition)
            yield definition
        finally:
            server.shutdown()
