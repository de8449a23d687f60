"""Verifying images, with 50 ms added to each answer of the registry. It all runs in a network namespace of its own."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.common import QUICK, Row, faster_row, time_in_turn
from benchmarks.pods import pod
from benchmarks.wrk import ON_SERVER_CORE, in_turn, rate_row
from tests.support import ADMIT, ROOT, Server, program
from tests.support.objects import review_of
from tests.support.signed import isolated
from tests.support.signers import SigningRegistry, pod_of, public_pem, signature_policy

DELAY = 0.05
IMAGES, ROUNDS = (10, 3) if QUICK else (100, 15)


def cold(server: Server, registry: SigningRegistry) -> Row:
    """No image has been seen before, but the connections to the registry are open."""
    names = (f"cold-{number}" for number in itertools.count())

    def seconds(images: int) -> float:
        review = review_of(pod_of(*(registry.image(next(names)) for _ in range(images))))
        start = time.perf_counter()
        assert server.review(review)["allowed"]
        return time.perf_counter() - start

    seconds(10)
    ten, one = map(statistics.median, zip(*((seconds(10), seconds(1)) for _ in range(ROUNDS)), strict=True))
    figures = (f"{each * 1000:.0f} ms" for each in (ten, one))
    return Row("A pod of ten new images", "Admit, with one image", *figures, one / ten, "0.67x", ten <= 1.5 * one)


def warm(folder: Path, server: Server, images: list[str]) -> Row:
    pods, supply = [pod(seed) for seed in range(len(images))], itertools.cycle(images)
    for each in pods:
        for container in each["spec"]["containers"] + each["spec"].get("initContainers", []):
            container["image"] = next(supply)
        assert server.review(review_of(each))["allowed"]
    (reviews := folder / "reviews.jsonl").write_text("".join(json.dumps(review_of(each)) + "\n" for each in pods))
    with Server(folder, prefix=ON_SERVER_CORE) as plain:
        ours, theirs = in_turn([f"{each.url}/validate" for each in (server, plain)], reviews)
    return rate_row("Reviews of verified images", "Admit, with only `core`", ours, theirs, 0.8)


def against_cosign(folder: Path, policy: Path, registry: SigningRegistry, images: list[str]) -> Row:
    """cosign gets all the images in one call."""
    (key := folder / "cosign.pub").write_bytes(public_pem(registry.key))
    pods = [pod_of(image, name=f"app-{number}") for number, image in enumerate(images)]
    (manifests := folder / "pods.yaml").write_text("\n---\n".join(map(json.dumps, pods)))
    commands = {
        "admit": [*ADMIT, "check", "--registry", "-p", policy, manifests],
        "cosign": [program("cosign2"), "verify", "--key", key, "--insecure-ignore-tlog", *images],
    }
    for command in commands.values():
        subprocess.run(command, check=True, capture_output=True)
    seconds = time_in_turn(commands, 1 if QUICK else 3)
    return faster_row(f"`admit check --registry`, {len(images)} images", "`cosign verify`", *seconds.values(), 5)


def measure() -> list[Row]:
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as temporary, SigningRegistry(DELAY) as registry:
        folder = Path(temporary)
        (policy := folder / "policy.yaml").write_text(json.dumps(signature_policy(registry.signer())))
        images = [registry.image(f"app-{number}") for number in range(IMAGES)]
        with Server(folder, "-p", "builtin:core", "-p", policy, prefix=ON_SERVER_CORE) as server:
            rows = [cold(server, registry), warm(folder, server, images)]
        return [*rows, against_cosign(folder, policy, registry, images)]


def run() -> list[Row]:
    for name in ("cosign2", "ip"):  # Nothing can be installed from inside.
        program(name)
    command = isolated(sys.executable, "-m", "benchmarks.signatures", "inside")
    output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    return msgspec.json.decode(output, type=list[Row])


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        sys.stdout.buffer.write(msgspec.json.encode(measure()))
    else:
        print(*run(), sep="\n")
