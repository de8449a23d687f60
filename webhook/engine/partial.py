"""Running rules on a request whose objects have unknown values."""

from collections.abc import Sequence

from webhook.base.data import Unknown, expand, find_unknown, without_unknowns
from webhook.engine.finding import Finding
from webhook.engine.policy_set import Plan, step
from webhook.engine.request import Request
from webhook.engine.rule import Check, Rule


def partial_steps(plan: Plan) -> list[tuple[Rule, Check]]:
    """The steps to run on a partial request, in place of `plan.steps`."""
    return [
        (rule, step(rule, rule.check_partial, plan.target) if rule.check_partial else _unless_unknown(plan, rule))
        for rule, _ in plan.steps
    ]


def _unless_unknown(plan: Plan, rule: Rule) -> Check:
    """The step for a rule with no `check_partial`: it is `unknown` if anything that it reads is."""

    def check(request: Request) -> Sequence[Finding] | None:
        for path in sorted(plan.reads_of(rule), key=repr):
            for _, value in expand(request.subject, path):
                if unknown := find_unknown(value):
                    return [unknown_finding(rule, unknown)]
        new, old = without_unknowns(request.object), without_unknowns(request.old_object)
        known = request.replace(object=new, old_object=old, partial=False)
        known.find_pod(plan.pod_path, plan.prediction)
        return step(rule, rule.check, plan.target)(known)

    return check


def unknown_finding(rule: Rule, unknown: Unknown, also: str = "") -> Finding:
    """The finding of a rule whose outcome depends on an unknown value. `also` opens the message."""
    finding = Finding(rule, "unknown", rule.action, "", unknown.path, fix=unknown.hint)
    finding.message = f"{also}{finding.field or 'a value'} is not known"
    return finding
