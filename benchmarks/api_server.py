"""The latency that admission adds to creating a pod, at a real API server."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import QUICK, Row
from benchmarks.contenders import compliant_pod, every_bundled_policy, merged, restricted_in_cel
from benchmarks.exceptions import MANY
from benchmarks.noop import NoopServer
from benchmarks.pods import pod
from tests.support import ControlPlane, Server, eventually
from tests.support.signed import Signed

CREATES = 30 if QUICK else 1500
WORK, NOOP = "Latency added to a pod create", "a webhook that does nothing"
ALL = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
EFFECTIVE = "c.?securityContext.?{0}.orValue(object.spec.?securityContext.?{0}.orValue({1}))"
CEL = [
    f"{ALL}.all(c, ['cpu', 'memory'].all(r, has(c.resources.limits) && r in c.resources.limits))",
    f"{ALL}.all(c, {EFFECTIVE.format('runAsNonRoot', 'false')} && {EFFECTIVE.format('runAsUser', '1')} != 0)",
    f"{ALL}.all(c, c.image.matches('@sha256:[0-9a-f]{{64}}$'))",
]
PODS = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]


def only(namespace: str) -> dict:
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def install_admission_policies(cluster: ControlPlane, namespace: str, specs: list[dict]) -> None:
    for index, spec in enumerate(specs):
        name = f"{namespace}-{index}"
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
        policy = {"matchConstraints": {"resourceRules": PODS}, **spec}
        binding = {
            "policyName": name,
            "validationActions": ["Deny"],
            "matchResources": {"namespaceSelector": only(namespace)},
        }
        cluster.create({**head, "kind": "ValidatingAdmissionPolicy", "spec": policy})
        cluster.create({**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding})


def register(cluster: ControlPlane, **servers: NoopServer | Server) -> None:
    for name, server in servers.items():
        cluster.register(server, name=f"{name}.admit.dev", rules=PODS, namespaceSelector=only(name))


def await_same_verdicts(cluster: ControlPlane, namespaces: list[str]) -> None:
    def verdicts(seed: int) -> set[bool]:
        return {cluster.try_create(pod(seed, seed % 2), name, dry_run=True).ok for name in namespaces}

    eventually(lambda: all(verdicts(seed) == {not seed % 2} for seed in range(40)))


def added_latency(cluster: ControlPlane, names: list[str], subjects: list[dict]) -> dict[str, float]:
    """By namespace, the median milliseconds of a create there, less those where nothing is checked."""
    times: dict[str, list[float]] = {name: [] for name in ("none", *names)}
    for turn, subject in enumerate(subjects):
        for name in random.Random(turn).sample(list(times), len(times)):
            start = time.perf_counter()
            cluster.create(subject, name)
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * (statistics.median(times[name]) - statistics.median(times["none"])) for name in names}


def row(work: str, peer: str, ours: float, theirs: float, target: float | None = None) -> Row:
    figures = f"{ours:.2f} ms", f"{theirs:.2f} ms", theirs / ours
    return Row(work, peer, *figures, f"{target:.2g}x" if target else "", not target or theirs / ours >= target)


def three_policies(cluster: ControlPlane, folder: Path) -> list[Row]:
    with Server(folder / "admit") as admit:
        register(cluster, admit=admit)
        install_admission_policies(cluster, "cel", [{"validations": [{"expression": each} for each in CEL]}])
        await_same_verdicts(cluster, ["admit", "cel"])
        added = added_latency(cluster, ["noop", "admit", "cel"], [pod(seed) for seed in range(CREATES)])
    return [
        row(WORK, NOOP, added["admit"], added["noop"], 1 / 1.1),
        row(WORK, "ValidatingAdmissionPolicy", added["admit"], added["cel"]),
    ]


def larger_sets(cluster: ControlPlane, folder: Path) -> list[Row]:
    signed = Signed(folder / "signed", folder / "registry")
    trust = {"ADMIT_TRUSTED_ROOT": str(signed.folder / "root.json"), "DOCKER_CONFIG": str(folder)}
    with (
        signed.registry,
        Server(folder / "everything", *every_bundled_policy(folder, "everything", signed), env=trust) as everything,
        Server(folder / "restricted", "-p", "builtin:pod-security/restricted") as restricted,
    ):
        register(cluster, everything=everything, restricted=restricted)
        separate = restricted_in_cel()
        install_admission_policies(cluster, "separate", separate)
        install_admission_policies(cluster, "merged", [merged(separate)])
        await_same_verdicts(cluster, ["restricted", "separate", "merged"])
        subjects = [compliant_pod(CREATES + seed, signed) for seed in range(CREATES // 3)]
        added = added_latency(cluster, ["noop", "everything", "restricted", "separate", "merged"], subjects)
    all_of_it, standard = f"{WORK}, every bundled policy, {MANY:,} exceptions and signatures", f"{WORK}, `restricted`"
    return [
        row(all_of_it, NOOP, added["everything"], added["noop"], 1 / 1.25),
        row(standard, f"{len(separate)} ValidatingAdmissionPolicies", added["restricted"], added["separate"], 7),
        row(standard, "the same, merged into one", added["restricted"], added["merged"]),
    ]


def run() -> list[Row]:
    """Each contender guards a namespace of its own, and each pod is created in every namespace in turn."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "cluster"), audit=False) as cluster,
        NoopServer(Path(folder, "noop")) as noop,
    ):
        for name in ("none", "noop", "admit", "cel", "everything", "restricted", "separate", "merged"):
            cluster.namespace(name)
        register(cluster, noop=noop)
        return [*three_policies(cluster, Path(folder)), *larger_sets(cluster, Path(folder))]


if __name__ == "__main__":
    print(*run(), sep="\n")
