"""A dry run gives each rule the object in the API version that it reads, as the API server does for the webhook."""

from collections.abc import Sequence

from msgspec import structs

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import UnknownError
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule
from webhook.engine.target import Target
from webhook.kube.kinds import SINGLE_VERSION, groups_of
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.manifests.simulate.conversion import event_in_group
from webhook.manifests.simulate.filling import section
from webhook.manifests.simulate.lookups import OfflineLookups


class DryRequest(Request):
    """A request that keeps its objects as they were given, since converting them twice can lose something."""

    __slots__ = ("given", "old_unknown")
    lookups: OfflineLookups

    def __init__(
        self,
        target: Target,
        given: tuple[Object | None, Object | None],
        namespace: str,
        name: str,
        lookups: OfflineLookups,
        fields: Object,
        partial: bool = False,
    ) -> None:
        """`given` is the new and the old object, in any version. Little is known of one that cannot be converted."""
        self.given = given
        #: Why the old object could not be converted.
        self.old_unknown: UnknownError | None = None
        new, old = given
        try:
            new = _converted(new, target, lookups)
        except UnknownError as unknown:
            new, partial = _outline(new, target, unknown), True
        try:
            old = _converted(old, target, lookups)
        except UnknownError as unknown:
            old, partial = _outline(old, target, unknown), True
            if target.operation == "UPDATE":
                self.old_unknown = UnknownError(f"the old object as {target.api_version}", unknown.hint)
        super().__init__(target, new, old, namespace, name, lookups, fields, partial)

    def in_version(self, version: str) -> "DryRequest":
        """The same request in another API version. Raises `UnknownError` if its subject cannot be converted."""
        if version == self.target.version:
            return self
        target = structs.replace(self.target, version=version)
        _converted(self.given[0] or self.given[1], target, self.lookups)
        # `requestKind` and `requestResource` go on saying what was sent.
        converted = ("kind", "resource") if target.subresource in WHOLE_OBJECT else ("resource",)
        fields = {key: value for key, value in self.fields.items() if key not in converted}
        return DryRequest(target, self.given, self.namespace, self.name, self.lookups, fields, self.partial)

    def in_group(self, group: str) -> "DryRequest":
        """The same request for an Event, in the other group that serves Events."""
        target = structs.replace(self.target, group=group)
        new, old = (each and event_in_group(each, group) for each in self.given)
        fields = {key: value for key, value in self.fields.items() if key not in ("kind", "resource")}
        return DryRequest(target, (new, old), self.namespace, self.name, self.lookups, fields, self.partial)


def _converted(value: JSON, target: Target, lookups: OfflineLookups) -> JSON:
    if value is None or (target.group, target.kind) in SINGLE_VERSION or target.subresource not in WHOLE_OBJECT:
        return value
    # The object of a review that was written by hand may not say what it is.
    typed = type(dig(value, ("apiVersion",))) is str and value.get("kind") == target.kind
    return lookups.converted(value, target.version) if typed else value


def _outline(value: JSON, target: Target, unknown: UnknownError) -> Object:
    """The parts of an object that no conversion changes, with the rest unknown."""
    tags = {key: Unknown(("metadata", key), unknown.hint) for key in ("labels", "annotations")}
    identity = {"apiVersion": target.api_version, "kind": target.kind, "metadata": section(value, "metadata") | tags}
    return {**identity, OTHER_KEYS: Unknown((), unknown.hint)}


def decide_in_versions(policies: PolicySet, request: DryRequest) -> tuple[Decision, dict[Rule, Request]]:
    """Decide, giving each rule the version that it reads. Also returns, by rule, the requests that were converted."""
    target = request.target
    if target.kind == "Event" and len(groups_of(target.group, target.resource)) > 1:
        return _decide_in_groups(policies, request)
    if (target.group, target.kind) in SINGLE_VERSION:
        return decide(policies, request), {}
    # In the whole plan, the rules for other versions are `unknown`.
    decision = _decide(policies, request, policies.plan(target))
    by_rule, requests = decision.by_rule, dict[Rule, Request]()
    for version, plan in policies.plans(target).items():
        if version == target.version:
            continue
        try:
            converted = request.in_version(version)
        except UnknownError as unknown:
            for rule in plan.rules:
                for finding in by_rule.get(rule, ()):
                    finding.fix = unknown.hint
            continue
        requests |= dict.fromkeys(plan.rules, converted)
        by_rule = {rule: findings for rule, findings in by_rule.items() if rule not in plan.rules}
        by_rule |= _decide(policies, converted, plan).by_rule
    decision.by_rule = {rule: by_rule[rule] for rule in decision.plan.rules if rule in by_rule}
    return decision, requests


def _decide_in_groups(policies: PolicySet, request: DryRequest) -> tuple[Decision, dict[Rule, Request]]:
    """Decide an Event by the rules for its own group, and converted by those that are only for the other."""
    decision, target = decide(policies, request), request.target
    (other,) = (group for group in groups_of(target.group, target.resource) if group != target.group)
    converted = request.in_group(other)
    there = decide(policies, converted)
    rules = [rule for rule in there.plan.rules if rule not in decision.plan.rules]
    decision.plan = structs.replace(decision.plan, rules=(*decision.plan.rules, *rules))
    decision.by_rule |= {rule: there.by_rule[rule] for rule in rules if rule in there.by_rule}
    return decision, dict.fromkeys(rules, converted)


def _decide(policies: PolicySet, request: DryRequest, plan: Plan) -> Decision:
    decision = decide(policies, request, plan)
    for rule, findings in decision.by_rule.items():
        if (unknown := request.old_unknown) and rule.on_existing != "deny":
            # The old object may have had the same violation, which would excuse it.
            decision.by_rule[rule] = with_denials_doubted(findings, unknown)
    return decision


def with_denials_doubted(findings: Sequence[Finding], doubt: UnknownError) -> list[Finding]:
    """The findings, with an `unknown` for each that denies. For when something that is not known might lift those."""
    return [each.doubted(doubt) if each.denies else each for each in findings]
