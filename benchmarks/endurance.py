"""One server under long and awkward load: memory over a million reviews, cost by size, and a costly neighbour."""

import json
import re
import statistics
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.common import QUICK, Row
from benchmarks.pods import capture
from benchmarks.serve import ON_SERVER_CORE, load
from tests.support import Server
from tests.support.objects import container, pod, policy, review_of
from webhook.documents import dump_yaml

REVIEWS = 20_000 if QUICK else 1_000_000
EVERYTHING = [word for name in ("core", "pod-security", "best-practices") for word in ("-p", f"builtin:{name}")]


def resident_megabytes(server: Server) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) * 1024 / 1e6


def soak(folder: Path, reviews: Path) -> Row:
    with Server(folder, *EVERYTHING, prefix=ON_SERVER_CORE) as server:
        url = f"{server.url}/validate?timeout=10s"
        load(url, reviews, 3)
        before, sent = resident_megabytes(server), 0
        while sent < REVIEWS:
            sent += load(url, reviews, 5)["requests"]
            server.log.write_bytes(b"")
        after = resident_megabytes(server)
    work = f"Memory before and after {REVIEWS:,} reviews, every bundled policy"
    return Row(work, "", f"{before:.1f} MB, {after:.1f} MB", "", None, "flat, within 2%", after <= 1.02 * before)


def with_containers(number: int) -> bytes:
    containers = [container(f"c{i}", f"registry.example/app@sha256:{i:064x}") for i in range(number)]
    return json.dumps(review_of({**pod(), "spec": {"containers": containers}})).encode()


def timed(server: Server, body: bytes) -> float:
    start = time.perf_counter()
    assert server.request("POST", "/validate", body).ok
    return 1000 * (time.perf_counter() - start)


def scaling(folder: Path) -> Row:
    with Server(folder) as server:
        bodies = [with_containers(number) for number in (1000, 10_000)]
        small, large = (statistics.median(timed(server, body) for _ in range(41)) for body in bodies)
    figure = f"{small:.1f} ms, {large:.1f} ms"
    return Row("A pod of 1,000 containers, then of 10,000", "", figure, "", None, "at most 12x", large <= 12 * small)


def costly_neighbour(folder: Path) -> Row:
    rule = {"name": "r", "forEach": "c in containers", "assert": "length(containers[?name == root().c.name]) == `1`"}
    (folder / "costly.yaml").write_text(dump_yaml(policy("unique", ["Pod"], rules=[rule])))
    with Server(folder, "-p", "builtin:core", "-p", folder / "costly.yaml", prefix=ON_SERVER_CORE) as server:
        costly, ordinary, latencies = with_containers(10_000), with_containers(2), []
        neighbour = threading.Thread(target=lambda: [timed(server, costly) for _ in range(5)])
        neighbour.start()
        while neighbour.is_alive():
            latencies.append(timed(server, ordinary))
    work = "Slowest ordinary review while others use up their budget, one core"
    return Row(work, "", f"{max(latencies):.0f} ms", "", None, "under 1 s", max(latencies) < 1000)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [soak(folder, capture(folder, 80 if QUICK else 640)["mixed"]), scaling(folder), costly_neighbour(folder)]


if __name__ == "__main__":
    print(*run(), sep="\n")
