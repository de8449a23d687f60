"""Finds the resources that each expectation of a Kyverno test is about."""

from webhook.base.data import Object
from webhook.kube.kinds import split_api_version
from webhook.testing.kyverno import formats
from webhook.testing.kyverno.values import identity_of


class Selection:
    """A test's resources, by each name that an expectation may call them."""

    def __init__(self, resources: list[Object]) -> None:
        self._all = resources
        #: By NAME, by NAMESPACE/NAME, and by the fields of an entry of `resourceSpecs`.
        self._named: dict[str | tuple[str, ...], list[Object]] = {}
        for resource in resources:
            _, namespace, name = identity_of(resource)
            group, version = split_api_version(str(resource.get("apiVersion", "")))
            for key in (name, f"{namespace}/{name}", (namespace, name, group, version)):
                self._named.setdefault(key, []).append(resource)

    def of(self, expectation: formats.Expectation) -> list[Object]:
        """As in Kyverno, `kind` plays no part, and names that match no resource select all."""
        if expectation.resources is None:
            return self._all  # Whatever `resourceSpecs` says.
        specs = [(each.namespace, each.name, each.group, each.version) for each in expectation.resource_specs]
        keys: list[str | tuple[str, ...]] = [*expectation.resources, *specs]
        return [resource for key in keys for resource in self._named.get(key, ())] or self._all
