"""`admit check` beside `kyverno apply` and conftest, on the same manifests and the same three policies."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import PEERS, QUICK, Row, faster_row, time_in_turn
from benchmarks.deployments import COUNT, write_inputs
from benchmarks.real_manifests import write_real
from tests.support import ADMIT, program

#: A peer is timed again only if its first run was within this factor of the faster peer's.
CONTENDER = 1.5


def commands(path: str) -> dict[str, list[str | Path]]:
    return {
        "admit": [*ADMIT, "check", path],
        "kyverno apply": [program("kyverno"), "apply", PEERS / "headline-kyverno.yaml", "--resource", path],
        "conftest": [program("conftest"), "test", "--no-color", "--policy", "policy", path],
    }


#: How each tool's ordinary output names a Deployment that it denies.
DENIED = {
    "admit": r"(?m)^Deployment [\w-]+/(app-\d+) .*\n  denied",
    "kyverno apply": r"resource [\w-]+/Deployment/(app-\d+) failed",
    "conftest": r"(?m)^FAIL - .* - main - (app-\d+):",
}
DENIED_FILE = {"admit": r"(?m)  (real/\S+\.yaml):\d+\n  denied", "conftest": r"(?m)^FAIL - (real/\S+\.yaml) "}


def compare(work: str, folder: Path, path: str, denied: set[str], peers: list[str], target: float, rounds: int) -> Row:
    tools = {name: command for name, command in commands(path).items() if name in ("admit", *peers)}
    first = {}
    for name, command in tools.items():
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        first[name] = time.perf_counter() - start
        found = set(re.findall(DENIED[name], done.stdout))
        if found != denied:
            raise RuntimeError(f"{name} denied {len(found)} of {path}, not the {len(denied)} expected: {done.stderr}")
    best = min(first[name] for name in peers)
    peers = [name for name in peers if first[name] <= CONTENDER * best]
    seconds = time_in_turn({name: tools[name] for name in ("admit", *peers)}, rounds, folder)
    peer = min(peers, key=seconds.__getitem__)
    return faster_row(work, peer, seconds["admit"], seconds[peer], target)


def compare_on_real(folder: Path) -> Row:
    """Nothing says which of these break a policy, so the two tools must deny the same files."""
    write_real(folder / "real", COUNT)
    tools = {name: command for name, command in commands("real").items() if name in DENIED_FILE}
    denied = []
    for name, command in tools.items():
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        denied.append(set(re.findall(DENIED_FILE[name], done.stdout)))
        if done.returncode != 1 or not denied[-1]:
            raise RuntimeError(f"{name} did not decide the real manifests: {done.stderr}")
    if disputed := denied[0] ^ denied[1]:
        raise RuntimeError(f"Admit and conftest disagree on {len(disputed)} files, such as {min(disputed)}")
    seconds = time_in_turn(tools, 3, folder)
    work = f"`admit check`, {COUNT:,} copies of real manifests, a file each"
    return faster_row(work, "conftest", seconds["admit"], seconds["conftest"], 10)


def run() -> list[Row]:
    both = ["kyverno apply", "conftest"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        denied = write_inputs(folder, COUNT)
        return [
            compare(f"`admit check`, {COUNT:,} Deployments in one file", folder, "all.yaml", denied, both, 10, 3),
            compare(f"`admit check`, {COUNT:,} Deployments, a file each", folder, "many", denied, both, 10, 3),
            compare_on_real(folder),
            compare("`admit check`, one file", folder, "one.yaml", {"app-0"}, both[:1], 5, 3 if QUICK else 15),
        ]


if __name__ == "__main__":
    print(*run(), sep="\n")
