"""`allowExistingViolations`. Unlike Kyverno, Admit excuses only the very violations that the old object had."""

from collections import Counter

from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.engine.world import Undecided
from webhook.expr.library.sets import identity
from webhook.kyverno.frame import Frame
from webhook.kyverno.outcome import Body
from webhook.kyverno.users import STRANGER


def is_old_violation(rule: Rule, body: Body, request: Request) -> bool:
    """Whether the old object, had it just been created, would have had every violation that the new one has."""
    if request.old_object is None:
        return False
    old = request.as_old_create()
    old.steps, old.fields = request.steps, STRANGER
    try:
        if not rule.scope.selects(old.target) or (rule.scope.applies and not rule.scope.applies(old)):
            return False
        old.fields = request.fields
        now, before = Frame(request, rule.name, every=True), Frame(old, rule.name, every=True)
        changes = {"object": request.old_object, "oldObject": None, "operation": "CREATE"}
        before.variables = {**now.root(), "request": {**now.root()["request"], **changes}}
        had = body(before)
    except Undecided:
        return False
    finally:
        request.steps = old.steps
    has = body(now) if had and had.result == "fail" else None
    if not (had and has and has.result == "fail"):
        return False
    return Counter(map(identity, has.evidence)) <= Counter(map(identity, had.evidence))
