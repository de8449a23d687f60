"""Varied pods, and the reviews that a real API server sends for them."""

import json
import random
from pathlib import Path

from benchmarks.noop import NoopServer
from tests.support import ControlPlane


def _container(rng, name, init=False):
    container = {
        "name": name,
        # No two are alike, so nothing is gained by remembering what a pattern matched.
        "image": f"registry.example/team-{rng.randrange(40)}/{name}@sha256:{rng.randbytes(32).hex()}",
        "env": [{"name": f"SETTING_{i}", "value": rng.randbytes(6).hex()} for i in range(rng.randrange(5))],
        "resources": {"limits": {"cpu": f"{rng.randrange(1, 40) * 50}m", "memory": f"{rng.randrange(1, 32) * 64}Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    if not init and rng.random() < 0.6:
        port = rng.randrange(3000, 9000)
        container["ports"] = [{"containerPort": port}]
        container["readinessProbe"] = {"httpGet": {"path": "/ready", "port": port}}
    return container


def _break(rng, spec):
    """Make the pod fail both builtin:core and the restricted standard, as careless manifests do."""
    container = rng.choice(spec["containers"])
    fault = rng.randrange(4)
    if fault == 0:  # As `kubectl run` writes it.
        del container["resources"], container["securityContext"], spec["securityContext"]
        container["image"] = "nginx:1.29"
    elif fault == 1:
        container["securityContext"]["runAsUser"] = 0
    elif fault == 2:
        container["securityContext"] = {"privileged": True}
        del container["resources"]["limits"]["cpu"]
    else:
        container["image"] = container["image"].partition("@")[0] + ":latest"
        spec["hostPID"] = True


def pod(seed, bad=False):
    rng = random.Random(seed)
    spec = {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [_container(rng, name) for name in ("app", "proxy", "agent")[: rng.choice((1, 1, 1, 2, 2, 3))]],
    }
    if rng.random() < 0.2:
        spec["initContainers"] = [_container(rng, "setup", init=True)]
    if rng.random() < 0.4:
        spec["volumes"] = [{"name": "config", "configMap": {"name": "settings"}}]
        spec["containers"][0]["volumeMounts"] = [{"name": "config", "mountPath": "/etc/app"}]
    if bad:
        _break(rng, spec)
    metadata = {"name": f"app-{seed}", "labels": {"app": f"app-{seed % 50}", "tier": rng.choice(("web", "batch"))}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _large(seed, bad):
    big = pod(seed, bad)
    rng = random.Random(seed)
    for container in big["spec"]["containers"]:
        container["env"] = [{"name": f"SETTING_{i}", "value": rng.randbytes(20).hex()} for i in range(150)]
    big["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(big)}
    return big


def capture(folder: Path, count: int) -> dict[str, Path]:
    """A file of reviews, one to a line, for each workload: `mixed`, `denied` and `updates`."""
    record = folder / "captured.jsonl"
    files = {}
    with ControlPlane(folder / "capture", audit=False) as cluster, NoopServer(folder / "noop", record) as webhook:
        namespace = cluster.namespace("shop")
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]}
        large = [cluster.create(_large(seed, seed % 8 == 7), namespace) for seed in range(count // 10)]
        cluster.register(webhook, rules=[rule])
        for name in ("mixed", "denied", "updates"):
            record.write_bytes(b"")
            if name == "updates":
                for index, each in enumerate(large):
                    # The faulty pods change an image for an unpinned one, so that they are denied.
                    image = [{"op": "replace", "path": "/spec/containers/0/image", "value": "busybox:1"}]
                    patch = [{"op": "add", "path": "/metadata/labels/release", "value": "2"}, *image * (index % 8 == 7)]
                    path = cluster.path(each, namespace)
                    assert cluster.request("PATCH", path, patch, content_type="application/json-patch+json").ok
            else:
                for seed in range(count, 2 * count):
                    assert cluster.try_create(pod(seed, name == "denied" or seed % 8 == 7), namespace, dry_run=True).ok
            files[name] = folder / f"{name}.jsonl"
            files[name].write_bytes(record.read_bytes())
    return files
