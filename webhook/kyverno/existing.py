"""`allowExistingViolations`. Unlike Kyverno, Admit excuses only the very violations that the old object had."""

from collections import Counter
from collections.abc import Hashable

from webhook.base.data import Object
from webhook.engine.containers import Remainder, code_of, new_code
from webhook.engine.lookups import UnknownError
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.expr.functions.sets import identity
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.users import STRANGER
from webhook.kyverno.validate.outcome import Body


def is_old_violation(rule: Rule, body: Body, request: Request) -> bool:
    """Whether the old object had every violation that the new one has, and no new code gains from them."""
    if request.old_object is None:
        return False
    names = RuleState(request, rule.name).root()

    def violations(other: Request, changes: Object) -> Counter[Hashable]:
        """What the rule finds in a request whose `request` variable has these changes, on this one's budget."""
        frame = RuleState(other, rule.name, every=True)
        frame.variables = {**names, "request": {**names["request"], **changes}}
        other.steps = request.steps
        outcome = body(frame)
        request.steps = other.steps
        if outcome and outcome.result == "error":
            raise UnknownError("the rule's result", outcome.message)
        return Counter(map(identity, outcome.evidence if outcome and outcome.result == "fail" else ()))

    old = request.as_old_create()
    old.fields = STRANGER
    try:
        if not rule.scope.selects(old.target) or (rule.scope.applies and not rule.scope.applies(old)):
            return False
        old.fields = request.fields
        had = violations(old, {"object": request.old_object, "oldObject": None, "operation": "CREATE"})
        if not had:
            return False
        # A condition on the change itself holds on CREATE, so an update that changes nothing must find them too.
        had &= violations(old, {"object": request.old_object})
        if started := new_code(request):
            # What is left without the other containers is wrong with the new ones, or with the pod as a whole.
            alone = Remainder(request, lambda container: code_of(container) not in started).request
            if violations(alone, {"object": alone.object}):
                return False
        has = violations(request, {})
    except UnknownError:
        return False
    return bool(has) and has <= had
