"""Whether a rule's failure denies: `failureAction`, its overrides, and the policy's own settings."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from webhook.documents.place import Place
from webhook.engine.finding import Action
from webhook.engine.request import Request
from webhook.kube.glob import compile_globs
from webhook.kyverno import model
from webhook.kyverno.host import Host
from webhook.kyverno.match import compile_namespace_selector


def _enforces(action: str) -> bool:
    return action.lower() == "enforce"


class _Override:
    def __init__(self, override: model.Override, host: Host, place: Place) -> None:
        self.enforces = _enforces(override.action)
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


class Actions:
    """The actions of one policy's rules.

    Kyverno's webhook first sorts the rules into an enforcing and an auditing group, and then asks again whether the
    enforcing group as a whole enforces. A failure denies only if both steps say Enforce.
    """

    def __init__(self, spec: model.Spec, host: Host, place: Place) -> None:
        self._host = host
        self._default = _enforces(spec.validation_failure_action)
        self._overrides = _overrides(
            spec.validation_failure_action_overrides, host, place.at("validationFailureActionOverrides")
        )
        self._mild: Action = "Warn" if spec.emit_warning else "Audit"
        self._ignores_errors = (spec.webhook_configuration.failure_policy or spec.failure_policy) == "Ignore"
        self._rules: list[tuple[list[_Override], str | None]] = []

    def add(self, validate: model.Validate, place: Place) -> "RuleActions":
        """Register the policy's next rule, and return its actions."""
        own = (
            _overrides(validate.failure_action_overrides, self._host, place.at("failureActionOverrides")),
            validate.failure_action,
        )
        self._rules.append(own)
        enforcing = self._default if own[1] is None else _enforces(own[1])
        usual: Action = "Deny" if enforcing else self._mild

        def grouped(request: Request) -> Action:
            return "Deny" if self._in_enforce_group(*own, request) else self._mild

        def on_failure(request: Request) -> Action:
            return "Deny" if grouped(request) == "Deny" and self._group_enforces(request) else self._mild

        def on_error(request: Request) -> Action:
            action = grouped(request)
            return "Warn" if action == "Deny" and self._ignores_errors else action

        return RuleActions(usual, grouped if own[0] or self._overrides else None, on_failure, on_error)

    def _in_enforce_group(self, overrides: list[_Override], action: str | None, request: Request) -> bool:
        for override in overrides or self._overrides:
            if override.matches_either(request):
                return override.enforces
        return self._default if action is None else _enforces(action)

    def _group_enforces(self, request: Request) -> bool:
        for overrides, action in self._rules:
            if self._in_enforce_group(overrides, action, request):
                for override in overrides:
                    if override.matches_both(request):
                        return override.enforces
                if action is not None:
                    return _enforces(action)
        return next((each.enforces for each in self._overrides if each.matches_both(request)), self._default)


class RuleActions(Struct):
    """The actions of one rule."""

    #: The action where no override applies.
    usual: Action
    #: The action for a request, if the rule or its policy has overrides.
    overridden: Callable[[Request], Action] | None
    on_failure: Callable[[Request], Action]
    on_error: Callable[[Request], Action]
