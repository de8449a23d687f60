"""Short ways to write `verifyImages` policies."""

from tests.kyverno.build import policy, workload


def image_rule(*checks, kinds=("Pod",), name="r", **fields):
    return {"name": name, "match": {"any": [{"resources": {"kinds": [*kinds]}}]}, "verifyImages": [*checks], **fields}


def enforcing(*checks, name="p", namespace=None, spec=None, **fields):
    spec = {"validationFailureAction": "Enforce", **(spec or {})}
    return policy(image_rule(*checks, **fields), name=name, namespace=namespace, **spec)


def key(pem, **fields):
    return {"keys": {"publicKeys": pem, "rekor": {"ignoreTlog": True}, "ctlog": {"ignoreSCT": True}}, **fields}


def among(*entries, **fields):
    return [{"entries": [*entries], **fields}]


def running(*images, kind="Pod", **metadata):
    containers = [{"name": f"c{number}", "image": image} for number, image in enumerate(images)]
    return workload(kind, {"containers": containers}, **metadata)
