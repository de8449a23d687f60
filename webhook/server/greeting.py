"""What `admit serve` prints for someone who is trying it out with no cluster."""

import json
import shlex

from webhook.server.settings import Settings


def greeting(settings: Settings, port: int) -> str:
    host = "localhost" if settings.host in ("*", "0.0.0.0", "::") else settings.host
    url = f"https://[{host}]:{port}/validate" if ":" in host else f"https://{host}:{port}/validate"
    text = f"Serving {', '.join(settings.policies)} at {url}"
    if "builtin:core" in settings.policies and settings.mode == "enforce" and not settings.client_ca:
        request = {
            "uid": "1",
            "operation": "CREATE",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "namespace": "default",
            "object": {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}},
        }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        curl = ["curl", "--cacert", str(settings.cert_dir.absolute() / "ca.crt"), url]
        curl += ["-H", "Content-Type: application/json", "-d", json.dumps(review, separators=(",", ":"))]
        text += f"\nTo see a denial, paste this into another terminal:\n\n    {shlex.join(curl)}\n"
    return text
