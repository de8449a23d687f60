"""Policies that change objects, and bare objects for them to change."""

import json

RESTRICTED = {
    "apiVersion": "admit.dev/v1",
    "kind": "Policy",
    "metadata": {"name": "restricted"},
    "spec": {"extends": "builtin:pod-security/restricted", "mutate": True},
}


def mutating(name, kinds, *bodies, **spec):
    """A Kyverno policy with a mutate rule for each body. One that is a list is a JSON Patch."""
    rules = [
        {
            "name": f"rule-{number}",
            "match": {"any": [{"resources": {"kinds": kinds}}]},
            "mutate": {"patchesJson6902": json.dumps(body)} if type(body) is list else {"patchStrategicMerge": body},
        }
        for number, body in enumerate(bodies)
    ]
    metadata = {"name": name}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": metadata,
        "spec": {"rules": rules, **spec},
    }


def labelled(**labels):
    return {"metadata": {"labels": labels}}


def bare(kind, name="app", image="app:1"):
    """A Pod, a Job, a ReplicaSet or a Deployment with no security context."""
    spec = {"containers": [{"name": "app", "image": image}]}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    if kind == "Job":
        spec = {"template": {"spec": spec | {"restartPolicy": "Never"}}}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": labelled(app=name) | {"spec": spec}}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def write(folder, *documents, name="policies.yaml"):
    (folder / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in documents))
    return str(folder / name)
