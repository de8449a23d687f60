"""Decide one request by every rule that applies, so that one denial lists all there is to fix."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Final

from msgspec import Struct

from webhook.engine.containers import name_containers
from webhook.engine.display import describe_error
from webhook.engine.exceptions import Search, apply_exceptions, candidates, name_expired
from webhook.engine.indirect import as_direct_update
from webhook.engine.lookups import Pending, Questions, UnknownError
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Check, Finding, Result, Rule
from webhook.engine.secrets import redact
from webhook.engine.updates import FindingsByRule, apply_update_rule
from webhook.expr.budget import FULL_BUDGET, OverBudget

_WORST_FIRST: Final[tuple[Result, ...]] = ("fail", "error", "unknown", "skip")
OVER_BUDGET: Final = "evaluation ran out of budget: the object is too large for what the rule does with it"
_TOO_MANY_EXCEPTIONS: Final = "evaluation ran out of budget while trying the rule's exceptions on its findings"


class Decision(Struct):
    """What the rules of a plan say of one request."""

    plan: Plan
    #: The findings of each rule that did not pass. A rule with none did not apply.
    by_rule: FindingsByRule
    #: Some rule ran out of budget, and gave an `error` for that.
    over_budget: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.by_rule.values() for finding in findings]

    @property
    def allowed(self) -> bool:
        return not any(finding.denies for finding in self.findings)

    def results(self) -> Iterator[tuple[Rule, Result]]:
        """Each rule that applied, with the worst of its findings."""
        for rule in self.plan.rules:
            findings = self.by_rule.get(rule)
            if findings is None or findings:
                yield rule, worst(findings) if findings else "pass"


def worst(findings: Sequence[Finding]) -> Result:
    if len(findings) == 1 or findings[0].result == "fail":
        return findings[0].result
    return min((finding.result for finding in findings), key=_WORST_FIRST.index)


def decide(policies: PolicySet, request: Request, plan: Plan | None = None) -> Decision:
    """Run the rules, then apply exceptions and the update rule. `plan` saves looking up the request's plan.

    Raises nothing but `Pending`, with the questions of all the rules that are waiting for an answer.
    """
    if plan is None:
        plan = policies.plan(request.target)
    request.find_pod(plan.pod_path, plan.prediction)
    decision = _run(plan, request, plan.partial_steps() if request.partial else plan.steps)
    if decision.by_rule:
        _refine(policies, decision, request)
        if request.target.operation == "UPDATE" and not (decision.over_budget and _is_first_try(request)):
            apply_update_rule(request, decision.by_rule, partial(_replay, policies, decision))
    for fields, indirect in plan.indirect:
        if update := as_direct_update(request, fields):
            direct = decide(policies, update, indirect)
            decision.by_rule |= direct.by_rule
            decision.over_budget |= direct.over_budget
        else:
            decision.by_rule |= dict.fromkeys(indirect.rules, ())
    return decision


def _run(plan: Plan, request: Request, steps: Sequence[tuple[Rule, Check]]) -> Decision:
    by_rule: FindingsByRule = {}
    questions: Questions = {}
    over_budget = False
    for rule, check in steps:
        # A budget for each, so that a costly rule that only audits cannot make a denying one fail.
        request.steps = request.budget
        try:
            findings = check(request)
            if findings is None:
                continue
        except Pending as pending:
            pending.add_to(questions)
            continue
        except OverBudget:
            over_budget = True
            if _is_first_try(request):
                break
            findings = [_unevaluated(rule, request, "error", OVER_BUDGET)]
        except UnknownError as unknown:
            findings = [_unevaluated(rule, request, "unknown", str(unknown), unknown.hint)]
        except Exception as error:  # A broken rule has not passed, and must not hide the others.
            findings = [_unevaluated(rule, request, "error", describe_error(error))]
        by_rule[rule] = findings
    if questions:
        raise Pending(questions)
    return Decision(plan, by_rule, over_budget)


def _is_first_try(request: Request) -> bool:
    """Whether the budget is a small one, so that the caller will start again if it runs out."""
    return 0 < request.budget < FULL_BUDGET


def _unevaluated(rule: Rule, request: Request, result: Result, message: str, fix: str = "") -> Finding:
    try:
        action = rule.action_for(request) if rule.action_for else rule.action
    except Exception:
        action = "Deny"
    return Finding(rule, result, action, message, fix=fix)


def _refine(policies: PolicySet, decision: Decision, request: Request) -> None:
    """Name each finding's container, keep secrets out of it, and apply exceptions."""
    failed = []
    findings: list[Finding] = []
    for rule, own in decision.by_rule.items():
        if own and (len(own) > 1 or own[0].result != "skip"):
            failed.append(rule)
            findings += own
    if request.pod_path is not None:
        name_containers(request, findings)
    for rule in failed:
        if rule.may_see_secrets(request.target):
            redact(rule, decision.plan, request, decision.by_rule[rule])
    if failed and policies.exceptions:
        _apply_exceptions(policies, decision, Search(request, failed, findings))


def _apply_exceptions(policies: PolicySet, decision: Decision, search: Search) -> None:
    request, by_rule, found = search.request, decision.by_rule, None
    for rule in search.rules:
        request.steps = request.budget
        try:
            if found is None:  # One search serves all the rules.
                found = policies.exception_index.find(search)
            if own := [each for each in found if each.is_for(rule)]:
                if matched := candidates(own, request):
                    by_rule[rule] = [apply_exceptions(matched, request, finding) for finding in by_rule[rule]]
                name_expired(own, request, by_rule[rule])
        except OverBudget:
            decision.over_budget = True
            if _is_first_try(request):
                return
            by_rule[rule] = [_unevaluated(rule, request, "error", _TOO_MANY_EXCEPTIONS)]


def _replay(policies: PolicySet, decision: Decision, request: Request, rules: Collection[Rule]) -> FindingsByRule:
    steps = decision.plan.partial_steps() if request.partial else decision.plan.steps
    replayed = _run(decision.plan, request, [step for step in steps if step[0] in rules])
    _refine(policies, replayed, request)
    decision.over_budget |= replayed.over_budget
    return replayed.by_rule
