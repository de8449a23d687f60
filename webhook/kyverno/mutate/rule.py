"""One Kyverno mutate rule, lowered to a mutator of the engine."""

from collections.abc import Sequence

from msgspec import structs

from webhook.documents.place import Place
from webhook.engine.mutator import Mutator, Outcome
from webhook.engine.request import Request
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.exceptions import skip_for
from webhook.kyverno.mutate.bodies import compile_body, preconditions_hold
from webhook.kyverno.rules import PolicySettings, RuleHead
from webhook.kyverno.variables.scope import RuleState


def lower_mutator(source: model.MutateRule, policy: PolicySettings, place: Place, only: Sequence[str] = ()) -> Mutator:
    """A generated rule is for the kinds in `only`, whatever its filters list. Raises `InputError` or `Unsupported`."""
    # The API server may write back the defaults of a `validate` that was not given.
    if source.validate != model.Validate():
        raise place.at("validate").error("a rule cannot both mutate and validate", "make two rules")
    head = RuleHead(source, source.mutate.foreach, policy, place)
    body, needs = compile_body(source, head.names, place), head.names.needs
    unchanged = Outcome("skip", "0 elements processed" if source.mutate.foreach else "no patches applied")

    def apply(request: Request, policy_input: Request) -> Outcome:
        state = RuleState(request, source.name, policy.host, compared=False, policy_input=policy_input)
        try:
            if not preconditions_hold(head.preconditions, state):
                return Outcome("skip", "preconditions not met")
            if matched := head.exceptions.applying(state):
                skip = skip_for(matched)
                return Outcome("skip", skip.message, exceptions=skip.exceptions)
            patched = body(request.subject, state)
        except FAULTS as error:
            return Outcome("error", str(error))
        return unchanged if patched is request.subject else Outcome("pass", object=patched)

    named = {operation for each in source.match.filters for operation in each.resources.operations}
    reads = needs.object_reads(head.scope.kinds)
    scope = head.settled_scope(reads, only)
    return Mutator(
        policy=policy.info,
        name=source.name,
        scope=structs.replace(scope, operations=scope.operations & ({"CREATE", "UPDATE"} | named - {"DELETE"})),
        apply=apply,
        action="Warn" if policy.spec.ignores_errors else "Deny",
        ends_policy=policy.spec.apply_rules == "One",
        reads=reads,
        sources=tuple(sorted(needs.sources, key=repr)),
        asks_registries=needs.asks_registries,
        confidential=needs.confidential,
        needs_live_request="depends on the user" if needs.asks_for_user else "",
        admission=policy.spec.admission,
    )
