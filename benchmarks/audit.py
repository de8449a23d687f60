"""`admit audit` beside `kyverno apply --cluster` and beside a bare list, and its peak memory on a large cluster.

The times come from a real API server. Filling one with 100,000 objects would take too long, so for memory the
same client reads them from a stand-in that serves pages, and the dump reader from one List.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from benchmarks.common import PEERS, QUICK, Row, faster_row, time_in_turn
from benchmarks.deployments import deployments
from benchmarks.large_cluster import LARGE, stand_in, write_dump
from tests.support import ADMIT, ControlPlane, program

LIVE = 300 if QUICK else 10_000
LIMIT_MB = 200
KYVERNO_POLICY = PEERS / "headline-kyverno.yaml"
#: Every workload breaks the second, so that memory is measured with findings to keep.
STRICT = ["-p", "builtin:core", "-p", "builtin:pod-security/restricted"]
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
