"""Holds a mutated resource against the `patchedResources` of a test."""

from collections.abc import Sequence

from webhook.base.data import JSON, Object
from webhook.testing.differences import differences
from webhook.testing.kyverno.values import identity_of


def _tidied(value: JSON) -> JSON:
    """A value without the nulls, empty maps and empty lists that Kyverno ignores on both sides."""
    if type(value) is dict:
        return {key: kept for key, child in value.items() if (kept := _tidied(child)) is not None} or None
    if type(value) is list:
        return [kept for item in value if (kept := _tidied(item)) is not None] or None
    return value


def _full_name(resource: Object) -> str:
    return "{} {} {}/{}".format(resource.get("apiVersion"), *identity_of(resource))


class PatchedResources:
    """The documents in the file that one expectation names."""

    def __init__(self, file: str, documents: Sequence[Object]) -> None:
        self._file = file
        self._expected = {_full_name(each): each for each in documents}

    def meant(self, resources: Sequence[Object]) -> list[Object]:
        """Of resources that share a name, an expectation is about those that have a document, if any has."""
        names = {identity_of(each)[2] for each in resources if _full_name(each) in self._expected}
        return [each for each in resources if _full_name(each) in self._expected or identity_of(each)[2] not in names]

    def failure(self, actual: Object, required: bool) -> str:
        """How a resource differs from its document, or that it has none and that is `required`. Else empty."""
        expected = _tidied(self._expected.get(_full_name(actual)))
        if expected is None:
            return f"{self._file} has no {_full_name(actual)}" if required else ""
        lines = differences(expected, _tidied(actual))
        return "\n".join([f"the patched resource differs from {self._file}", *lines]) if lines else ""
