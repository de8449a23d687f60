"""One Kyverno rule, lowered to one rule of the engine."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.base.data import Path
from webhook.documents.place import Place
from webhook.engine.decide import decide
from webhook.engine.indirect import ANY_KEY, metadata_roads, prefixes_in, reads_every_annotation
from webhook.engine.plan import guarded
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Check, Finding, PolicyInfo, Rule, Scope
from webhook.engine.target import KindPattern
from webhook.kube.glob import Matcher
from webhook.kyverno import model
from webhook.kyverno.annotation_keys import annotation_prefixes
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.exceptions import KyvernoException, RuleExceptions, unless_excepted
from webhook.kyverno.host import Host
from webhook.kyverno.match import compile_scope
from webhook.kyverno.validate.actions import RuleActions
from webhook.kyverno.validate.bodies import compile_body, compile_message, with_preconditions
from webhook.kyverno.validate.conditions import ConditionBlock
from webhook.kyverno.validate.outcome import Remark, RuleBody, failure_findings
from webhook.kyverno.validate.pod_security import PodSecurityBody
from webhook.kyverno.validate.second_look import with_second_look
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.scope import NameScope, RuleNeeds, RuleState

#: The `userInfo` of someone whom no policy names.
_STRANGER: Final = {"username": "kyverno:kyverno-invalid-user", "groups": ["kyverno:invalidgroup"]}
_Loops: TypeAlias = Sequence[model.ForEach | model.MutateEach]


class PolicySettings(Struct):
    """What the rules of one policy have in common."""

    info: PolicyInfo
    spec: model.Spec
    #: Empty for a ClusterPolicy.
    namespace: str
    #: Each exception that names the policy, with a test of the names of the rules that it is for.
    exceptions: Sequence[tuple[KyvernoException, Matcher]]
    host: Host


class RuleHead:
    """What a rule of any sort has before its body: its context, match, preconditions and exceptions."""

    def __init__(self, source: model.AnyRule, loops: _Loops, policy: PolicySettings, place: Place) -> None:
        self._background = policy.spec.background
        declared = frozenset(entry.name for entry in (*source.context, *_inner_entries(loops)))
        judges = not isinstance(source, model.MutateRule)
        outermost = NameScope(RuleNeeds(), policy.host, policy.namespace, declared, judges=judges)
        self.names = names = declare(source.context, outermost, place.at("context"))
        self.scope = compile_scope(source.match, source.exclude, names, place)
        self.preconditions = ConditionBlock(source.preconditions, names, place.at("preconditions"))
        self.exceptions = RuleExceptions([each for each, covers in policy.exceptions if covers(source.name)], names)

    def refuse_user_in_background(self) -> None:
        """Raises `InputError` where Kyverno refuses the policy. Like the two below, it needs the body compiled."""
        if (place := self.names.needs.user) and self._background:
            raise place.error("a background policy cannot depend on the user", "set spec.background to false")

    def why_not_audited(self) -> str:
        """The `Rule.needs_live_request` of a rule that judges."""
        if self.names.needs.asks_for_user:
            return "depends on the user"
        return "" if self._background else "has background: false"

    def settled_scope(self, reads: frozenset[Path], only: Sequence[str]) -> Scope:
        """The scope in the versions that suit the rule's `reads`, and for a generated rule with `only` its kinds."""
        scope = self.names.host.settle_versions(self.scope, reads | self.names.needs.reads)
        return structs.replace(scope, kinds=tuple(KindPattern("*", kind) for kind in only)) if only else scope


def lower_rule(
    source: model.Rule, policy: PolicySettings, actions: RuleActions, place: Place, only: Sequence[str] = ()
) -> Rule:
    """A generated rule is for the kinds in `only`, whatever its filters list. Raises `InputError` or `Unsupported`."""
    name, validate, host = source.name, source.validate, policy.host
    head = RuleHead(source, validate.foreach, policy, place)
    names, needs, preconditions, exceptions = head.names, head.names.needs, head.preconditions, head.exceptions
    head_reads_any_key = any(map(reads_every_annotation, needs.object_reads(head.scope.kinds)))
    body = with_preconditions(preconditions, unless_excepted(exceptions, _body(validate, names, place.at("validate"))))
    body = with_second_look(body, needs)
    if policy.spec.apply_rules == "One" and not preconditions.empty:
        body = _passing_only_if(ConditionBlock(source.preconditions, names, place.at("preconditions"), True), body)
    head.refuse_user_in_background()
    reads = needs.object_reads(head.scope.kinds)
    scope = head.settled_scope(reads, only)
    if preconditions.empty and not exceptions and not validate.deny and not validate.foreach:
        scope = structs.replace(scope, operations=scope.operations - {"DELETE"})
    forgiving = validate.allow_existing_violations and actions.usual == "Deny"
    # Kyverno never excuses an old violation of a rule that has preconditions.
    excusable = forgiving and source.preconditions == []

    def check(request: Request) -> Sequence[Finding] | None:
        compared = excusable and request.compared
        if compared and request.replayed and needs.user and scope.applies:
            # Kyverno does not know who wrote the old object, so it must match as a stranger's to excuse anything.
            compared = scope.applies(request.replace(fields={"userInfo": _STRANGER}))
        remarks = body(RuleState(request, name, host, compared))
        if not remarks:
            return None if remarks is None else ()
        first = remarks[0]
        if first.result == "skip":
            return [Finding(rule, "skip", rule.action, first.message, exceptions=first.exceptions)]
        if first.result == "error":
            return [Finding(rule, "error", actions.on_error(request), first.message)]
        if needs.hides_paths(request):
            for remark in remarks:
                remark.path = ()
        return failure_findings(rule, request, remarks, actions)

    rule = Rule(
        policy=policy.info,
        name=name,
        action=actions.usual,
        overrides=actions.describe(),
        action_for=actions.in_group if actions.overrides else None,
        namespace_actions=lambda request: [actions.on_failure(request)],
        scope=scope,
        check=check,
        plain_message=validate.message,
        reads=reads,
        indirect=metadata_roads(scope, reads, ANY_KEY if head_reads_any_key else annotation_prefixes(validate)),
        parents=scope.partial_subresources if needs.has_selector else (),
        sources=tuple(sorted(needs.sources, key=repr)),
        calls_api=needs.calls_api,
        asks_registries=needs.asks_registries,
        confidential=needs.confidential,
        on_existing="skip" if forgiving else "deny",
        reads_change=excusable and needs.reads_change(),
        needs_live_request=head.why_not_audited(),
        admission=policy.spec.admission,
    )
    return rule


def _passing_only_if(preconditions: ConditionBlock, body: RuleBody) -> RuleBody:
    """Where a pass stops later rules, a rule that runs only because of the author's pattern has no result instead."""

    def run(state: RuleState) -> Sequence[Remark] | None:
        if (remarks := body(state)) is not None:
            return remarks
        with suppress(*FAULTS):
            if preconditions.held(state) is not None:
                return None
        return ()

    return run


def _inner_entries(loops: _Loops) -> Iterator[model.Entry]:
    for loop in loops:
        yield from loop.context
        yield from _inner_entries(loop.foreach)


def _body(validate: model.Validate, names: NameScope, place: Place) -> RuleBody | PodSecurityBody:
    message = compile_message(validate.message, names, place.at("message"))
    if validate.pod_security is None:
        return compile_body(validate, message, names, place)
    if validate.deny or validate.foreach or validate.pattern is not None or validate.any_pattern is not None:
        raise place.error("podSecurity cannot share a rule with pattern, anyPattern, deny or foreach")
    return PodSecurityBody(validate.pod_security, names.needs, place.at("podSecurity"))


def stop_at_first_verdict(rules: Sequence[Rule], host: Host) -> None:
    """`applyRules: One`: make each rule run only if no earlier one has passed or failed."""
    alone = {rule: PolicySet([structs.replace(rule)]) for rule in rules}
    checks = {rule: guarded(rule, rule.check) for rule in rules}

    def has_verdict(rule: Rule, request: Request) -> bool:
        if rule not in request.memo:
            findings = checks[rule](request) if rule.scope.selects(request.target) else ()
            if findings and findings[0].fingerprint:
                # A failure that the update rule excuses is a skip, and so stops no later rule.
                findings = decide(alone[rule], request.replace()).findings
            request.memo[rule] = findings is None or any(finding.result == "fail" for finding in findings)
        return bool(request.memo[rule])

    def after(earlier: list[Rule], check: Check) -> Check:
        def run(request: Request) -> Sequence[Finding] | None:
            stopped = not request.replayed and any(has_verdict(rule, request) for rule in earlier)
            return () if stopped else check(request)

        return run

    for index, rule in enumerate(rules):
        # Kyverno's webhook runs enforcing rules apart, so no other rule can stop one.
        earlier = [each for each in rules[:index] if each.action == rule.action or not host.is_webhook]
        rule.check = after(earlier, rule.check)
        rule.reads = rule.reads.union(*(each.reads for each in earlier))
        rule.indirect = metadata_roads(rule.scope, rule.reads, prefixes_in(each.indirect for each in (*earlier, rule)))
