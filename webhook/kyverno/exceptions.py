"""Kyverno's PolicyException. Its conditions see the rule's context, so it is compiled into each rule that it names."""

from collections.abc import Sequence

from msgspec import Struct, structs

from webhook.engine.exceptions import EmbeddedException
from webhook.kube.glob import glob_match
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.match import Test, compile_filters, parse_kind
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.conditions import Conditions
from webhook.kyverno.validate.outcome import Outcome
from webhook.kyverno.validate.pod_security import Exclusion, compile_exclusions
from webhook.kyverno.variables.scope import Needs, Scope


class CompiledException(Struct):
    name: str
    matches: Test
    conditions: Conditions
    exclusions: list[Exclusion]


def _name_of(exception: model.PolicyException) -> str:
    return f"{exception.metadata.namespace}/{exception.metadata.name}".lstrip("/")


def describe_exception(exception: model.PolicyException) -> EmbeddedException:
    """The entry under which the policy set lists an exception."""
    spec = exception.spec
    live = spec.conditions not in ([], model.Conditions()) or any(
        each.about_user
        or "CREATE" not in (each.resources.operations or ["CREATE"])
        or any(parse_kind(kind).subresource for kind in each.resources.kinds)
        for each in (*spec.match.any, *spec.match.all)
    )
    return EmbeddedException(_name_of(exception), tuple(entry.policy_name for entry in spec.exceptions), live)


def names_rule(exception: model.PolicyException, policies: Sequence[str], rule: str) -> bool:
    entries = (entry for entry in exception.spec.exceptions if entry.policy_name in policies)
    return any(glob_match(pattern, rule) for entry in entries for pattern in entry.rule_names)


def compile_exception(exception: model.PolicyException, scope: Scope | None = None) -> CompiledException:
    """With no scope, this only checks it."""
    spec = exception.spec
    scope = scope or Scope(Needs())
    # That an exception asks about the user does not make its policy do so.
    user = scope.needs.asks_for_user, scope.needs.user
    matches = compile_filters(
        model.Match(any=spec.match.any, all=spec.match.all), scope.needs, ("spec", "match"), "exception"
    )
    block = spec.conditions
    if isinstance(block, model.Conditions) and not block.any:
        # Here, unlike in a rule, an empty `any` holds.
        block = model.Conditions(all=block.all)
    conditions = Conditions(block, structs.replace(scope, declared=None), ("spec", "conditions"))
    scope.needs.asks_for_user, scope.needs.user = user
    exclusions = compile_exclusions(spec.pod_security, ("spec", "podSecurity"), in_exception=True)
    return CompiledException(_name_of(exception), matches, conditions, exclusions)


def matching(exemptions: Sequence[CompiledException], frame: RuleState) -> list[CompiledException]:
    try:
        return [each for each in exemptions if each.matches(frame.request) and each.conditions.held(frame) is not None]
    except FAULTS:
        return []


def skipped(exemptions: Sequence[CompiledException]) -> Outcome:
    names = ", ".join(each.name for each in exemptions)
    return Outcome("skip", f"rule is skipped due to policy exceptions {names}", exception=names)
