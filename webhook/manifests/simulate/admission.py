"""A dry run of both phases of admission: the object is mutated, gets its defaults again, and is then decided."""

from webhook.base.data import Object
from webhook.engine.mutated import Mutation
from webhook.engine.mutation import joined, mutate
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.kube.schema.decode import SchemaProblem, is_usable
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.filling import Supplied
from webhook.manifests.simulate.versions import DryRequest, decide_in_versions


def decide_mutated(policies: PolicySet, request: DryRequest) -> tuple[DryRequest, Mutation, dict[Rule, Request]]:
    """As `decide_in_versions`, after the request that validation gets."""
    mutation = mutate(policies, request)
    if mutation.changes:
        given = defaulted(mutation, request, request.lookups), request.given[1]
        request = DryRequest(
            request.target, given, request.namespace, request.name, request.lookups, request.fields, request.partial
        )
    decision, converted = decide_in_versions(policies, request)
    return request, joined(mutation, decision), converted


def defaulted(mutation: Mutation, request: Request, supplied: Supplied) -> Object | None:
    """The changed object with the defaults of what was added to it, such as a container's `imagePullPolicy`."""
    value = mutation.object
    if not value or request.target.subresource not in WHOLE_OBJECT or not {"apiVersion", "kind"} <= value.keys():
        return value
    problems: list[SchemaProblem] = []
    result = with_defaults(value, supplied, request.namespace, problems, request.old_object or value)
    return result if is_usable(problems) else value
