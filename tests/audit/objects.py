"""Stored objects as controllers make them, and running `admit audit` on them."""

import copy
import json
import uuid

from tests.support import ROOT, run_admit
from tests.support.objects import container

UNPINNED = "registry.example/app:1"
KYVERNO = str(ROOT / "benchmarks" / "peers" / "headline-kyverno.yaml")


def template(name, *containers, **spec):
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [*containers] or [container()], **spec}}


def controller(kind, name, *containers, **pod_spec):
    """A manifest that the API server accepts."""
    pod = template(name, *containers, **pod_spec)
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    version = "apps/v1"
    if kind in ("Job", "CronJob"):
        pod["spec"]["restartPolicy"] = "Never"
        version, spec = "batch/v1", {"template": pod}
        if kind == "CronJob":
            spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    elif kind == "ReplicationController":
        version, spec["selector"] = "v1", {"app": name}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def stored(obj, owner=None, namespace="shop", **fields):
    obj = copy.deepcopy(obj) | fields
    metadata = obj["metadata"]
    metadata["namespace"] = owner["metadata"]["namespace"] if owner else namespace
    metadata["uid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{obj['kind']}/{metadata['namespace']}/{metadata['name']}"))
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        metadata["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return obj


def pod_of(owner, suffix, *containers, phase="Running", **spec):
    pod = copy.deepcopy(owner["spec"]["template"])
    pod["spec"] |= spec | ({"containers": [*containers]} if containers else {})
    pod["metadata"]["name"] = f"{owner['metadata']['name']}-{suffix}"
    return stored({"apiVersion": "v1", "kind": "Pod", **pod}, owner, status={"phase": phase})


def replica_set(deployment, suffix, *containers, replicas=2):
    made = copy.deepcopy(deployment) | {"kind": "ReplicaSet"}
    made["metadata"]["name"] += f"-{suffix}"
    made["spec"]["replicas"] = replicas
    if containers:
        made["spec"]["template"]["spec"]["containers"] = [*containers]
    return stored(made, deployment)


def running(name, *containers, namespace="shop"):
    """A Deployment, its ReplicaSet and two pods."""
    deployment = stored(controller("Deployment", name, *containers), namespace=namespace)
    replicas = replica_set(deployment, "7d9c")
    return [deployment, replicas, pod_of(replicas, "aaaaa"), pod_of(replicas, "bbbbb")]


def listing(objects):
    return {"apiVersion": "v1", "items": [*objects], "kind": "List", "metadata": {"resourceVersion": ""}}


def write(path, *documents):
    path.write_text("\n---\n".join(map(json.dumps, documents)))
    return path


def exception(name, policies, reason="a test", expires="", **match):
    spec = {"policies": policies, "match": match, "reason": reason} | ({"expires": expires} if expires else {})
    return {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": name}, "spec": spec}


def audit_dump(objects, *args):
    return run_admit("audit", "--from", "-", *args, input=json.dumps(listing(objects)))


def parsed(done):
    """The JSON report, with the exit status under `status`."""
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode}


def found(report):
    """Each result as its workload, its container and where it was seen."""
    return [
        (f"{each['resource']['kind']}/{each['resource']['name']}", each.get("container", ""), each.get("seenOn", ""))
        for each in report["results"]
    ]
