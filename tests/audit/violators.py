"""Objects that break a rule in several places, and the rules."""

from tests.audit.objects import stored
from tests.support.objects import policy

HOST_PATHS = "builtin:pod-security/baseline/no-host-path-volumes"
NO_HOST_PATH = {"spec": {"=(volumes)": [{"X(hostPath)": "null"}]}}


def mounting(*paths):
    return {"volumes": [{"name": name, "hostPath": {"path": path}} for name, path in (p.split("=") for p in paths)]}


def role(*resources):
    rules = [{"apiGroups": [""], "resources": each.split(), "verbs": ["*"]} for each in resources]
    return stored(
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}}, rules=rules
    )


def kyverno(**validate):
    rule = {"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "validate": validate}
    validate["failureAction"] = "Enforce"
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "k"},
        "spec": {"rules": [rule]},
    }


def native(assertion, kinds=("Workload",), **rule):
    return policy("p", [*kinds], rules=[{"name": "r", "assert": assertion, **rule}])
