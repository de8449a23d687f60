"""The latency that admission adds to creating a pod, at a real API server."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import QUICK, Row
from benchmarks.noop import NoopServer
from benchmarks.pods import pod
from tests.support import ControlPlane, Server, eventually

CREATES = 30 if QUICK else 1500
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


def install_admission_policy(cluster: ControlPlane, namespace: str) -> None:
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "core"}}
    policy = {"matchConstraints": {"resourceRules": PODS}, "validations": [{"expression": each} for each in CEL]}
    binding = {
        "policyName": "core",
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": only(namespace)},
    }
    cluster.create({**head, "kind": "ValidatingAdmissionPolicy", "spec": policy})
    cluster.create({**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    eventually(lambda: not cluster.try_create(pod(0, bad=True), namespace, dry_run=True).ok)


def run() -> list[Row]:
    """Each contender guards a namespace of its own, and each pod is created in every namespace in turn."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "cluster"), audit=False) as cluster,
        NoopServer(Path(folder, "noop")) as noop,
        Server(Path(folder, "admit")) as admit,
    ):
        times: dict[str, list[float]] = {cluster.namespace(name): [] for name in ("none", "noop", "admit", "cel")}
        for name, server in (("noop", noop), ("admit", admit)):
            cluster.register(server, name=f"{name}.admit.dev", rules=PODS, namespaceSelector=only(name))
        install_admission_policy(cluster, "cel")
        for seed in range(40):
            verdicts = [cluster.try_create(pod(seed, seed % 2), name, dry_run=True).ok for name in ("admit", "cel")]
            assert verdicts == [not seed % 2] * 2, "verdicts differ"
        names = list(times)
        for seed in range(CREATES):
            for name in names[seed % 4 :] + names[: seed % 4]:
                subject = pod(seed)
                start = time.perf_counter()
                assert cluster.try_create(subject, name).ok
                times[name].append(time.perf_counter() - start)
    added = {name: 1000 * (statistics.median(each) - statistics.median(times["none"])) for name, each in times.items()}
    work, ours = "Latency added to a pod create", f"{added['admit']:.2f} ms"
    ratios = {name: added[name] / added["admit"] for name in ("noop", "cel")}
    met = added["admit"] <= 1.1 * added["noop"]
    return [
        Row(work, "a webhook that does nothing", ours, f"{added['noop']:.2f} ms", ratios["noop"], "0.91x", met),
        Row(work, "ValidatingAdmissionPolicy", ours, f"{added['cel']:.2f} ms", ratios["cel"], "", True),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
