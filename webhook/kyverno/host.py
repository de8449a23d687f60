"""The program that runs a Kyverno policy. Kyverno's webhook and its command line give a rule different inputs."""

from collections.abc import Collection, Mapping
from typing import ClassVar, Final

from webhook.base.data import JSON, Object, Path, dig
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.versions import with_versions
from webhook.kube.selectors import NAME_LABEL


class Host:
    """Supplies a rule's inputs as the webhook does. `admit test` injects a subclass that holds a test's values."""

    #: Only a webhook looks up users and data, refuses some policies at load, and runs enforcing rules apart.
    is_webhook: ClassVar[bool] = True
    #: Where nothing would run a mutate rule, it is refused.
    runs_mutators: ClassVar[bool] = True
    #: Where it does not, values stand in for an `imageRegistry` entry.
    reads_image_data: bool = True

    def settle_versions(self, scope: Scope, reads: Collection[Path]) -> Scope:
        """Choose the API versions in which a rule with these reads gets its objects."""
        return with_versions(scope, reads)

    def variables(self, request: Request, rule: str) -> Object:
        return {"request": request.admission()}

    def element_variables(self, request: Request, rule: str, variables: Object) -> Object:
        """The variables for one `foreach` element, given those that the loop has bound."""
        return variables

    def resource(self, request: Request, rule: str) -> Object | None:
        """The object that a rule's patterns match."""
        return request.object

    def tags(self, resource: JSON, key: str) -> Mapping[str, str]:
        """The `labels` or the `annotations` of a resource, as `match` sees them."""
        tags = dig(resource, ("metadata", key))
        return tags if type(tags) is dict else {}

    def namespace_labels(self, request: Request, keys: set[str]) -> Mapping[str, str]:
        """The labels of the request's namespace. Those that are not among `keys` may be left out."""
        if keys <= {NAME_LABEL}:
            return {NAME_LABEL: request.namespace}
        return self.tags(request.lookups.namespace(request.namespace), "labels")


class _WithoutMutation(Host):
    runs_mutators = False


WEBHOOK: Final = Host()
WEBHOOK_WITHOUT_MUTATION: Final = _WithoutMutation()
