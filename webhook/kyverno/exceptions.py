"""Kyverno's PolicyException. Its conditions see the rule's context, so it is compiled into each rule that it names."""

from collections.abc import Sequence

from msgspec import Struct, structs

from webhook.documents.place import Place
from webhook.engine.exceptions import EmbeddedException
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.exception_index import MatchIndex
from webhook.kyverno.match import compile_filters, parse_kind
from webhook.kyverno.validate.conditions import ConditionBlock
from webhook.kyverno.validate.outcome import Remark, RuleBody
from webhook.kyverno.validate.pod_security import PodSecurityBody, compile_exclusions
from webhook.kyverno.variables.scope import NameScope, RuleState


class KyvernoException(Struct):
    """An exception as it is written."""

    source: model.PolicyException
    place: Place

    def describe(self) -> EmbeddedException:
        """The entry under which the policy set lists the exception."""
        spec, name = self.source.spec, f"{self.source.metadata.namespace}/{self.source.metadata.name}".lstrip("/")
        live = spec.conditions not in ([], model.Conditions()) or any(
            each.about_user
            or "CREATE" not in (each.resources.operations or ["CREATE"])
            or any(parse_kind(kind).subresource for kind in each.resources.kinds)
            for each in (*spec.match.any, *spec.match.all)
        )
        return EmbeddedException(name, tuple(entry.policy_name for entry in spec.exceptions), live)

    def rule_globs(self, aliases: Sequence[str]) -> list[str]:
        """The rules that the exception names in the policy that goes by these names."""
        entries = self.source.spec.exceptions
        return [glob for entry in entries if entry.policy_name in aliases for glob in entry.rule_names]


class RuleException:
    """An exception, compiled in the scope of one rule."""

    def __init__(self, exception: KyvernoException, scope: NameScope) -> None:
        self.name, spec, place = exception.describe().name, exception.source.spec, exception.place.at("spec")
        # That an exception asks about the user does not make its policy do so.
        user = scope.needs.asks_for_user, scope.needs.user
        self.match = model.Match(any=spec.match.any, all=spec.match.all)
        self._matches = compile_filters(self.match, scope, place.at("match"), "exception")
        block = spec.conditions
        if isinstance(block, model.Conditions) and not block.any:
            # Here, unlike in a rule, an empty `any` holds.
            block = model.Conditions(all=block.all)
        names = structs.replace(scope, declared=None)
        self._conditions = ConditionBlock(block, names, place.at("conditions"), excuses=True)
        scope.needs.asks_for_user, scope.needs.user = user
        self.exclusions = compile_exclusions(spec.pod_security, place.at("podSecurity"), in_exception=True)

    def applies(self, state: RuleState) -> bool:
        return self._matches(state.policy_input or state.request) and self._conditions.held(state) is not None


class RuleExceptions:
    """All the exceptions of one rule."""

    def __init__(self, exceptions: Sequence[KyvernoException], scope: NameScope) -> None:
        self._compiled = [RuleException(each, scope) for each in exceptions]
        self._index = MatchIndex(each.match for each in self._compiled)

    def __bool__(self) -> bool:
        return bool(self._compiled)

    def applying(self, state: RuleState) -> list[RuleException]:
        """Those that apply. If one cannot be evaluated, none does."""
        found = (self._compiled[position] for position in self._index.find(state.policy_input or state.request))
        try:
            return [each for each in found if each.applies(state)]
        except FAULTS:
            return []


def skip_for(matched: Sequence[RuleException]) -> Remark:
    names = tuple(each.name for each in matched)
    return Remark("skip", f"rule is skipped due to policy exceptions {', '.join(names)}", exceptions=names)


def unless_excepted(exceptions: RuleExceptions, body: RuleBody | PodSecurityBody) -> RuleBody:
    """A body that is skipped where an exception applies. For `podSecurity`, one may excuse only some controls."""
    plain = body.run if isinstance(body, PodSecurityBody) else body

    def run(state: RuleState) -> Sequence[Remark] | None:
        matched = exceptions.applying(state)
        if not matched:
            return plain(state)
        if isinstance(body, PodSecurityBody) and all(each.exclusions for each in matched):
            remarks = plain(state)
            if not remarks or remarks[0].result != "fail":
                return remarks
            if left := body.run(state, [exclusion for each in matched for exclusion in each.exclusions]):
                return left
        return [skip_for(matched)]

    return run if exceptions else plain
