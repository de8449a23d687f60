"""`admit fix` beside `admit check`, on the same files and policies."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import Row, time_in_turn
from benchmarks.deployments import COUNT, write_inputs
from tests.support import ADMIT

#: The ratio of a single round varies by about 5%.
ROUNDS = 9
#: How many times as long as `admit check` it may take.
MOST = 3
LIMITS = """\
apiVersion: admit.dev/v1
kind: Policy
metadata: {name: require-resource-limits}
spec:
  extends: builtin:core/require-resource-limits
  params: {defaultLimits: {cpu: "1", memory: 512Mi}}
"""


def compare(work: str, folder: Path, policies: list[str], options: list[str]) -> Row:
    checks, fixes = [], []
    for _ in range(ROUNDS):
        copy = shutil.copytree(folder / "many", folder / "copy")
        checks.append(time_in_turn({"check": [*ADMIT, "check", *policies, "."]}, 1, copy)["check"])
        start = time.perf_counter()
        done = subprocess.run([*ADMIT, "fix", *policies, *options, "."], cwd=copy, capture_output=True, check=False)
        fixes.append(time.perf_counter() - start)
        if not done.stdout.rstrip().rpartition(b"\n")[2].startswith(b"Fixed"):
            raise RuntimeError(f"admit fix changed nothing: {done.stderr.decode()}")
        shutil.rmtree(copy)
    check, fix = statistics.median(checks), statistics.median(fixes)
    figures = f"{fix:.2f} s", f"{check:.2f} s"
    return Row(work, "`admit check`", *figures, None, f"at most {MOST} times as long", fix <= MOST * check)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, COUNT)
        (limits := folder / "limits.yaml").write_text(LIMITS)
        others = ["-p", "builtin:core/require-run-as-non-root", "-p", "builtin:core/require-image-digest"]
        core, restricted = [*others, "-p", str(limits)], ["-p", "builtin:pod-security/restricted"]
        return [
            compare(f"`admit fix`, {COUNT:,} files, one in 12 edited", folder, core, ["--overwrite"]),
            compare(f"`admit fix`, {COUNT:,} files, all edited", folder, restricted, []),
        ]


if __name__ == "__main__":
    print(*run(), sep="\n")
