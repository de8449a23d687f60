"""A dry run gives each rule the object in the API version that it reads, as the API server does for the webhook."""

from collections.abc import Sequence

from msgspec import structs

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import UnknownError
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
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

    def as_target(self, target: Target) -> "DryRequest":
        """The same request as a plan of `converted_plans` gets it. Raises `UnknownError` as `in_version` does."""
        if target.group == self.target.group:
            return self.in_version(target.version)
        new, old = (each and event_in_group(each, target.group) for each in self.given)
        fields = {key: value for key, value in self.fields.items() if key not in ("kind", "resource")}
        return DryRequest(target, (new, old), self.namespace, self.name, self.lookups, fields, self.partial)

    def with_object(self, new: Object | None) -> "DryRequest":
        """The same request with another new object."""
        given = new, self.given[1]
        return DryRequest(self.target, given, self.namespace, self.name, self.lookups, self.fields, self.partial)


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


def converted_plans(policies: PolicySet, target: Target) -> list[Plan]:
    """The plans of the rules that read a target's object in another version or, for an Event, in the other group."""
    if target.kind == "Event" and len(groups := groups_of(target.group, target.resource)) > 1:
        (other,) = (structs.replace(target, group=group) for group in groups if group != target.group)
        rules = [rule for rule in policies.plan(other).rules if rule not in policies.plan(target).rules]
        return [PolicySet(rules, policies.exception_index).plan(other)] if rules else []
    if (target.group, target.kind) in SINGLE_VERSION:
        return []
    return [plan for version, plan in policies.plans(target).items() if version != target.version]


def decide_in_versions(policies: PolicySet, request: DryRequest) -> tuple[Decision, dict[Rule, Request]]:
    """Decide, giving each rule the version that it reads. Also returns, by rule, the requests that were converted."""
    # In the whole plan, the rules for other versions are `unknown`.
    decision, requests = _decide(policies, request), dict[Rule, Request]()
    for plan in converted_plans(policies, request.target):
        try:
            converted = request.as_target(plan.target)
        except UnknownError as unknown:
            for rule in plan.rules:
                for finding in decision.by_rule.get(rule, ()):
                    finding.fix = unknown.hint
            continue
        requests |= dict.fromkeys(plan.rules, converted)
        take_over(decision, _decide(policies, converted, plan))
    return decision, requests


def take_over(decision: Decision, converted: Decision) -> None:
    """Put into a decision what some rules say of the converted object, in place of what it had for them."""
    rules = converted.plan.rules
    if added := [rule for rule in rules if rule not in decision.plan.rules]:
        decision.plan = structs.replace(decision.plan, rules=(*decision.plan.rules, *added))
    by_rule = {rule: own for rule, own in decision.by_rule.items() if rule not in rules} | converted.by_rule
    decision.by_rule = {rule: by_rule[rule] for rule in decision.plan.rules if rule in by_rule}


def _decide(policies: PolicySet, request: DryRequest, plan: Plan | None = None) -> Decision:
    decision = decide(policies, request, plan)
    for rule, findings in decision.by_rule.items():
        if (unknown := request.old_unknown) and rule.on_existing != "deny":
            # The old object may have had the same violation, which would excuse it.
            decision.by_rule[rule] = with_denials_doubted(findings, unknown)
    return decision


def with_denials_doubted(findings: Sequence[Finding], doubt: UnknownError) -> list[Finding]:
    """The findings, with an `unknown` for each that denies. For when something that is not known might lift those."""
    return [each.doubted(doubt) if each.denies else each for each in findings]
