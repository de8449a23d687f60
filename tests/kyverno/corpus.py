"""Upstream's policies and resources, read in place, with names made distinct so that all can be crossed."""

from functools import cache

from tests.support import shared
from webhook.documents import find_files, read_file
from webhook.kyverno.variables.scalars import merged
from webhook.testing.kyverno.values import as_resources

#: Rows of the tests that pass only because `kyverno test` takes any result for `fail`, and no result for anything.
LENIENT_FAILURES = 8


def _distinct(values, name):
    seen = {repr(value): value for value in values}
    return [merged(value, {"metadata": {"name": name(n, value)}}) for n, value in enumerate(seen.values())]


@cache
def policies_and_resources():
    files = find_files([shared("conformance", "kyverno"), shared("conformance", "kyverno-untested")], hidden=True)
    values = [document.value for file in files for document in read_file(file) if type(document.value) is dict]
    groups = [str(value.get("apiVersion")).partition("/")[0] for value in values]
    policies = [v for v, group in zip(values, groups, strict=True) if group == "kyverno.io" and "rules" in v["spec"]]
    others = [v for v, group in zip(values, groups, strict=True) if not group.endswith("kyverno.io")]
    resources = [resource for value in others for resource in as_resources([value])]
    return (
        _distinct(policies, lambda n, value: f"p{n}-{value['metadata']['name']}"[:63].rstrip("-")),
        _distinct(resources, lambda n, value: f"{value['metadata'].get('name')}-{n}"),
    )
