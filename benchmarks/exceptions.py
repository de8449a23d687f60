"""What thousands of exceptions cost: for a denied review, for applying one more, and for a new policy's status."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import QUICK, Row
from benchmarks.pods import pod
from tests.support import ControlPlane, Server, eventually
from tests.support.control_plane import WEBHOOKS
from tests.support.objects import review_of
from tests.support.release import Release

FEW, MANY = 5, 300 if QUICK else 5000
CORE = ["require-image-digest", "require-resource-limits", "require-run-as-non-root"]
FINDINGS = [
    {"field": "spec.containers.image"},
    *({"field": f"spec.containers.resources.limits.{each}", "unset": True} for each in ("cpu", "memory")),
    {"field": "spec.containers.securityContext.runAsNonRoot", "unset": True},
]
#: The `match` for a workload's name, in each usual shape. The last is as `admit audit -o exceptions` writes it.
SHAPES: list[Callable[[str], dict | list]] = [
    lambda name: {"names": [name]},
    lambda name: {"names": [f"{name}-*"]},
    lambda name: {"selector": {"matchLabels": {"tier": "web", "app": name}}},
    lambda name: {"containers": [name]},
    lambda name: {"images": [f"registry.example/{name}/*"]},
    lambda name: [
        {"kinds": ["Deployment"], "names": [name], "containers": ["app"], "findings": FINDINGS},
        {
            "kinds": ["ReplicaSet", "Pod"],
            "names": [f"{name}-*"],
            "selector": {
                "matchLabels": {"app": name},
                "matchExpressions": [{"key": "pod-template-hash", "operator": "Exists"}],
            },
            "containers": ["app"],
            "findings": FINDINGS,
        },
    ],
]


def exception(number: int, namespace: str, policies: list[str] = CORE) -> dict:
    name = f"legacy-{'x' * (number % 11)}{number}"
    match, place = SHAPES[number % len(SHAPES)](name), {"namespaces": [namespace]}
    match = [each | place for each in match] if isinstance(match, list) else match | place
    spec = {"policies": policies, "match": match, "reason": "from before the policy", "expires": "2099-01-01"}
    return {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": name}, "spec": spec}


def write_exceptions(file: Path, count: int, namespace: str, policies: list[str] = CORE) -> Path:
    items = [exception(number, namespace, policies) for number in range(count)]
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return file


def cpu_seconds(server: Server) -> float:
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{server.pid}/task").glob("*/schedstat")) / 1e9


def within(work: str, peer: str, many: float, few: float, times: float) -> Row:
    return Row(
        work,
        peer,
        f"{1000 * many:.2f} ms",
        f"{1000 * few:.2f} ms",
        few / many,
        f"{1 / times:.2f}x",
        many <= times * few,
    )


def reviews(folder: Path) -> list[Row]:
    small = [pod(seed, bad=True) for seed in range(100)]
    large = pod(0, bad=True)
    large["spec"]["containers"] = [{"name": f"side-{n}", "image": f"registry.example/side-{n}:1"} for n in range(35)]
    few, many = (write_exceptions(folder / f"{count}.json", count, "shop") for count in (FEW, MANY))
    rows = []
    with (
        Server(folder / "few", "-p", "builtin:core", "-p", few) as with_few,
        Server(folder / "many", "-p", "builtin:core", "-p", many) as with_many,
    ):
        for what, pods in (("a denied review", small), ("a denied review of 35 containers", [large] * 20)):
            bodies = [review_of(each, "shop") for each in pods]
            spent: dict[Server, list[float]] = {with_many: [], with_few: []}
            for server in [*spent] * 5:
                start = cpu_seconds(server)
                assert not any(server.review(body)["allowed"] for body in bodies)
                spent[server].append((cpu_seconds(server) - start) / len(bodies))
            work = f"CPU for {what}, {MANY:,} exceptions in its namespace"
            rows.append(within(work, f"Admit with {FEW}", *map(statistics.median, spent.values()), 1.5))
    return rows


def is_ready(cluster: ControlPlane, resource: dict) -> bool:
    return cluster.get(cluster.path(resource)).get("status", {}).get("conditions", [{}])[0].get("status") == "True"


def is_idle(replica: Server) -> bool:
    start = cpu_seconds(replica)
    time.sleep(0.5)
    return cpu_seconds(replica) - start < 0.005


def review_policies(release: Release, wanted: bool) -> None:
    """Have the API server send policy resources to Admit, or not, and wait until it does so."""
    cluster, selector = release.cluster, {} if wanted else {"matchLabels": {"no": "such"}}
    patch = [{"op": "replace", "path": "/webhooks/1/objectSelector", "value": selector}]
    assert cluster.request("PATCH", f"{WEBHOOKS}/{release.name}", patch, content_type="application/json-patch+json").ok
    broken = exception(MANY + 1, "shop")
    broken["spec"]["reason"] = " "
    eventually(lambda: cluster.try_create(broken, dry_run=True).status == (403 if wanted else 201))


def cpu_to_apply(cluster: ControlPlane, replica: Server, numbers: range) -> float:
    """The replica's mean CPU time for one exception, from its review to its status."""
    start = cpu_seconds(replica)
    for number in numbers:
        created = cluster.create(exception(number, "shop"))
        eventually(lambda created=created: is_ready(cluster, created), interval=0.02)
    return (cpu_seconds(replica) - start) / len(numbers)


def resources(folder: Path) -> list[Row]:
    spec = {
        "match": {"kinds": ["Service"]},
        "rules": [{"name": "named", "assert": "object.metadata.name", "message": "no name"}],
    }
    policy = {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "late"}, "spec": spec}
    with ControlPlane(folder / "cluster", audit=False) as cluster, Release(cluster, folder) as release:
        (replica,) = release.install(replicas=1).replicas
        cpu_to_apply(cluster, replica, range(FEW))
        few = cpu_to_apply(cluster, replica, range(FEW, 20))

        # The rest arrive while Admit is away, so that all their statuses are due at once.
        release.kill(replica)
        review_policies(release, False)
        with ThreadPoolExecutor(4) as pool:
            *_, last = pool.map(cluster.create, (exception(number, "shop") for number in range(20, MANY)))
        replica = release.start()
        review_policies(release, True)
        start = time.perf_counter()
        cluster.create(policy)
        eventually(lambda: is_ready(cluster, policy), interval=0.02)
        ready = time.perf_counter() - start

        eventually(lambda: is_idle(replica), timeout=300)
        assert is_ready(cluster, last)
        many = cpu_to_apply(cluster, replica, range(MANY, MANY + 20))
    behind = f"A new Policy's Ready condition, behind {MANY:,} unwritten statuses"
    return [
        within(f"CPU to apply one more exception to {MANY:,}", "Admit with under 20", many, few, 3),
        Row(behind, "", f"{ready:.2f} s", "", None, "2 s", ready <= 2),
    ]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*reviews(Path(folder)), *resources(Path(folder))]


if __name__ == "__main__":
    print(*run(), sep="\n")
