"""Versions that Kubernetes no longer serves are errors that say what to use."""

import pytest

from tools.kube_schema import newest_kinds
from webhook.kube.kinds import join_api_version
from webhook.kube.schema.decode import conform
from webhook.kube.schema.deprecations import deprecations


def problems_of(api_version, kind):
    problems = []
    conform({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}, problems)
    return [f"{each.message}: {each.help}" for each in problems]


@pytest.mark.parametrize(
    ("api_version", "kind", "expected"),
    [
        ("networking.k8s.io/v1beta1", "Ingress", "since Kubernetes 1.22: use networking.k8s.io/v1"),
        ("policy/v1beta1", "PodSecurityPolicy", "since Kubernetes 1.25: use Pod Security Admission"),
        ("rbac.authorization.k8s.io/v1alpha1", "Role", "v1alpha1: use rbac.authorization.k8s.io/v1"),
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", None),
        ("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", None),
        ("certificates.k8s.io/v1", "ClusterTrustBundle", None),
        ("scheduling.k8s.io/v1beta1", "PodGroup", None),
        ("gateway.networking.k8s.io/v1beta1", "Gateway", None),
        ("resource.k8s.io/v1beta1", "DeviceClass", None),
        ("v1", "Endpoints", None),
    ],
)
def test_versions(api_version, kind, expected):
    found = problems_of(api_version, kind)
    assert [each.endswith(expected) for each in found] == [True] if expected else not found


@pytest.mark.slow
def test_the_table_agrees_with_what_the_newest_kubernetes_serves():
    served = {(join_api_version(group, version), kind) for group, version, kind in newest_kinds()}
    for (api_version, kind), each in deprecations().items():
        assert not (each.is_gone and (api_version, kind) in served)
        assert " " in each.use or (each.use, kind) in served
