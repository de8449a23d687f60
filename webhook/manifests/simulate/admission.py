"""A dry run of both phases of admission: the object is mutated, gets its defaults again, and is then decided."""

from contextlib import suppress

from msgspec import structs

from webhook.base.changes import difference
from webhook.base.data import Object, overlaps
from webhook.base.memo import memoize
from webhook.engine.decide import Decision
from webhook.engine.lookups import UnknownError
from webhook.engine.mutation.result import Mutation
from webhook.engine.mutation.run import mutate
from webhook.engine.mutator import Mutator
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.kube.schema.decode import SchemaProblem, is_usable
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.filling import Supplied
from webhook.manifests.simulate.versions import (
    DryRequest,
    converted_plans,
    decide_in_versions,
    take_over,
    with_denials_doubted,
)


def decide_mutated(policies: PolicySet, request: DryRequest) -> tuple[DryRequest, Mutation, dict[Rule, Request]]:
    """The request that validation gets after mutation, and then what `decide_in_versions` gives for it."""
    mutation = mutate(policies, request)
    if mutation.changes:
        request = request.with_object(defaulted(mutation, request, request.lookups))
    for plan in converted_plans(policies.mutating, request.target):
        with suppress(UnknownError):  # The plan's mutators stay `unknown`.
            request = _mutate_converted(policies, request, plan, mutation)
    decision, converted = decide_in_versions(policies, request)
    return request, joined(mutation, decision), converted


def _mutate_converted(policies: PolicySet, request: DryRequest, plan: Plan, mutation: Mutation) -> DryRequest:
    """Add to a mutation what a plan does to the converted object. Returns the request with that converted back."""
    converted = request.as_target(plan.target)
    more = mutate(policies, converted, plan)
    if more.changes:
        changed = converted.with_object(defaulted(more, converted, request.lookups))
        request = request.with_object(changed.as_target(request.target).object)
        mutation.object, mutation.changes = request.object, difference(mutation.sent, request.object)
        mutation.made += more.made
    take_over(mutation, more)
    return request


def defaulted(mutation: Mutation, request: Request, supplied: Supplied) -> Object | None:
    """The changed object with the defaults of what was added to it, such as a container's `imagePullPolicy`."""
    value = mutation.object
    if not value or request.target.subresource not in WHOLE_OBJECT or not {"apiVersion", "kind"} <= value.keys():
        return value
    problems: list[SchemaProblem] = []
    result = with_defaults(value, supplied, request.namespace, problems, request.old_object or value)
    return result if is_usable(problems) else value


def joined(mutation: Mutation, decision: Decision) -> Mutation:
    """A mutation and the decision on its object as one result, as a user of the cluster meets them."""
    mutators = tuple(rule for rule in mutation.plan.rules if isinstance(rule, Mutator))
    own = {rule: mutation.by_rule[rule] for rule in mutators if rule in mutation.by_rule}
    plan = decision.plan
    by_rule = {rule: findings for rule, findings in decision.by_rule.items() if rule not in mutators}
    for finding in (each for findings in own.values() for each in findings if each.result == "unknown"):
        doubt = UnknownError(f"what {finding.rule.full_name} would change", finding.fix)
        written = plan.reads_of(finding.rule)
        for rule, findings in by_rule.items():
            if any(overlaps(read, path) for read in plan.reads_of(rule) for path in written):
                by_rule[rule] = with_denials_doubted(findings, doubt)
    return structs.replace(mutation, plan=_with_mutators((plan, mutators)), by_rule=own | by_rule)


@memoize
def _with_mutators(key: tuple[Plan, tuple[Rule, ...]]) -> Plan:
    """The same plan each time, since an audit keeps what it works out for each."""
    plan, mutators = key
    return structs.replace(plan, rules=(*dict.fromkeys([*mutators, *plan.rules]),))
