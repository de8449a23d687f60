"""The program that runs a Kyverno policy. Kyverno's webhook and its command line give a rule different inputs."""

from collections.abc import Collection, Mapping
from typing import ClassVar, Final

from webhook.base.data import JSON, Object, Path, dig
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.versions import with_versions
from webhook.kube.selectors import NAME_LABEL


def tags_in(resource: JSON, key: str) -> Mapping[str, str]:
    """The `labels` or the `annotations` of a resource."""
    tags = dig(resource, ("metadata", key))
    return tags if type(tags) is dict else {}


class Host:
    """Supplies a rule's inputs as the webhook does. `admit test` injects a subclass that holds a test's values."""

    #: The webhook refuses some policies at load that the command line runs, and it runs enforcing rules apart.
    is_webhook: ClassVar[bool] = True
    #: The variables for the user, ConfigMaps and API calls are looked up, and not given in advance.
    looks_up: ClassVar[bool] = True

    def settle_versions(self, scope: Scope, reads: Collection[Path]) -> Scope:
        """Choose the API versions in which a rule with these reads gets its objects."""
        return with_versions(scope, reads)

    def variables(self, request: Request, rule: str) -> Object:
        """The variables that a rule starts with."""
        return {"request": request.admission()}

    def element_variables(self, request: Request, rule: str, variables: Object) -> Object:
        """The variables for one `foreach` element, given those that the loop has bound."""
        return variables

    def resource(self, request: Request, rule: str) -> Object | None:
        """The object that a rule's patterns match."""
        return request.object

    def tags(self, resource: JSON, key: str) -> Mapping[str, str]:
        """The `labels` or the `annotations` of a resource, as `match` sees them."""
        return tags_in(resource, key)

    def namespace_labels(self, request: Request, keys: set[str]) -> Mapping[str, str]:
        """The labels of the request's namespace. Those that are not among `keys` may be left out."""
        if keys <= {NAME_LABEL}:
            return {NAME_LABEL: request.namespace}
        return tags_in(request.lookups.namespace(request.namespace), "labels")


WEBHOOK: Final = Host()
