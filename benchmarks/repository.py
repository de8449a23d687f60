"""`admit check` on kubeflow's manifests, beside `kustomize build | conftest test` for each of the same entry points."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import QUICK, Row, faster_row, time_in_turn
from benchmarks.deployments import write_policy
from tests.support import ADMIT, program, shared

#: How conftest names a workload that it denies.
_PEER_DENIED = r"(?m)^FAIL - .*- main - ([\w-]+):"


def run() -> list[Row]:
    folder = shared("conformance", "repositories")
    expected = json.loads((folder / "expected.json").read_text())["kubeflow-manifests"]
    folder /= "kubeflow-manifests"
    # The others need the network, so neither side builds them.
    entries = [entry["path"] for entry in expected["entry_points"] if "objects" in entry]
    denied = {each.partition("/")[2] for each in expected["denied"]}
    with tempfile.TemporaryDirectory() as policy:
        write_policy(Path(policy))
        test = shlex.join([program("conftest"), "test", "--no-color", "--policy", policy, "-"])
        script = "\n".join(f"{shlex.join([program('kustomize'), 'build', entry])} | {test}" for entry in entries)
        path = os.pathsep.join([os.path.dirname(program("kustomize")), os.environ["PATH"]])
        commands = {"admit": ["env", f"PATH={path}", *ADMIT, "check", "."], "peer": ["sh", "-c", script]}
        ours, theirs = (
            subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
            for command in ([*commands["admit"], "-o", "json"], commands["peer"])
        )
        found = {each["resource"]["name"] for each in json.loads(ours)["results"] if each["result"] == "fail"}
        if not found == denied == set(re.findall(_PEER_DENIED, theirs)):
            raise RuntimeError("Admit and conftest do not both deny the workloads that are expected")
        seconds = time_in_turn(commands, 1 if QUICK else 5, folder)
    work = f"`admit check`, kubeflow's manifests: {len(entries)} entry points"
    return [faster_row(work, "`kustomize build`, piped to conftest", seconds["admit"], seconds["peer"], 3)]


if __name__ == "__main__":
    print(*run(), sep="\n")
