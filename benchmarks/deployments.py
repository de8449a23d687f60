"""Varied Deployments, as objects and as files, and conftest's policy for them."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import PEERS, QUICK
from webhook.base.data import Object
from webhook.documents import dump_yaml

COUNT = 200 if QUICK else 10_000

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
