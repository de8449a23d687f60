"""The objects of a large cluster, from a stand-in API server that serves pages, or as one List."""

import contextlib
import http.server
import itertools
import json
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs

import msgspec

from benchmarks.common import QUICK
from benchmarks.deployments import deployments
from webhook.base.data import Object

LARGE = 2_000 if QUICK else 100_000
KINDS = {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "Pod": "v1"}


def stored(kind: str) -> Iterator[Object]:
    """For every five objects: a Deployment, its ReplicaSet and three pods."""

    def identified(kind: str, name: str, namespace: str) -> Object:
        return {"name": name, "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace}/{name}"))}

    for deployment, _ in deployments(LARGE // 5):
        metadata, spec = deployment["metadata"], deployment["spec"]
        name, namespace = metadata["name"], metadata["namespace"]
        replicas = f"{name}-7d9c5b6f48"
        names, owner = {
            "Deployment": ([name], None),
            "ReplicaSet": ([replicas], ("Deployment", name)),
            "Pod": ([f"{replicas}-{suffix}" for suffix in ("b2xkq", "m7wzt", "v9h4n")], ("ReplicaSet", replicas)),
        }[kind]
        if owner:
            reference = {"apiVersion": "apps/v1", "kind": owner[0], "controller": True, **identified(*owner, namespace)}
            metadata = metadata | {"ownerReferences": [reference]}
        for each in names:
            yield {
                "apiVersion": KINDS[kind],
                "kind": kind,
                "metadata": metadata | identified(kind, each, namespace),
                "spec": spec["template"]["spec"] if kind == "Pod" else spec,
            }


class StandIn(http.server.BaseHTTPRequestHandler):
    """Discovery, and each list once from start to end."""

    lists: dict[str, Iterator[Object]]

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path in ("/api", "/apis"):
            group = "apps" if path == "/apis" else ""
            common = {"scope": "Namespaced", "verbs": ["create", "list"]}
            kinds = [kind for kind, version in KINDS.items() if version.rpartition("/")[0] == group]
            resources = [{"resource": f"{kind.lower()}s", "responseKind": {"kind": kind}, **common} for kind in kinds]
            items = [{"metadata": {"name": group}, "versions": [{"version": "v1", "resources": resources}]}]
            answer: Object = {"kind": "APIGroupDiscoveryList", "items": items}
        else:
            items = list(itertools.islice(self.lists[path.rpartition("/")[2]], int(parse_qs(query)["limit"][0])))
            answer = {"metadata": {"continue": "more" if items else ""}, "items": items}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(msgspec.json.encode(answer))

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def stand_in(folder: Path) -> Iterator[Path]:
    """Yields its kubeconfig."""
    StandIn.lists = {f"{kind.lower()}s": stored(kind) for kind in KINDS}
    with http.server.HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "u", "user": {"token": "none"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (folder / "stand-in.json").write_text(json.dumps(config))
        try:
            yield folder / "stand-in.json"
        finally:
            server.shutdown()


def write_dump(path: Path) -> None:
    """Laid out as kubectl does it, with the pods first."""
    with path.open("wb") as file:
        file.write(b'{\n    "apiVersion": "v1",\n    "items": [')
        for number, obj in enumerate(obj for kind in reversed(KINDS) for obj in stored(kind)):
            text = b"\n" + msgspec.json.format(msgspec.json.encode(obj), indent=4)
            file.write(b"," * bool(number) + text.replace(b"\n", b"\n        "))
        file.write(b'\n    ],\n    "kind": "List"\n}\n')
