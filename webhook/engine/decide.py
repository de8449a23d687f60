"""Judge one request by every rule that applies, so that one denial lists all there is to fix."""

from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct, structs

from webhook.data import Unknown, dig, expand, find_unknown, without_unknowns
from webhook.engine.finding import Finding, Result
from webhook.engine.policy_set import Plan, PolicySet, guarded
from webhook.engine.request import Request
from webhook.engine.rule import Check, Rule
from webhook.engine.secrets import redact
from webhook.engine.updates import excuse_existing
from webhook.engine.world import CallFailed, Undecided
from webhook.expr.budget import FULL_BUDGET, OverBudget
from webhook.expr.errors import EvaluationError
from webhook.kube.workloads import CONTAINER_LISTS

_WORST_FIRST: Final[tuple[Result, ...]] = ("fail", "error", "unknown", "skip")
_OVER_BUDGET: Final = "evaluation ran out of budget: the object is too large for what the rule does with it"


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
    """Raises only the world's `Pending`. `plan` saves the look-up where the caller has it already."""
    if plan is None:
        plan = policies.plan(request.target)
    request.find_pod(plan.pod_path)
    decision = _run(plan, request, _partial_steps(plan) if request.partial else plan.steps)
    if decision.by_rule:
        _refine(policies, decision, request)
        if request.target.operation == "UPDATE" and not decision.over_budget and not decision.allowed:
            _apply_update_rule(policies, decision, request)
    return decision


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
            if 0 < request.budget < FULL_BUDGET:
                break  # A first try on a small budget, whose result the caller will not use.
            findings = [_unjudged(rule, request, "error", _OVER_BUDGET)]
        except Undecided as undecided:
            findings = [_unjudged(rule, request, "unknown", str(undecided), undecided.hint)]
        except Exception as error:  # A broken rule has not passed, and must not hide the others.
            findings = [_unjudged(rule, request, "error", describe_error(error))]
        by_rule[rule] = findings
    return Decision(plan, by_rule, over_budget)


def describe_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the data is nested too deeply"
    return str(error) if isinstance(error, EvaluationError | CallFailed | ValueError) else repr(error)


def _unjudged(rule: Rule, request: Request, result: Result, message: str, fix: str = "") -> Finding:
    action = rule.action
    if rule.action_for:
        try:
            action = rule.action_for(request)
        except Exception:
            action = "Deny"
    return Finding(rule, result, action, message, fix=fix)


def _partial_steps(plan: Plan) -> list[tuple[Rule, Check]]:
    def unless_hidden(rule: Rule) -> Check:
        def check(request: Request) -> Sequence[Finding] | None:
            for path in sorted(plan.reads_of(rule), key=repr):
                for _, value in expand(request.subject, path):
                    if hole := find_unknown(value):
                        return [hidden(rule, hole)]
            objects = without_unknowns(request.object), without_unknowns(request.old_object)
            known = Request(request.target, *objects, request.namespace, request.name, request.world, request.fields)
            known.find_pod(plan.pod_path)
            return guarded(rule, rule.check)(known)

        return check

    return [
        (rule, guarded(rule, rule.check_partial) if rule.check_partial else unless_hidden(rule)) for rule in plan.rules
    ]


def hidden(rule: Rule, hole: Unknown, also: str = "") -> Finding:
    """The finding of a rule whose outcome depends on a hole. `also` is what is known besides."""
    finding = Finding(rule, "unknown", rule.action, "", hole.path, fix=hole.hint)
    finding.message = f"{also}{finding.field or 'a value'} is not known"
    return finding


def _refine(policies: PolicySet, decision: Decision, request: Request) -> None:
    """Name each finding's container, keep secrets out of it, and apply exceptions."""
    secret = request.target.kind == "Secret"
    for rule, findings in decision.by_rule.items():
        if not findings or (len(findings) == 1 and findings[0].result == "skip"):
            continue
        if request.pod_path is not None:
            for finding in findings:
                _name_container(request, finding)
        if secret or rule.confidential:
            redact(rule, decision.plan, findings)
        if policies.exemptions:
            decision.by_rule[rule] = [_exempt(policies, request, finding) for finding in findings]


def _name_container(request: Request, finding: Finding) -> None:
    path = finding.item or finding.path
    start = len(request.pod_path or ())
    if len(path) < start + 3 or path[start] != "spec" or path[:start] != request.pod_path:
        return
    key = path[start + 1]
    if key == "volumes" or key in CONTAINER_LISTS:
        item = dig(request.pod, path[start : start + 3])
        if type(item) is dict:
            name, image = item.get("name"), item.get("image")
            if key == "volumes":
                name, image = None, dig(image, ("reference",))
            finding.container = name if type(name) is str else ""
            finding.image = image if type(image) is str else ""


def _exempt(policies: PolicySet, request: Request, finding: Finding) -> Finding:
    if finding.result == "skip":
        return finding
    doubt = None
    for exemption in policies.exemptions_for(finding.rule, request.namespace):
        try:
            if exemption.covers(request, finding):
                message = f"{finding.message} (excepted by {exemption.name}: {exemption.reason})"
                return structs.replace(finding, result="skip", message=message, exception=exemption.name)
        except Undecided as undecided:
            doubt = undecided
    return finding.doubted(doubt) if doubt else finding


def _apply_update_rule(policies: PolicySet, decision: Decision, request: Request) -> None:
    if request.old_object is None:
        return
    old = request.as_old_create()
    denying = {
        rule
        for rule, findings in decision.by_rule.items()
        if rule.on_existing != "deny" and any(finding.denies for finding in findings) and rule.scope.selects(old.target)
    }
    steps = _partial_steps(decision.plan) if request.partial else decision.plan.steps
    before = _run(decision.plan, old, [step for step in steps if step[0] in denying])
    decision.over_budget = before.over_budget
    if not before.over_budget:
        _refine(policies, before, old)
        excuse_existing(request, decision.by_rule, before.by_rule)
