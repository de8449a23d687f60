"""`metadata.namespace` on a cluster-scoped document."""

import json

import pytest

from webhook.lint.files import lint_files

SPECS = {
    "Policy": {"extends": "builtin:core"},
    "PolicyException": {"policies": ["require-image-digest"], "reason": "Old."},
}


@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.parametrize(
    ("metadata", "match", "expected"),
    [
        ({"namespace": "shop"}, {"names": ["web"]}, ["ignored-namespace"]),
        ({"namespace": "shop"}, {"namespaces": ["shop*"]}, ["ignored-namespace"]),
        ({"namespace": "shop"}, {"namespaces": ["shop"]}, []),
        ({}, {"names": ["web"]}, []),
    ],
)
def test_a_namespace_that_narrows_nothing(tmp_path, kind, metadata, match, expected):
    head = {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": "a", **metadata}}
    (file := tmp_path / "a.json").write_text(json.dumps({**head, "spec": {**SPECS[kind], "match": match}}))
    report = lint_files([str(file)])
    assert ([note.check for note in report.notes], report.unusable) == (expected, [])
