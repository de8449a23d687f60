"""A dry run of both phases of admission: the object is mutated, gets its defaults again, and is then decided."""

from msgspec import structs

from webhook.base.data import Object, overlaps
from webhook.base.memo import memoize
from webhook.engine.decide import Decision
from webhook.engine.lookups import UnknownError
from webhook.engine.mutation.result import Mutation
from webhook.engine.mutation.run import mutate
from webhook.engine.mutator import Mutator
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.kube.schema.decode import SchemaProblem, is_usable
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.filling import Supplied
from webhook.manifests.simulate.versions import DryRequest, decide_in_versions, with_denials_doubted


def decide_mutated(policies: PolicySet, request: DryRequest) -> tuple[DryRequest, Mutation, dict[Rule, Request]]:
    """The request that validation gets after mutation, and then what `decide_in_versions` gives for it."""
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
