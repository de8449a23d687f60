"""One Kyverno rule, lowered to one rule of the engine."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from webhook.base.data import JSON, Path, dig
from webhook.engine.finding import Finding
from webhook.engine.indirect import label_subresources
from webhook.engine.request import Request
from webhook.engine.rule import PolicyInfo, Rule
from webhook.engine.rule import Scope as Selection
from webhook.engine.versions import with_versions
from webhook.kyverno import exceptions, model
from webhook.kyverno.actions import RuleActions
from webhook.kyverno.errors import Invalid
from webhook.kyverno.existing import is_old_violation
from webhook.kyverno.match import compile_scope
from webhook.kyverno.reads import object_reads
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.bodies import compile_body, compile_message, guarded
from webhook.kyverno.validate.conditions import Conditions
from webhook.kyverno.validate.outcome import NO_RESULT, Body, Outcome
from webhook.kyverno.validate.pod_security import PodSecurity
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.scope import Needs, Scope


class Setting(Struct):
    """What the rules of one policy have in common."""

    info: PolicyInfo
    spec: model.Spec
    #: Empty for a ClusterPolicy.
    namespace: str
    #: What an exception may call the policy.
    aliases: tuple[str, ...]
    exceptions: Sequence[model.PolicyException]
    testing: bool


def lower_rule(source: model.Rule, setting: Setting, actions: RuleActions, at: Path) -> Rule:
    """Raises `Invalid`, or its subclass `Unsupported`."""
    needs, validate = Needs(), source.validate
    declared = frozenset(entry.name for entry in (*source.context, *_inner_entries(validate)))
    scope = declare(source.context, Scope(needs, setting.namespace, setting.testing, declared), (*at, "context"))
    selection = compile_scope(source.match, source.exclude, setting.namespace, needs, at)
    preconditions = Conditions(source.preconditions, scope, (*at, "preconditions"))
    exemptions = [
        exceptions.compile_exception(each, scope)
        for each in setting.exceptions
        if exceptions.names_rule(each, setting.aliases, source.name)
    ]
    body = guarded(preconditions, _body(validate, exemptions, scope, (*at, "validate")))
    if setting.testing:
        body = _on_supplied_object(body)
    if needs.user and setting.spec.background:
        raise Invalid(needs.user, "a background policy cannot depend on the user", "set spec.background to false")
    if preconditions.empty and not exemptions and not validate.deny and not validate.foreach:
        selection = type(selection)(selection.kinds, selection.operations - {"DELETE"}, selection.applies)
    reads = object_reads(needs, selection.kinds)
    selection = _as_sent(selection) if setting.testing else with_versions(selection, reads | needs.reads)
    name, forgiving = source.name, validate.allow_existing_violations and actions.usual == "Deny"
    # Kyverno never excuses an old violation of a rule that has preconditions.
    excusable = forgiving and source.preconditions == []

    def check(request: Request) -> Sequence[Finding] | None:
        outcome = body(RuleState(request, name))
        if outcome is None:
            return None
        if outcome is NO_RESULT:
            return ()
        if needs.computed_paths and (needs.confidential or request.target.kind == "Secret"):
            _forget_path(outcome)
        if outcome.result == "skip":
            return [Finding(rule, "skip", rule.action, outcome.message, exception=outcome.exception)]
        if outcome.result == "error":
            return [Finding(rule, "error", actions.on_error(request), outcome.message)]
        if excusable and request.target.operation == "UPDATE" and is_old_violation(rule, body, request):
            message = "skipping the rule evaluation as pre-existing violations are allowed"
            return [Finding(rule, "skip", rule.action, message, existing=True)]
        start = () if outcome.within is None else _path_to(request.subject, outcome.within)
        path = () if start is None else (*start, *outcome.path)
        return [Finding(rule, "fail", actions.on_failure(request), outcome.message, path, outcome.value)]

    rule = Rule(
        policy=setting.info,
        name=name,
        action=actions.usual,
        action_for=actions.overridden,
        scope=selection,
        check=check,
        plain_message=validate.message,
        reads=reads,
        indirect=tuple(label_subresources(selection, reads)),
        parents=selection.partial_subresources if needs.has_selector else (),
        sources=tuple(sorted(needs.sources, key=repr)),
        confidential=needs.confidential,
        # Findings carry no evidence, so all that the engine excuses is the removal of a finalizer.
        on_existing="skip" if forgiving else "deny",
        stops_at_first=True,
        needs_live_request=_why_live(setting.spec, needs),
        admission=setting.spec.admission,
    )
    return rule


def _as_sent(selection: Selection) -> Selection:
    """A test converts nothing, and has no result for a resource of another version than the rule names."""
    applies = selection.applies

    def in_version(request: Request) -> bool:
        return selection.version_for(request.target) == request.target.version and (not applies or applies(request))

    return structs.replace(selection, applies=in_version)


def _on_supplied_object(body: Body) -> Body:
    """In a test, patterns see what a rule's values change in `request.object`."""

    def run(frame: RuleState) -> Outcome | None:
        changed = dig(frame.root(), ("request", "object"))
        if frame.request.object is not None and type(changed) is dict and changed is not frame.request.object:
            frame.element = changed
        return body(frame)

    return run


def _forget_path(outcome: Outcome) -> None:
    """For a path whose keys may have come from a Secret. The engine redacts the rest, but never a skip."""
    outcome.path = ()
    if outcome.result == "skip":
        outcome.message = outcome.message.partition(": at path")[0]


def _why_live(spec: model.Spec, needs: Needs) -> str:
    return "depends on the user" if needs.asks_for_user else "" if spec.background else "has background: false"


def _inner_entries(body: model.Body) -> Iterator[model.Entry]:
    for loop in body.foreach:
        yield from loop.context
        yield from _inner_entries(loop)


def _body(validate: model.Validate, exemptions: list[exceptions.CompiledException], scope: Scope, at: Path) -> Body:
    message = compile_message(validate.message, scope, (*at, "message"))
    if validate.pod_security is None:
        body = compile_body(validate, message, scope, at)

        def unless_excepted(frame: RuleState) -> Outcome | None:
            matched = exceptions.matching(exemptions, frame)
            return exceptions.skipped(matched) if matched else body(frame)

        return unless_excepted if exemptions else body
    if validate.deny or validate.foreach or validate.pattern is not None or validate.any_pattern is not None:
        raise Invalid(at, "podSecurity cannot share a rule with pattern, anyPattern, deny or foreach")
    standard = PodSecurity(validate.pod_security, scope.needs, (*at, "podSecurity"))

    def run(frame: RuleState) -> Outcome | None:
        matched = exceptions.matching(exemptions, frame) if exemptions else []
        if any(not each.exclusions for each in matched):
            return exceptions.skipped(matched)
        outcome = standard.judge(frame, ())
        if matched and outcome and outcome.result == "fail":
            exclusions = [exclusion for each in matched for exclusion in each.exclusions]
            return standard.judge(frame, exclusions) or exceptions.skipped(matched)
        return outcome

    return run


def _path_to(value: JSON, element: JSON) -> Path | None:
    """Where a `foreach` element is in the resource. Only a map can be told from an equal one elsewhere."""
    if type(element) is not dict:
        return None
    if value is element:
        return ()
    for key, child in value.items() if type(value) is dict else enumerate(value):
        if type(child) in (dict, list) and (path := _path_to(child, element)) is not None:
            return (key, *path)
    return None
