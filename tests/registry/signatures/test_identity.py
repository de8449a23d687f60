"""Patterns on what a certificate says."""

import pytest

from webhook.kube.signers import TextPattern
from webhook.registry.signatures.identity import matches


@pytest.mark.parametrize(
    ("glob", "ref", "expected"),
    [
        ("*@refs/heads/main", "refs/heads/main", True),
        ("*@refs/heads/main", "refs/heads/x@refs/heads/main", False),
        ("*@refs/tags/*", "refs/heads/x@refs/tags/v1", False),
        ("*", "refs/heads/x@refs/heads/main", True),
    ],
)
def test_a_branch_cannot_pass_for_another_by_its_name(glob, ref, expected):
    subject = f"https://git.test/acme/web/release.yml@{ref}"
    assert matches(TextPattern(f"https://git.test/acme/{glob}", "glob"), subject) is expected
