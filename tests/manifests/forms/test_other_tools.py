"""Other tools' documents are no objects, and a misspelt object is not taken for one of them."""

import pytest

from webhook.documents import Document
from webhook.manifests.manifest import Manifest, NotAnObjectError, OtherToolError
from webhook.manifests.objects import find_objects

NAMED = {"metadata": {"name": "a"}}
WORKLOAD = NAMED | {"spec": {"template": {"spec": {"containers": [{"image": "a"}]}}}}


@pytest.mark.parametrize(
    ("api_version", "kind", "rest", "expected"),
    [
        ("v1alpha1", "HostnameConfig", {"hostname": "a"}, NotAnObjectError),
        ("v1", "Config", {"clusters": []}, NotAnObjectError),
        ("new-tool.example.com/v1", "Settings", {"colour": True}, NotAnObjectError),
        ("kind.x-k8s.io/v1alpha4", "Cluster", {"nodes": []}, OtherToolError),
        ("skaffold/v4beta6", "Config", NAMED, OtherToolError),
        ("eksctl.io/v1alpha5", "ClusterConfig", {"metadata": {"region": "a"}}, OtherToolError),
        ("backstage.io/v1alpha1", "Component", NAMED | {"spec": {}}, OtherToolError),
        ("builtin", "PatchTransformer", NAMED, OtherToolError),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", NAMED, Manifest),
        ("kustomize.config.k8s.io/v1beta1", "Deployment", WORKLOAD, Manifest),
        ("v1alpha1", "Deploymnt", {}, Manifest),
        ("v1alpha1", "Certificate", NAMED, Manifest),
        ("argoproj/v1alpha1", "Rollout", WORKLOAD, Manifest),
        ("example.com/v1", "Widget", {"metdata": {}}, Manifest),
        ("admission.k8s.io/v1", "AdmissionReview", {"request": {}}, Manifest),
    ],
)
def test_what_a_document_is(api_version, kind, rest, expected):
    [found] = find_objects(Document({"apiVersion": api_version, "kind": kind, **rest}, "a.yaml"))
    assert type(found) is expected


@pytest.mark.parametrize(
    ("file", "rest", "expected"),
    [
        ("tests/01-assert.yaml", NAMED | {"status": {"readyReplicas": 1}}, OtherToolError),
        ("tests/01-errors.yaml", NAMED, OtherToolError),
        ("tests/01-assert.yaml", WORKLOAD, Manifest),
        ("assert/web.yaml", NAMED, Manifest),
    ],
)
def test_an_assertion_is_passed_over_only_if_no_cluster_would_take_it(file, rest, expected):
    [found] = find_objects(Document({"apiVersion": "apps/v1", "kind": "Deployment", **rest}, file))
    assert type(found) is expected
