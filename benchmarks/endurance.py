"""One server under awkward load: cost by size, and a costly neighbour."""

import json
import statistics
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.common import Row
from benchmarks.wrk import ON_SERVER_CORE
from tests.support import Server
from tests.support.objects import container, pod, policy, review_of
from webhook.documents import dump_yaml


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
        rounds = [[statistics.median(timed(server, body) for _ in range(9)) for body in bodies] for _ in range(5)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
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
        return [scaling(folder), costly_neighbour(folder)]


if __name__ == "__main__":
    print(*run(), sep="\n")
