"""`admit check` beside `kyverno apply` and conftest, on the same manifests and the same three policies."""

import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import PEERS, QUICK, Row, faster_row, time_in_turn
from benchmarks.real_manifests import write_real
from tests.support import ADMIT, program
from webhook.base.data import Object
from webhook.documents import dump_yaml

COUNT = 200 if QUICK else 10_000
#: A peer is timed again only if its first run was within this factor of the faster peer's.
CONTENDER = 1.5

# Deployments through the same Rego as the server benchmark, which is written for a Pod's AdmissionReview.
CONFTEST_POLICY = """package main

deny contains sprintf("%s: %s", [input.metadata.name, reason]) if {
	some reason in data.headline.deny with input as {"request": {"object": input.spec.template}}
}
"""


def container(generator: random.Random, name: str) -> Object:
    port = generator.choice([80, 3000, 8080, 9090])
    value: Object = {
        "name": name,
        "image": f"registry.example.com/team-{generator.randrange(40)}/{name}@sha256:{generator.randbytes(32).hex()}",
        "ports": [{"name": "http", "containerPort": port}],
        "env": [
            {"name": f"SETTING_{number}", "value": generator.randbytes(6).hex()}
            for number in range(generator.randrange(1, 7))
        ],
        "resources": {
            "requests": {"cpu": f"{generator.randrange(10, 200)}m", "memory": "64Mi"},
            "limits": {"cpu": generator.choice(["500m", "1", "2"]), "memory": f"{generator.randrange(128, 2048)}Mi"},
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    if generator.random() < 0.6:
        value["readinessProbe"] = {"httpGet": {"path": "/ready", "port": port}, "periodSeconds": 5}
    if generator.random() < 0.5:
        value["args"] = [f"--port={port}", f"--workers={generator.randrange(1, 9)}"]
    return value


def deployments(count: int) -> Iterator[tuple[Object, bool]]:
    """Varied Deployments, and whether each breaks a policy. One in eight does."""
    generator = random.Random(1)
    for number in range(count):
        name = f"app-{number}"
        labels = {"app.kubernetes.io/name": name, "team": f"team-{generator.randrange(40)}"}
        containers = [
            container(generator, part) for part in ("main", "proxy", "logs")[: generator.choice([1, 1, 2, 3])]
        ]
        spec = {"securityContext": {"runAsNonRoot": True}, "containers": containers}
        if generator.random() < 0.5:
            spec["volumes"] = [{"name": "config", "configMap": {"name": name}}]
            containers[0]["volumeMounts"] = [{"name": "config", "mountPath": "/etc/app", "readOnly": True}]
        if broken := number % 8 == 0:
            offender = generator.choice(containers)
            match generator.randrange(3):
                case 0:
                    del offender["resources"]["limits"]["memory"]
                case 1:
                    offender["image"] = offender["image"].partition("@")[0] + ":latest"
                case _:
                    offender["securityContext"]["runAsNonRoot"] = False
        template = {"metadata": {"labels": labels}, "spec": spec}
        value = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": f"shop-{number % 50}", "labels": labels},
            "spec": {"replicas": generator.randrange(1, 6), "selector": {"matchLabels": labels}, "template": template},
        }
        yield value, broken


def write_inputs(folder: Path, count: int) -> set[str]:
    """Writes one.yaml, all.yaml and many/. Returns the names that must be denied."""
    (folder / "many").mkdir()
    texts, denied = [], set()
    for value, broken in deployments(count):
        texts.append(dump_yaml(value))
        (folder / "many" / f"{value['metadata']['name']}.yaml").write_text(texts[-1])
        if broken:
            denied.add(value["metadata"]["name"])
    (folder / "all.yaml").write_text("---\n".join(texts))
    (folder / "one.yaml").write_text(texts[0])
    write_policy(folder / "policy")
    return denied


def write_policy(folder: Path) -> None:
    """Writes the three policies for conftest."""
    folder.mkdir(exist_ok=True)
    rego = (PEERS / "headline.rego").read_text().replace("package system", "package headline")
    (folder / "headline.rego").write_text(rego)
    (folder / "main.rego").write_text(CONFTEST_POLICY)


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
