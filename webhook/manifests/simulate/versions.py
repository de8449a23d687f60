"""A dry run gives each rule the object in the API version that it reads, as the API server does for the webhook."""

from msgspec import structs

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import UnknownError
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.request import Request, Target
from webhook.engine.rule import Rule
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.versions import SINGLE_VERSION
from webhook.manifests.simulate.filling import section
from webhook.manifests.simulate.lookups import OfflineLookups


class DryRequest(Request):
    """A request that keeps its objects as they were given, since converting them twice can lose something."""

    __slots__ = ("given", "old_doubt")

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
        self.old_doubt: UnknownError | None = None
        objects = list(given)
        for side, value in enumerate(given):
            try:
                objects[side] = _converted(value, target, lookups)
            except UnknownError as doubt:
                objects[side], partial = _outline(value, target, doubt), True
                if side and target.operation == "UPDATE":
                    self.old_doubt = UnknownError(f"the old object as {target.api_version}", doubt.hint)
        new, old = objects
        super().__init__(target, new, old, namespace, name, lookups, fields, partial)

    def in_version(self, version: str) -> "DryRequest":
        """Raises `UnknownError` if the object that the request is about cannot be converted."""
        if version == self.target.version:
            return self
        target = structs.replace(self.target, version=version)
        _converted(self.given[0] or self.given[1], target, self.lookups)
        # `requestKind` and `requestResource` go on saying what was sent.
        converted = ("kind", "resource") if target.subresource in WHOLE_OBJECT else ("resource",)
        fields = {key: value for key, value in self.fields.items() if key not in converted}
        return DryRequest(target, self.given, self.namespace, self.name, self.lookups, fields, self.partial)


def _converted(value: JSON, target: Target, lookups: OfflineLookups) -> JSON:
    if (target.group, target.kind) in SINGLE_VERSION or target.subresource not in WHOLE_OBJECT:
        return value
    # The object of a review that was written by hand may not say what it is.
    typed = type(dig(value, ("apiVersion",))) is str and value.get("kind") == target.kind
    return lookups.converted(value, target.version) if typed else value


def _outline(value: JSON, target: Target, doubt: UnknownError) -> Object:
    """What no conversion changes of an object."""
    unknown = {key: Unknown(("metadata", key), doubt.hint) for key in ("labels", "annotations")}
    identity = {"apiVersion": target.api_version, "kind": target.kind, "metadata": section(value, "metadata") | unknown}
    return {**identity, OTHER_KEYS: Unknown((), doubt.hint)}


def decide_in_versions(policies: PolicySet, request: DryRequest) -> tuple[Decision, dict[Rule, Request]]:
    """The decision, and the converted request of each rule that got one."""
    target = request.target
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
        except UnknownError as doubt:
            for rule in plan.rules:
                for finding in by_rule.get(rule, ()):
                    finding.fix = doubt.hint
            continue
        requests |= dict.fromkeys(plan.rules, converted)
        by_rule = {rule: findings for rule, findings in by_rule.items() if rule not in plan.rules}
        by_rule |= _decide(policies, converted, plan).by_rule
    decision.by_rule = {rule: by_rule[rule] for rule in decision.plan.rules if rule in by_rule}
    return decision, requests


def _decide(policies: PolicySet, request: DryRequest, plan: Plan) -> Decision:
    decision = decide(policies, request, plan)
    for rule, findings in decision.by_rule.items():
        if (doubt := request.old_doubt) and rule.on_existing != "deny":
            # The old object may have had the same violation, which would excuse it.
            decision.by_rule[rule] = [each.doubted(doubt) if each.denies else each for each in findings]
    return decision
