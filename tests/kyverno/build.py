"""Short ways to write Kyverno policies and the objects that they judge."""


def rule(validate, kinds=("Thing",), name="r", **fields):
    return {"name": name, "match": {"any": [{"resources": {"kinds": list(kinds)}}]}, "validate": validate, **fields}


def policy(*rules, name="p", namespace=None, annotations=None, **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "Policy" if namespace else "ClusterPolicy",
        "metadata": {**metadata, **({"annotations": annotations} if annotations else {})},
        "spec": {"rules": list(rules), **spec},
    }


def condition(key, operator, value):
    return {"key": key, "operator": operator, "value": value}


def deny(*conditions, **fields):
    return {"deny": {"conditions": {"all": list(conditions)}}, **fields}


def exception(policy="p", rules=("*",), name="e", match=None, **spec):
    return {
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": name, "namespace": "kyverno"},
        "spec": {
            "exceptions": [{"policyName": policy, "ruleNames": list(rules)}],
            "match": match or {"any": [{"resources": {"namespaces": ["*"]}}]},
            **spec,
        },
    }


def thing(spec, name="a", kind="Thing", api_version="example.com/v1", **metadata):
    metadata = {"name": name, "namespace": "default", **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def workload(kind, spec, name="a", **metadata):
    """A Pod, or a controller whose template is that Pod."""
    if kind == "Pod":
        return thing(spec, name, kind, "v1", **metadata)
    inner = {"template": {"metadata": {k: v for k, v in metadata.items() if k != "namespace"}, "spec": spec}}
    api_version = {"CronJob": "batch/v1", "Job": "batch/v1", "ReplicationController": "v1"}.get(kind, "apps/v1")
    return thing({"jobTemplate": {"spec": inner}} if kind == "CronJob" else inner, name, kind, api_version, **metadata)


def mutate_rule(mutate, kinds=("Pod",), name="r", **fields):
    return {"name": name, "match": {"any": [{"resources": {"kinds": list(kinds)}}]}, "mutate": mutate, **fields}
