"""Whether a server's memory levels off over millions of reviews from clients that keep reconnecting."""

import tempfile
from pathlib import Path

from benchmarks.common import QUICK, Row
from benchmarks.pods import capture
from benchmarks.wrk import ON_SERVER_CORE, load
from tests.support import Server

STAGES, REVIEWS_IN_A_STAGE = 5, 4_000 if QUICK else 1_000_000
EVERYTHING = [word for name in ("core", "pod-security", "best-practices") for word in ("-p", f"builtin:{name}")]


def soak(folder: Path, reviews: Path) -> list[Row]:
    with Server(folder, *EVERYTHING, prefix=ON_SERVER_CORE) as server:
        url = f"{server.url}/validate?timeout=10s"
        load(url, reviews, 3)
        sizes, sent = [server.allocated() / 1e6], 0
        for stage in range(1, STAGES + 1):
            while sent < stage * REVIEWS_IN_A_STAGE:
                sent += load(url, reviews, 1 if QUICK else 5)["requests"]
                server.log.write_bytes(b"")
            sizes.append(server.allocated() / 1e6)
        peak = server.memory(peak=True) / 1e6
    work = f"Allocated memory at the start, and after each of {STAGES} times {REVIEWS_IN_A_STAGE:,} reviews"
    figure = ", ".join(f"{size:.1f}" for size in sizes) + " MB"
    return [
        Row(work, "", figure, "", None, "under 1% more in the last three", sizes[-1] < 1.01 * sizes[-4]),
        Row("Peak resident size in that run", "", f"{peak:.1f} MB", "", None, "", True),
    ]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return soak(folder, capture(folder, 80 if QUICK else 640)["mixed"])


if __name__ == "__main__":
    print(*run(), sep="\n")
