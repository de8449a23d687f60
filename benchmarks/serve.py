"""Reviews per second over TLS: each server on one core, wrk on another."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import PEERS, QUICK, Row
from benchmarks.pods import capture
from benchmarks.wrk import ON_SERVER_CORE, in_turn, rate_row
from tests.support import Process, Server, free_port, program
from tests.support.https import Https
from tests.support.objects import policy
from webhook.documents import dump_yaml

SETS = {"builtin:core": "headline.rego", "builtin:pod-security/restricted": "restricted.rego"}


@contextmanager
def opa(rego: str, admit: Server):
    """With its log of every request turned off, which makes it faster than by default."""
    port = free_port()
    tls = ["--tls-cert-file", admit.cert_dir / "tls.crt", "--tls-private-key-file", admit.cert_dir / "tls.key"]
    command = [program("opa"), "run", "--server", "--skip-version-check", "--log-level", "error", *tls]
    command += ["--addr", f"127.0.0.1:{port}", PEERS / rego]
    process = Process([*ON_SERVER_CORE, *command], admit.log.with_name("opa.log"))
    try:
        https = Https(port, admit.tls_context())
        process.wait_until(lambda: https.request("GET", "/health").ok)
        yield https
    finally:
        process.stop()


def compare_verdicts(admit: Server, peer: Https, reviews: Path, denied_share: float) -> None:
    lines = reviews.read_bytes().splitlines()
    ours = [admit.review(line)["allowed"] for line in lines]
    assert ours == [peer.request("POST", "/", line).json["response"]["allowed"] for line in lines], "verdicts differ"
    assert ours.count(False) == len(lines) * denied_share, f"{ours.count(False)} of {len(lines)} denied"


def against_opa(folder: Path, name: str, reviews: dict[str, Path]) -> list[Row]:
    label = f"`{name.rpartition('/')[2].removeprefix('builtin:')}`"
    workloads = [("mixed", "one in eight denied", 1 / 8, 5), ("denied", "all denied", 1, 4)]
    if name == "builtin:core":
        workloads.append(("updates", "updates of large pods", 1 / 8, 3))
    rows = []
    with Server(folder, "-p", name, prefix=ON_SERVER_CORE) as admit, opa(SETS[name], admit) as peer:
        for workload, wording, denied_share, target in workloads:
            compare_verdicts(admit, peer, reviews[workload], denied_share)
            urls = [f"{admit.url}/validate?timeout=10s", f"https://127.0.0.1:{peer.port}/"]
            ours, theirs = in_turn(urls, reviews[workload])
            rows.append(rate_row(f"Reviews, {label}, {wording}", "OPA", ours, theirs, target))
            if workload == "mixed":
                ratio = theirs["p99_ms"] / ours["p99_ms"]
                figures = (f"{each['p99_ms']:.1f} ms" for each in (ours, theirs))
                rows.append(Row(f"p99 latency, {label}, {wording}", "OPA", *figures, ratio, "2x", ratio >= 2))
    return rows


def with_other_policies(folder: Path, reviews: Path) -> Row:
    kinds = ["Service", "ConfigMap", "Ingress", "Role", *(f"Widget{i}.example.com" for i in range(46))]
    others = [policy(f"other-{i}", [kinds[i % 50]], f"object.spec.size{i} != `{i}`") for i in range(1000)]
    (folder / "others.yaml").write_text("---\n".join(map(dump_yaml, others)))
    with (
        Server(folder, "-p", "builtin:core", "-p", folder / "others.yaml", prefix=ON_SERVER_CORE) as many,
        Server(folder, prefix=ON_SERVER_CORE) as few,
    ):
        ours, theirs = in_turn([f"{server.url}/validate?timeout=10s" for server in (many, few)], reviews)
    return rate_row("Reviews with 1,000 policies on other kinds", "Admit without them", ours, theirs, 0.9)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        reviews = capture(folder, 80 if QUICK else 640)
        rows = [row for name in SETS for row in against_opa(folder, name, reviews)]
        return [*rows, with_other_policies(folder, reviews["mixed"])]


if __name__ == "__main__":
    print(*run(), sep="\n")
