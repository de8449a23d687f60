"""The chart grants what a bundled policy looks up, and only while it is turned on."""

import pytest

from tests.chart.test_render import render


@pytest.mark.parametrize("binary", ["helm", "helm3"])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["best-practices=Deny"], []),
        (["platform/unique-ingress-hosts=Audit"], ["ingresses"]),
        (
            ["platform=Warn", "platform/unique-ingress-hosts=Disabled"],
            ["deployments", "poddisruptionbudgets", "services", "statefulsets"],
        ),
    ],
)
@pytest.mark.slow
def test_reads_follow_the_policies(binary, settings, expected):
    objects = render(binary=binary, args=[f"--set=policies.builtin.{each}" for each in settings])
    rules = [rule for rule in objects["ClusterRole", "admit"]["rules"] if rule["verbs"] == ["list", "watch"]]
    others = [rule for rule in rules if rule["apiGroups"] != ["admit.dev"]]
    always = ["customresourcedefinitions", "limitranges", "priorityclasses", "runtimeclasses", "serviceaccounts"]
    assert sorted(resource for rule in others for resource in rule["resources"]) == sorted([*always, *expected])
