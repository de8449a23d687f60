"""Whether a rule's failure denies: `failureAction`, its overrides, and the policy's own settings."""

from collections.abc import Sequence

from msgspec import to_builtins

from webhook.base.data import dig
from webhook.documents.place import Place
from webhook.engine.request import Request
from webhook.engine.rule import Action, Override
from webhook.kube.glob import compile_globs
from webhook.kyverno import model
from webhook.kyverno.host import Host
from webhook.kyverno.match import compile_namespace_selector


def _enforces(action: str) -> bool:
    return action.lower() == "enforce"


def _audits_regardless(spec: model.Spec) -> bool:
    """Whether the first rule with settings of its own says Audit, which then stands for the whole enforcing group."""
    for rule in spec.rules:
        if dig(rule, ("validate", "failureActionOverrides")):
            break
        if type(action := dig(rule, ("validate", "failureAction"))) is str:
            return not _enforces(action)
    return False


class _Override:
    def __init__(self, override: model.Override, host: Host, place: Place) -> None:
        self.enforces = _enforces(override.action)
        where = {"namespaces": override.namespaces, "namespaceSelector": to_builtins(override.namespace_selector)}
        self.match = {key: value for key, value in where.items() if value is not None}
        self._names = None if override.namespaces is None else compile_globs(override.namespaces)
        selector = override.namespace_selector
        self._selects = (
            None if selector is None else compile_namespace_selector(selector, host, place.at("namespaceSelector"))
        )

    def _named(self, request: Request) -> bool:
        return self._names is not None and self._names("" if request.target.is_namespace else request.namespace)

    def matches_either(self, request: Request) -> bool:
        return self._named(request) or (self._selects is not None and self._selects(request))

    def matches_both(self, request: Request) -> bool:
        if self._selects is None:
            return self._named(request)
        return (self._names is None or self._named(request)) and self._selects(request)


def _overrides(overrides: Sequence[model.Override], host: Host, place: Place) -> list[_Override]:
    return [_Override(override, host, place.at(index)) for index, override in enumerate(overrides)]


class PolicyActions:
    """The settings that the actions of one policy's rules share.

    Kyverno's webhook first sorts the rules into an enforcing and an auditing group, and then asks again whether the
    enforcing group as a whole enforces. A failure denies only if both steps say Enforce.
    """

    def __init__(self, spec: model.Spec, host: Host, place: Place) -> None:
        self.enforces = _enforces(spec.validation_failure_action)
        place = place.at("validationFailureActionOverrides")
        self.overrides = _overrides(spec.validation_failure_action_overrides, host, place)
        self.mild: Action = "Warn" if spec.emit_warning else "Audit"
        #: The action where one of `overrides` says Enforce, for the rules that have no overrides of their own.
        self.overridden: Action = self.mild if _audits_regardless(spec) else "Deny"
        self.ignores_errors = spec.ignores_errors
        self.rules: list[RuleActions] = []

    def group_enforces(self, request: Request) -> bool:
        for rule in self.rules:
            if rule.in_group(request) == "Deny":
                for override in rule.own_overrides:
                    if override.matches_both(request):
                        return override.enforces
                if rule.own_action is not None:
                    return _enforces(rule.own_action)
        return next((each.enforces for each in self.overrides if each.matches_both(request)), self.enforces)


class RuleActions:
    """The actions of one rule. Making one adds it to its policy's."""

    def __init__(self, policy: PolicyActions, validate: model.Validate, host: Host, place: Place) -> None:
        self._policy, self.own_action = policy, validate.failure_action
        self.own_overrides = _overrides(validate.failure_action_overrides, host, place.at("failureActionOverrides"))
        self.overrides = self.own_overrides or policy.overrides
        enforces = policy.enforces if self.own_action is None else _enforces(self.own_action)
        #: The action where no override applies.
        self.usual: Action = "Deny" if enforces else policy.mild
        policy.rules.append(self)

    def describe(self) -> tuple[Override, ...]:
        enforced = "Deny" if self.own_overrides else self._policy.overridden
        return tuple(Override(each.match, enforced if each.enforces else self._policy.mild) for each in self.overrides)

    def in_group(self, request: Request) -> Action:
        """The action of the group that the rule is in for this request."""
        for override in self.overrides:
            if override.matches_either(request):
                return "Deny" if override.enforces else self._policy.mild
        return self.usual

    def on_failure(self, request: Request) -> Action:
        denies = self.in_group(request) == "Deny" and self._policy.group_enforces(request)
        return "Deny" if denies else self._policy.mild

    def on_error(self, request: Request) -> Action:
        action = self.in_group(request)
        return "Warn" if action == "Deny" and self._policy.ignores_errors else action
