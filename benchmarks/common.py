"""What the benchmarks share: their rows, and timing commands in turn."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

#: BENCH_QUICK=1 shrinks every workload, to try the benchmarks themselves. Its figures are not published.
QUICK = os.environ.get("BENCH_QUICK") == "1"
PEERS = Path(__file__).parent / "peers"


class Row(Struct):
    """One comparison, from one run."""

    work: str
    peer: str
    #: Each with its unit, such as "0.81 s".
    admit_figure: str
    peer_figure: str
    #: How many times better Admit did. None where the target is no ratio.
    ratio: float | None
    target: str
    met: bool

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}x"
        cells = (self.work, self.admit_figure, self.peer, self.peer_figure, ratio, self.target)
        return f"| {' | '.join(cells)} | {'' if not self.target else 'yes' if self.met else '**no**'} |"


def time_in_turn(
    commands: Mapping[str, Sequence[str | Path]], rounds: int, cwd: Path | None = None
) -> dict[str, float]:
    """The median wall-clock seconds of each command, run alternately. Their output is thrown away."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def faster_row(work: str, peer: str, admit_seconds: float, peer_seconds: float, target: float) -> Row:
    ratio = peer_seconds / admit_seconds
    return Row(work, peer, f"{admit_seconds:.2f} s", f"{peer_seconds:.2f} s", ratio, f"{target:g}x", ratio >= target)
