"""Sending reviews with wrk, from another core than the server's."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from benchmarks.common import QUICK, Row

HERE = Path(__file__).parent
ROUNDS, SECONDS, CONNECTIONS = (1, 1, 16) if QUICK else (5, 4, 16)
CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE, ON_CLIENT_CORE = (["taskset", "-c", str(core)] for core in (CORES[0], CORES[-1]))


def load(url: str, reviews: Path, seconds: int = SECONDS) -> dict:
    command = [
        *ON_CLIENT_CORE,
        "wrk",
        "-t1",
        "--timeout=30s",
        f"-c{CONNECTIONS}",
        f"-d{seconds}s",
        "-s",
        HERE / "reviews.lua",
        url,
    ]
    output = subprocess.run([*command, "--", reviews], capture_output=True, text=True, check=True).stdout
    result = json.loads(output.splitlines()[-1])
    assert result["errors"] == 0, output
    return result


def in_turn(urls: list[str], reviews: Path) -> list[dict]:
    """For each server, the medians of its rounds."""
    for url in urls:
        load(url, reviews, 1)
    rounds = [[load(url, reviews) for url in urls] for _ in range(ROUNDS)]
    return [{key: statistics.median(run[key] for run in runs) for key in runs[0]} for runs in zip(*rounds, strict=True)]


def rate_row(work: str, peer: str, ours: dict, theirs: dict, target: float) -> Row:
    ratio = ours["rate"] / theirs["rate"]
    figures = (f"{each['rate']:,.0f} /s" for each in (ours, theirs))
    return Row(work, peer, *figures, ratio, f"{target:g}x", ratio >= target)
