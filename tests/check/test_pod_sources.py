"""What other objects of the input add to the pods of a template."""

import pytest

from tests.chart.test_pod_sources import deployment
from tests.support import run_admit
from tests.support.objects import pod, policy

LIMITS, CEILINGS = "require-resource-limits", "limit-ceilings"


def limit_range(namespace="shop", **default):
    spec = {"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "1Gi"} | default}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l", "namespace": namespace}, "spec": spec}


def unlimited_pod(namespace):
    made = pod(namespace=namespace)
    del made["spec"]["containers"][0]["resources"]
    return made


@pytest.mark.parametrize("workload", [deployment, unlimited_pod])
@pytest.mark.parametrize(
    ("namespace", "source", "verdicts"),
    [
        ("shop", limit_range(), {}),
        ("shop", limit_range("elsewhere"), {LIMITS: "fail"}),
        ("shop", limit_range(cpu="64"), {CEILINGS: "fail"}),
        ("shop", limit_range(cpu="${CPU}"), {LIMITS: "unknown", CEILINGS: "unknown"}),
        ("${NAMESPACE}", limit_range(), {LIMITS: "unknown", CEILINGS: "unknown"}),
    ],
)
def test_a_template_and_a_pod_get_the_same_limits(check, write, workload, namespace, source, verdicts):
    files = write("workload.json", workload(namespace)), write("limits.json", source)
    done = check("-p", "builtin:core", "-p", f"builtin:best-practices/{CEILINGS}", *files)
    assert done.verdicts == verdicts


@pytest.mark.parametrize(
    ("name", "verdicts"), [("quiet", {}), ("other", {"token": "fail"}), ("${A}", {"token": "unknown"})]
)
def test_a_template_gets_the_token_unless_its_account_turns_that_off(check, write, name, verdicts):
    workload = deployment("shop")
    workload["spec"]["template"]["spec"] |= {"serviceAccountName": name, "runtimeClassName": "${RUNTIME}"}
    metadata = {"name": "quiet", "namespace": "shop"}
    account = {
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": metadata,
        "automountServiceAccountToken": False,
    }
    rule = write("policy.json", policy("token", ["Workload"], "!(pod.spec.volumes[?projected])"))
    assert check("-p", rule, write("web.json", workload), write("account.json", account)).verdicts == verdicts


def test_an_unknown_default_of_only_the_old_pod_is_unknown(check, write):
    new = deployment("shop")
    new["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1"}}
    test = "oldContainers[0].resources.limits.cpu != containers[0].resources.limits.cpu"
    rule = write("policy.json", policy("changed", ["Deployment"], test))
    files = write("new.json", new), write("limits.json", limit_range(cpu="${CPU}"))
    assert check("-p", rule, "--old", write("old.json", deployment("shop")), *files).verdicts == {"changed": "unknown"}


def test_fix_lowers_a_default_that_is_too_high_in_the_template(check, write):
    files = write("web.json", deployment("shop")), write("limits.json", limit_range(cpu="64"))
    ceilings = "-p", f"builtin:best-practices/{CEILINGS}"
    assert run_admit("fix", *ceilings, *files).returncode == 0
    assert check(*ceilings, *files).verdicts == {}
