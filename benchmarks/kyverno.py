"""Admit beside Kyverno's command line, on Kyverno's own pod-security and mutate policies and its own tests."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import QUICK, Row, faster_row, time_in_turn
from benchmarks.deployments import deployments
from tests.kyverno.build import policy, rule
from tests.kyverno.corpus import LENIENT_FAILURES
from tests.kyverno.oracle import mutated_by_admit, mutated_by_kyverno, parse_report, write
from tests.support import ADMIT, program, shared
from webhook.base.data import Object
from webhook.documents import read_file

COUNT = 50 if QUICK else 1000
ROUNDS = 1 if QUICK else 3
#: Those of Kyverno's mutate policies that apply to Deployments and need no cluster.
MUTATING = (
    "add-default-resources",
    "add-default-securitycontext",
    "add-env-vars-from-cm",
    "add-imagepullsecrets-for-containers-and-initcontainers",
    "add-ndots",
    "add-nodeSelector",
    "add-pod-proxies",
    "create-pod-antiaffinity",
    "mitigate-log4shell",
)


def output(command: Sequence[str | Path]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def workloads() -> list[Object]:
    """The Deployments of the `check` benchmark. One in eight is privileged, and the rest set a seccomp profile."""
    values = []
    for value, broken in deployments(COUNT):
        pod = value["spec"]["template"]["spec"]
        if broken:
            pod["containers"][-1]["securityContext"] |= {"privileged": True, "allowPrivilegeEscalation": True}
        else:
            pod["securityContext"]["seccompProfile"] = {"type": "RuntimeDefault"}
        values.append(value)
    return values


def apply(folder: Path) -> Row:
    root = shared("conformance", "kyverno", "policies", "pod-security")
    files = sorted(file for file in root.rglob("*.yaml") if not file.parent.name.startswith("."))
    resources = write(folder / "deployments.yaml", workloads())
    commands: dict[str, list[str | Path]] = {
        "admit": [*ADMIT, "check", *(f"--policy={file}" for file in files), resources],
        "kyverno apply": [program("kyverno"), "apply", *files, "--resource", resources],
    }
    report = json.loads(output([*commands["admit"], "-o", "json"]))
    ours = {(each["policy"], each["rule"], each["resource"]["name"]): each["result"] for each in report["results"]}
    results = parse_report(output([*commands["kyverno apply"], "--policy-report", "--output-format", "json"]))
    theirs = {(policy, rule, name): result for (policy, rule, *_, name), (result, _) in results.items()}
    failures = {key: result for key, result in theirs.items() if result != "pass"}
    if not failures or ours != failures or report["summary"]["pass"] != len(theirs) - len(failures):
        raise RuntimeError(f"the verdicts differ: {sorted(ours.items() ^ failures.items())[:5]}")
    seconds = time_in_turn(commands, ROUNDS)
    work = f"`admit check`, {len(files)} Kyverno pod-security policies, {COUNT:,} Deployments"
    return faster_row(work, "kyverno apply", seconds["admit"], seconds["kyverno apply"], 15)


def mutate(folder: Path) -> Row:
    root = shared("conformance", "kyverno-mutate", "policies", "other")
    policies = [each.value for name in MUTATING for each in read_file(root / name / f"{name}.yaml")]
    values = [value for value, _ in deployments(COUNT)]
    if mutated_by_admit(policies, values[:100]) != mutated_by_kyverno(folder, policies, values[:100]):
        raise RuntimeError("the results or the mutated objects differ")
    # It passes only on a mutated object, and so shows that a timed command does the work.
    witness = policy(rule({"failureAction": "Enforce", "pattern": {"spec": {"dnsConfig": {}}}}, ["Pod"]))
    file, resources = write(folder / "mutate.yaml", [*policies, witness]), write(folder / "plain.yaml", values)
    commands: dict[str, list[str | Path]] = {
        "admit": [*ADMIT, "check", f"--policy={file}", resources],
        "kyverno apply": [program("kyverno"), "apply", file, "--resource", resources],
    }
    subprocess.run(commands["admit"], capture_output=True, check=True)
    seconds = time_in_turn(commands, ROUNDS)
    work = f"`admit check`, {len(policies)} Kyverno mutate policies, {COUNT:,} Deployments"
    return faster_row(work, "kyverno apply", seconds["admit"], seconds["kyverno apply"], 15)


def test() -> Row:
    corpus = shared("conformance", "kyverno")
    commands: dict[str, list[str | Path]] = {
        "admit": [*ADMIT, "test", corpus],
        "kyverno test": [program("kyverno"), "test", corpus],
    }
    ours = json.loads(output([*commands["admit"], "-o", "json"]))["summary"]
    theirs = re.search(r"(\d+) tests passed and 0 tests failed", output(commands["kyverno test"]))
    if not theirs or ours != {"passed": int(theirs[1]) - LENIENT_FAILURES, "failed": LENIENT_FAILURES}:
        raise RuntimeError(f"the verdicts differ: {ours}, and {theirs and theirs[0]}")
    seconds = time_in_turn(commands, ROUNDS)
    return faster_row("`admit test`, Kyverno's tests", "kyverno test", seconds["admit"], seconds["kyverno test"], 2)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [apply(Path(folder)), mutate(Path(folder)), test()]


if __name__ == "__main__":
    print(*run(), sep="\n")
