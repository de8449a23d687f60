"""Judge one request by every rule that applies, so that one denial lists all there is to fix."""

from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct

from webhook.engine.containers import Code, Remainder, code_of, name_container
from webhook.engine.exceptions import Candidate, candidates, exempt
from webhook.engine.finding import Finding, Result, describe_error
from webhook.engine.indirect import as_direct_update
from webhook.engine.lookups import UnknownError
from webhook.engine.partial import partial_steps
from webhook.engine.policy_set import Plan, PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Check, Rule
from webhook.engine.secrets import redact
from webhook.engine.updates import excuse_existing
from webhook.expr.budget import FULL_BUDGET, OverBudget

_WORST_FIRST: Final[tuple[Result, ...]] = ("fail", "error", "unknown", "skip")
_OVER_BUDGET: Final = "evaluation ran out of budget: the object is too large for what the rule does with it"
_TOO_MANY_EXCEPTIONS: Final = "evaluation ran out of budget while trying the rule's exceptions on its findings"


class Decision(Struct):
    plan: Plan
    #: The findings of each rule that did not pass. A rule with none did not apply.
    by_rule: dict[Rule, Sequence[Finding]]
    #: Some rule ran out of budget, and gave an `error` for that.
    over_budget: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.by_rule.values() for finding in findings]

    @property
    def allowed(self) -> bool:
        return not any(finding.denies for finding in self.findings)

    @property
    def passed(self) -> int:
        return len(self.plan.rules) - len(self.by_rule)

    def results(self) -> Iterator[tuple[Rule, Result]]:
        """Each rule that applied, with the worst of its findings."""
        for rule in self.plan.rules:
            findings = self.by_rule.get(rule)
            if findings is None or findings:
                yield rule, worst(findings) if findings else "pass"


def worst(findings: Sequence[Finding]) -> Result:
    if len(findings) == 1:
        return findings[0].result
    return min((finding.result for finding in findings), key=_WORST_FIRST.index)


def decide(policies: PolicySet, request: Request, plan: Plan | None = None) -> Decision:
    """Raises only the lookups's `Pending`. `plan` saves the look-up where the caller has it already."""
    if plan is None:
        plan = policies.plan(request.target)
    request.find_pod(plan.pod_path, plan.prediction)
    decision = _run(plan, request, partial_steps(plan) if request.partial else plan.steps)
    if decision.by_rule:
        _refine(policies, decision, request)
        if request.target.operation == "UPDATE" and not (decision.over_budget and _is_first_try(request)):
            _apply_update_rule(policies, decision, request)
    if plan.indirect:
        _add_indirect(policies, decision, request, plan.indirect)
    return decision


def _add_indirect(policies: PolicySet, decision: Decision, request: Request, plan: Plan) -> None:
    """Add the findings of the rules that judge a write to a subresource as an update of the object itself."""
    if update := as_direct_update(request):
        direct = decide(policies, update, plan)
        decision.by_rule |= direct.by_rule
        decision.over_budget |= direct.over_budget
    else:
        decision.by_rule |= dict.fromkeys(plan.rules, ())


def _run(plan: Plan, request: Request, steps: Sequence[tuple[Rule, Check]]) -> Decision:
    by_rule: dict[Rule, Sequence[Finding]] = {}
    over_budget = False
    for rule, check in steps:
        # A budget for each, so that a costly rule that only audits cannot make a denying one fail.
        request.steps = request.budget
        try:
            findings = check(request)
            if findings is None:
                continue
        except OverBudget:
            over_budget = True
            if _is_first_try(request):
                break
            findings = [_unjudged(rule, request, "error", _OVER_BUDGET)]
        except UnknownError as undecided:
            findings = [_unjudged(rule, request, "unknown", str(undecided), undecided.hint)]
        except Exception as error:  # A broken rule has not passed, and must not hide the others.
            findings = [_unjudged(rule, request, "error", describe_error(error))]
        by_rule[rule] = findings
    return Decision(plan, by_rule, over_budget)


def _is_first_try(request: Request) -> bool:
    """Whether the budget is a small one, so that the caller will start again if it runs out."""
    return 0 < request.budget < FULL_BUDGET


def _unjudged(rule: Rule, request: Request, result: Result, message: str, fix: str = "") -> Finding:
    action = rule.action
    if rule.action_for:
        try:
            action = rule.action_for(request)
        except Exception:
            action = "Deny"
    return Finding(rule, result, action, message, fix=fix)


def _refine(policies: PolicySet, decision: Decision, request: Request) -> None:
    """Name each finding's container, keep secrets out of it, and apply exceptions."""
    for rule, findings in decision.by_rule.items():
        if findings and (len(findings) > 1 or findings[0].result != "skip"):
            _prepare(rule, decision.plan, request, findings)
            if policies.exceptions and (exceptions := policies.exceptions_for(rule, request.namespace)):
                request.steps = request.budget
                try:
                    matched = candidates(exceptions, request)
                    left = [exempt(matched, request, finding) for finding in findings]
                    if rule.stops_at_first:
                        _judge_the_rest(decision, request, matched, left)
                except OverBudget:
                    decision.over_budget = True
                    if _is_first_try(request):
                        return
                    left = [_unjudged(rule, request, "error", _TOO_MANY_EXCEPTIONS)]
                decision.by_rule[rule] = left


def _prepare(rule: Rule, plan: Plan, request: Request, findings: Sequence[Finding]) -> None:
    if request.pod_path is not None:
        for finding in findings:
            name_container(request, finding)
    if rule.confidential or request.target.kind == "Secret":
        redact(rule, plan, request, findings)


def _judge_the_rest(decision: Decision, request: Request, matched: list[Candidate], findings: list[Finding]) -> None:
    """While the last finding is excepted only for its container, add what the rule finds without such containers."""
    plan, rule = decision.plan, findings[0].rule
    narrowed = {each.name: each for each, _ in matched if each.containers or each.images}
    dropped: set[Code | None] = set()
    while exception := narrowed.pop(findings[-1].exception, None):
        dropped.update(code for code in map(code_of, request.containers) if code and exception.names(request, *code))
        rest = Remainder(request, lambda container: code_of(container) in dropped)
        again = _run(plan, rest.request, _steps(plan, request, [rule]))
        decision.over_budget = decision.over_budget or again.over_budget
        request.spend(len(matched) + rest.request.budget - rest.request.steps)
        found = [finding for finding in again.findings if finding.result != "skip"]
        for finding in found:
            rest.restore(finding)
        _prepare(rule, plan, request, found)
        # The containers that this exception covers are gone, so it covers nothing more.
        matched = [each for each in matched if each[0] is not exception]
        findings += [exempt(matched, request, finding) for finding in found]


def _steps(plan: Plan, request: Request, rules: Sequence[Rule]) -> list[tuple[Rule, Check]]:
    return [step for step in (partial_steps(plan) if request.partial else plan.steps) if step[0] in rules]


def _apply_update_rule(policies: PolicySet, decision: Decision, request: Request) -> None:
    denying = [
        rule
        for rule, findings in decision.by_rule.items()
        if findings and rule.on_existing != "deny" and any(finding.denies for finding in findings)
    ]
    if not denying or request.old_object is None:
        return
    old, plan = request.as_old_create(), decision.plan
    before = _run(plan, old, _steps(plan, request, [rule for rule in denying if rule.scope.selects(old.target)]))
    decision.over_budget = decision.over_budget or before.over_budget
    if before.by_rule:
        _refine(policies, before, old)
        excuse_existing(request, decision.by_rule, before.by_rule)
