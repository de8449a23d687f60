"""A rule that picks from cluster data, in the server and in an audit, as a real cluster gains Services."""

import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import QUICK, Row, time_in_turn
from benchmarks.wrk import ON_SERVER_CORE, ROUNDS, load
from tests.support import ADMIT, ControlPlane, Server, eventually
from tests.support.objects import review_of
from webhook.base.data import Object

FEW, SOME, MANY = (100, 200, 2_000) if QUICK else (200, 2_000, 20_000)
IN_A_NAMESPACE = 50
POLICY = "builtin:platform/unique-service-selectors"


def service(number: int, name: str = "") -> Object:
    """It needs no cluster IP, of which a cluster has few."""
    metadata = {"name": name or f"app-{number}", "namespace": f"team-{number // IN_A_NAMESPACE}"}
    spec = {"type": "ExternalName", "externalName": "example.com", "selector": {"app": f"app-{number}"}}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def review(obj: Object) -> Object:
    return review_of(obj, obj["metadata"]["namespace"])


def add_services(cluster: ControlPlane, start: int, end: int) -> None:
    for first in range(start, end, IN_A_NAMESPACE):
        cluster.namespace(service(first)["metadata"]["namespace"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.create, map(service, range(start, end))))


def review_rate(admit: Server, reviews: Path, size: int) -> tuple[float, float]:
    """Compliant reviews per second once the watch has `size` Services, and how many of them were not allowed."""

    def not_allowed() -> float:
        return sum(admit.metric("admit_requests_total", outcome=each) for each in ("denied", "refused"))

    eventually(lambda: not admit.review(review(service(size - 1, "twin")))["allowed"])
    before = not_allowed()
    rate = statistics.median(load(f"{admit.url}/validate?timeout=10s", reviews)["rate"] for _ in range(ROUNDS))
    return rate, not_allowed() - before


def audit_seconds(cluster: ControlPlane, size: int) -> float:
    command = [*ADMIT, "audit", "--kubeconfig", cluster.kubeconfig, "-p", POLICY, "-o", "json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    if report["objects"] < size or report["results"]:
        raise RuntimeError(f"admit audited {report['objects']} objects, with {len(report['results'])} findings")
    return time_in_turn({"audit": command}, 1 if QUICK else 3)["audit"]


def run() -> list[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "cluster"), audit=False) as cluster,
        Server(folder, "-p", POLICY, "--kubeconfig", cluster.kubeconfig, prefix=ON_SERVER_CORE) as admit,
    ):
        reviews = Path(folder, "reviews")
        reviews.write_text("".join(json.dumps(review(service(number))) + "\n" for number in range(FEW)))
        add_services(cluster, 0, FEW)
        few, _ = review_rate(admit, reviews, FEW)
        add_services(cluster, FEW, SOME)
        small = audit_seconds(cluster, SOME)
        add_services(cluster, SOME, MANY)
        many, denied = review_rate(admit, reviews, MANY)
        large = audit_seconds(cluster, MANY)
    return [
        Row(
            f"Reviews by a rule that picks from {MANY:,} Services",
            f"Admit with {FEW:,}",
            f"{many:,.0f} /s, {denied:.0f} denied",
            f"{few:,.0f} /s",
            many / few,
            "0.5x, none denied",
            many / few >= 0.5 and not denied,
        ),
        Row(
            f"`admit audit` of {MANY:,} Services by that rule",
            f"Admit with {SOME:,}",
            f"{large:.2f} s",
            f"{small:.2f} s",
            None,
            "at most 12 times as long",
            large <= 12 * small,
        ),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
