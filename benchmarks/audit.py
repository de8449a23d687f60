"""`admit audit` beside `kyverno apply --cluster` and beside a bare list, and its peak memory on a large cluster.

The times come from a real API server. Filling one with 100,000 objects would take too long, so for memory the
same client reads them from a stand-in that serves pages, and the dump reader from one List.
"""

import contextlib
import http.server
import itertools
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs

import msgspec

from benchmarks.check import deployments
from benchmarks.common import PEERS, QUICK, Row, faster_row, time_in_turn
from tests.support import ADMIT, ControlPlane, program
from webhook.base.data import Object

LIVE = 300 if QUICK else 10_000
LARGE = 2_000 if QUICK else 100_000
LIMIT_MB = 200
KYVERNO_POLICY = PEERS / "headline-kyverno.yaml"
#: Every workload breaks the second, so that memory is measured with findings to keep.
STRICT = ["-p", "builtin:core", "-p", "builtin:pod-security/restricted"]
KINDS = {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "Pod": "v1"}
# A child starts with its parent's peak, so a small process stands in between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"))
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def fill(cluster: ControlPlane) -> set[str]:
    """Returns the names that must be denied."""
    made = list(deployments(LIVE))
    for namespace in {value["metadata"]["namespace"] for value, _ in made}:
        cluster.namespace(namespace)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.create, (value for value, _ in made)))
    return {value["metadata"]["name"] for value, broken in made if broken}


def live_rows(folder: Path) -> list[Row]:
    with ControlPlane(folder, audit=False) as cluster:
        denied = fill(cluster)
        access = ["--kubeconfig", cluster.kubeconfig]
        audit = [*ADMIT, "audit", *access, "-o", "json"]
        commands: dict[str, list[str | Path]] = {
            "native": audit,
            "kyverno's": [*audit, "-p", KYVERNO_POLICY],
            "list": [program("kubectl"), *access, "get", "--raw", "/apis/apps/v1/deployments"],
        }
        for name in ("native", "kyverno's"):
            results = json.loads(subprocess.run(commands[name], capture_output=True, check=False).stdout)["results"]
            expect(f"admit with {name} policies", {result["resource"]["name"] for result in results}, denied)
        seconds = time_in_turn(commands, 3)
        # It gets pages of the same size, and is slow enough for one run to tell.
        start = time.perf_counter()
        peer = [program("kyverno"), "apply", KYVERNO_POLICY, "--cluster", "--batch-size=500", *access]
        output = subprocess.run(peer, capture_output=True, text=True, check=False).stdout
        kyverno = time.perf_counter() - start
        expect("kyverno", set(re.findall(r"resource [\w-]+/Deployment/(app-\d+) failed", output)), denied)
    work, name = f"`admit audit`, {LIVE:,} Deployments in a live cluster", "kyverno apply --cluster"
    native, listed = seconds["native"], seconds["list"]
    return [
        faster_row(work, name, native, kyverno, 5),
        faster_row(f"{work}, by Kyverno's own policy", name, seconds["kyverno's"], kyverno, 5),
        Row(
            work,
            "only listing them (kubectl get --raw)",
            f"{native:.2f} s",
            f"{listed:.2f} s",
            listed / native,
            "",
            True,
        ),
    ]


def expect(tool: str, found: set[str], denied: set[str]) -> None:
    if found != denied:
        raise RuntimeError(f"{tool} denied {len(found)} Deployments, not the {len(denied)} expected")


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


def memory_row(folder: Path, source: str, *args: str | Path) -> Row:
    output = folder / "report.json"
    command = [sys.executable, "-c", PEAK, output, *ADMIT, "audit", *STRICT, "-o", "json", *args]
    start = time.perf_counter()
    megabytes = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) / 1e6
    seconds = time.perf_counter() - start
    report = msgspec.json.decode(output.read_bytes())
    if (report["objects"], report["workloads"]["denied"]) != (LARGE, LARGE // 5):
        raise RuntimeError(f"admit audited {report['objects']} objects, and denied {report['workloads']['denied']}")
    work = f"`admit audit`, peak memory on {LARGE:,} objects with {len(report['results']):,} findings, from {source}"
    return Row(work, "", f"{megabytes:.0f} MB, in {seconds:.0f} s", "", None, f"{LIMIT_MB} MB", megabytes <= LIMIT_MB)


def memory_rows(folder: Path) -> list[Row]:
    with stand_in(folder) as kubeconfig:
        paged = memory_row(folder, "a stand-in API server", "--kubeconfig", kubeconfig)
    write_dump(dump := folder / "dump.json")
    return [paged, memory_row(folder, f"one JSON List of {dump.stat().st_size / 1e6:.0f} MB", "--from", dump)]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        return [*live_rows(Path(name) / "cluster"), *memory_rows(Path(name))]


if __name__ == "__main__":
    print(*run(), sep="\n")
