"""Small objects for tests that go through a server."""

PINNED = "registry.example/app@sha256:" + "a" * 64


def container(name="app", image=PINNED):
    limits = {"cpu": "1", "memory": "1Gi"}
    return {"name": name, "image": image, "resources": {"limits": limits}, "securityContext": {"runAsNonRoot": True}}


def pod(name="app", image=PINNED, **metadata):
    """Passes builtin:core unless `image` is unpinned."""
    spec = {"containers": [container(image=image)]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


def config_map(name="settings", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def policy(name, kinds, assertion="`false`", match=None, **spec):
    rule = {"name": "rule", "assert": assertion, "message": f"{name} says no"}
    spec = {"match": {"kinds": kinds, **(match or {})}, "rules": [rule], **spec}
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": name}, "spec": spec}


def definition(group, kind, plural, version="v1", scope="Namespaced"):
    """A CRD that takes any content."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions},
    }


def review_of(obj, namespace="default"):
    """The AdmissionReview for creating an object of the core group."""
    kind = obj["kind"]
    request = {
        "uid": "1",
        "operation": "CREATE",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": kind.lower() + "s"},
        "name": obj["metadata"]["name"],
        "namespace": namespace,
        "userInfo": {"username": "tester"},
        "object": obj,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
