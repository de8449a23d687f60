"""Running rules on a request whose objects have holes."""

from collections.abc import Sequence

from webhook.base.data import Unknown, expand, find_unknown, without_unknowns
from webhook.engine.finding import Finding
from webhook.engine.policy_set import Plan, step
from webhook.engine.request import Request
from webhook.engine.rule import Check, Rule


def partial_steps(plan: Plan) -> list[tuple[Rule, Check]]:
    """In place of `plan.steps`."""
    return [
        (rule, step(rule, rule.check_partial, plan.target) if rule.check_partial else _unless_hidden(plan, rule))
        for rule, _ in plan.steps
    ]


def _unless_hidden(plan: Plan, rule: Rule) -> Check:
    def check(request: Request) -> Sequence[Finding] | None:
        for path in sorted(plan.reads_of(rule), key=repr):
            for _, value in expand(request.subject, path):
                if hole := find_unknown(value):
                    return [hidden(rule, hole)]
        objects = without_unknowns(request.object), without_unknowns(request.old_object)
        known = Request(request.target, *objects, request.namespace, request.name, request.lookups, request.fields)
        known.find_pod(plan.pod_path, plan.prediction)
        return step(rule, rule.check, plan.target)(known)

    return check


def hidden(rule: Rule, hole: Unknown, also: str = "") -> Finding:
    """The finding of a rule whose outcome depends on a hole. `also` is what is known besides."""
    finding = Finding(rule, "unknown", rule.action, "", hole.path, fix=hole.hint)
    finding.message = f"{also}{finding.field or 'a value'} is not known"
    return finding
