"""A replica's memory, and how soon it is ready, as the chart runs it with every bundled policy."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import QUICK, Row
from tests.support import ControlPlane, eventually
from tests.support.objects import pod, review_of
from tests.support.release import Release
from webhook.policy.bundled import PREFIX, bundled_names

NAMESPACES = 20 if QUICK else 500


def run() -> list[Row]:
    builtin = {name.removeprefix(PREFIX): "Deny" for name in bundled_names()}
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "cluster"), audit=False) as cluster,
        Release(cluster, Path(folder), {"policies": {"builtin": builtin}}) as release,
    ):
        for _ in range(NAMESPACES):
            cluster.namespace(labels={"team": "a"})
        release.install(replicas=1)
        seconds, megabytes = [], []
        for _ in range(1 if QUICK else 5):
            replica = release.start(wait=False)
            started = time.perf_counter()
            eventually(lambda replica=replica: replica.request("GET", "/readyz").ok, interval=0.02)
            seconds.append(time.perf_counter() - started)
            for image in ("app:latest", pod()["spec"]["containers"][0]["image"]) * 500:
                replica.review(review_of(pod(image=image)))
            megabytes.append(replica.memory(peak=True) / 1e6)
            policies = replica.metric("admit_policies")
            release.stop(release.admit_to_service(replica))
    work = f"{policies:.0f} bundled policies, watching {NAMESPACES} namespaces"
    ready, memory = statistics.median(seconds), max(megabytes)
    return [
        Row(f"Peak memory of a replica: {work}", "", f"{memory:.0f} MB", "", None, "90 MB", memory <= 90),
        Row(f"Start to ready: {work}", "", f"{ready:.2f} s", "", None, "1.5 s", ready <= 1.5),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
