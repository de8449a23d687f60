"""What sort of document this is. A slip in `apiVersion` or `kind` must not make a policy or a test vanish."""

import os
from typing import Final, Literal

from webhook.base.data import JSON, dig
from webhook.documents import Document

KYVERNO_TEST_FILES: Final = ("kyverno-test.yaml", "kyverno-test.yml")


def format_of(document: Document) -> Literal["admit", "kyverno"] | None:
    """The format of a policy or an exception. None for tests, manifests and all else that stands beside them."""
    group, kind = type_of(document)
    if group.endswith("kyverno.io"):
        return None if group == "cli.kyverno.io" else "kyverno"
    if group == "admit.dev":
        return None if kind in ("Test", "Settings") else "admit"
    if kind in ("Policy", "PolicyException", "ClusterPolicy") or _any_item_has(document, "rules", "assert"):
        return "admit"
    return None


def is_exception(document: Document) -> bool:
    """Whether it is a PolicyException, in either format."""
    return type_of(document)[1] == "PolicyException" and format_of(document) is not None


def is_policy_type(group: str, kind: JSON) -> bool:
    """Whether an API group and a kind are exactly those of a policy, in either format."""
    return group in ("admit.dev", "kyverno.io") and kind in ("Policy", "ClusterPolicy")


def is_test(document: Document) -> bool:
    """Whether it is a test in Admit's own format."""
    group, kind = type_of(document)
    if group == "admit.dev" and (kind == "Test" or dig(document.value, ("spec", "cases")) is not None):
        return True
    return _any_item_has(document, "cases", "expect")


def is_kyverno_test(document: Document) -> bool:
    """`kyverno test` runs a file with one of its usual names whatever kind it claims to be."""
    group, kind = type_of(document)
    if os.path.basename(document.file) in KYVERNO_TEST_FILES and (
        not kind or dig(document.value, ("results",)) is not None
    ):
        return True
    return (group, kind) == ("cli.kyverno.io", "Test")


def type_of(document: Document) -> tuple[str, JSON]:
    """The first part of `apiVersion`, which is the API group of a custom resource, and the `kind`."""
    return str(dig(document.value, ("apiVersion",))).partition("/")[0], dig(document.value, ("kind",))


def identity_of(document: Document) -> str:
    """The API group, kind, namespace and name, which two forms of one policy have in common."""
    namespace, name = (dig(document.value, ("metadata", key)) for key in ("namespace", "name"))
    return repr((*type_of(document), namespace or "", name))


def _any_item_has(document: Document, field: str, key: str) -> bool:
    items = dig(document.value, ("spec", field))
    return type(items) is list and any(type(item) is dict and key in item for item in items)
