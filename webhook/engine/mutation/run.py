"""Change the object of a request: by Kyverno's mutators, and then by the remedies of the policies that ask for it.

Remedies come last so that they also reach what a mutator adds, such as a sidecar.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Final

from msgspec import Struct, structs

from webhook.base.changes import Change, difference
from webhook.base.data import JSON, Object, Path, dig, format_path
from webhook.engine.decide import OVER_BUDGET
from webhook.engine.display import describe_error
from webhook.engine.exceptions import apply_exceptions, candidates
from webhook.engine.lookups import Pending, UnknownError
from webhook.engine.mutation import protected
from webhook.engine.mutation.result import Alteration, Mutation, without_positions
from webhook.engine.mutator import Mutator, Outcome, can_change
from webhook.engine.plan import Plan, pod_path_of
from webhook.engine.policy_set import PolicySet
from webhook.engine.remedies.run import remedied
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule
from webhook.expr.budget import OverBudget
from webhook.kube.schema.decode import SchemaProblem, conform, is_usable

_OUT_OF_BUDGET: Final = Outcome("error", OVER_BUDGET)
_WITHHELD: Final = "the cause is withheld because the rule can read a Secret's data"
_IDENTITY: Final[tuple[Path, ...]] = (("apiVersion",), ("kind",), ("metadata", "namespace"))


def mutate(policies: PolicySet, request: Request, plan: Plan | None = None) -> Mutation:
    """What admission makes of a request's whole object. `plan` is one of `policies.mutating`.

    Raises nothing but `Pending`.
    """
    plan = plan or policies.mutating.plan(request.target)
    mutation = Mutation(plan, dict.fromkeys(plan.rules, ()), sent=request.object, object=request.object)
    rules = [rule for rule, _ in plan.steps if can_change(rule, request.target.operation, request.target.subresource)]
    if rules and not protected.is_left_alone(request):
        run = _Run(policies, request, mutation, policies.plan(request.target).pod_path or plan.pod_path)
        mutators = [rule for rule in rules if isinstance(rule, Mutator)]
        # A policy's late mutators are a series of their own, whether or not other policies come between.
        for _, own in groupby(mutators, lambda mutator: (mutator.late, mutator.policy.name)):
            run.run_policy([*own])
        run.run_remedies([rule for rule in rules if rule.mutates])
        run.finish()
    return mutation


class _Run(Struct):
    """Fills in the `Mutation` of one request."""

    policies: PolicySet
    request: Request
    mutation: Mutation
    pod_path: Path | None

    def _request_for(self, value: Object | None) -> Request:
        """Always made from the first request, whose budget a server takes away when time runs short."""
        return self.request.replace(object=value)

    def run_policy(self, mutators: Sequence[Mutator]) -> None:
        """Run one policy's mutators. If one of them cannot be evaluated, none of their changes is kept."""
        mutation = self.mutation
        before = self._request_for(mutation.object)
        after, outcomes = run_mutators(mutators, before, self._vetted)
        made, value = [], before.object
        for mutator, outcome in outcomes.items():
            if outcome.object is not None:
                made.append(self._alteration(mutator, difference(value, outcome.object)))
                value = outcome.object
            else:
                mutation.by_rule[mutator] = [_finding(mutator, outcome)]
                mutation.over_budget |= outcome is _OUT_OF_BUDGET
        if not made or any(outcome.result in ("error", "unknown") for outcome in outcomes.values()):
            return
        if self.request.target.operation == "UPDATE":
            again = run_mutators(mutators, self._request_for(value), self._vetted)[0]
            if difference(value, again.object):
                # It would change the stored object anew with every update, as by adding another prefix.
                value = protected.only_where_written(before, after.subject)
        mutation.object = value
        mutation.made += made

    def _vetted(self, mutator: Mutator, request: Request, outcome: Outcome) -> Outcome:
        """The outcome after Admit's own exceptions, and after a look at what it changes."""
        if outcome.result != "skip" and self.policies.exceptions:
            doubt = Finding(mutator, "fail", mutator.action, "the object is not changed")
            exceptions = self.policies.exceptions_for(mutator, request, [doubt])
            left = apply_exceptions(candidates(exceptions, request), request, doubt)
            if left.result == "skip" or left.result == "error" or left.result == "unknown":
                return Outcome(left.result, left.message, exceptions=left.exceptions, fix=left.fix)
        if outcome.object is None:
            return outcome
        if protected.only_repeats(request.object, difference(request.object, outcome.object)):
            return Outcome("skip", "the object has these items already")
        if fault := _fault_in(outcome.object, request):
            # The API server would fail the request on such a patch, whatever the failure policy.
            return Outcome("error", f"the changed object is not valid: {fault}")
        return outcome

    def run_remedies(self, rules: Sequence[Rule]) -> None:
        if not rules:
            return
        request = self._request_for(self.mutation.object)
        request.find_pod(self.pod_path)
        asking = {rule for rule in rules if rule.mutates and rule.mutates(request)}
        if not asking:
            return
        closed = protected.closed_paths(self.request, self.pod_path)

        def wanted(request: Request, finding: Finding) -> bool:
            return finding.rule in asking and not any(finding.path[: len(path)] == path for path in closed)

        result = remedied(self.policies, request, request_for=self._request_for, wanted=wanted)
        self.mutation.object = result.object
        self.mutation.over_budget |= result.over_budget
        by_rule: dict[Rule, list[Change]] = {}
        for each in result.made:
            by_rule.setdefault(each.finding.rule, []).extend(each.changes)
        self.mutation.made += [self._alteration(rule, changes) for rule, changes in by_rule.items()]

    def _alteration(self, rule: Rule, changes: Sequence[Change]) -> Alteration:
        return Alteration(rule, changes, secret=rule.may_see_secrets(self.request.target))

    def finish(self) -> None:
        """Take back what the request must not bring, and keep only the alterations of which something is left."""
        mutation = self.mutation
        if mutation.object is None or not mutation.made:
            return
        mutation.object = protected.permitted(self.request, mutation.object, self.pod_path)
        mutation.changes = difference(mutation.sent, mutation.object)
        if self.request.target.operation == "UPDATE" or not mutation.changes:
            # List positions shift from one rule to the next, so fields are compared without them.
            fields = {without_positions(change.path) for change in mutation.changes}
            starts = {field[:length] for field in fields for length in range(len(field))}

            def is_left(change: Change) -> bool:
                keys = without_positions(change.path)
                return keys in starts or any(keys[:length] in fields for length in range(len(keys) + 1))

            left = (structs.replace(each, changes=[*filter(is_left, each.changes)]) for each in mutation.made)
            mutation.made = [each for each in left if each.changes]
        for each in mutation.made:
            del mutation.by_rule[each.rule]


def _finding(mutator: Mutator, outcome: Outcome) -> Finding:
    finding = Finding(mutator, outcome.result, mutator.action, outcome.message, fix=outcome.fix)
    finding.exceptions = outcome.exceptions
    return finding


def _fault_in(new: Object, request: Request) -> str:
    """Why the API server would not take a request's object with these changes. Empty if it would."""
    old = request.subject
    fixed = (*_IDENTITY, ("metadata", "name")) if request.target.operation == "UPDATE" else _IDENTITY
    if changed := [path for path in fixed if dig(old, path) and dig(new, path) != dig(old, path)]:
        return f"{format_path(changed[0])} cannot change"
    faults = _unusable(new)
    return faults[0].message if faults and not _unusable(old) else ""


def _unusable(value: JSON) -> list[SchemaProblem]:
    problems: list[SchemaProblem] = []
    if type(value.get("apiVersion")) is type(value.get("kind")) is str:
        conform(value, problems)
    return [each for each in problems if not is_usable([each])]


def run_mutators(
    mutators: Iterable[Mutator],
    request: Request,
    vetted: Callable[[Mutator, Request, Outcome], Outcome] = lambda mutator, request, outcome: outcome,
) -> tuple[Request, dict[Mutator, Outcome]]:
    """Run one policy's mutators in order, each on the output of the last. Raises nothing but `Pending`.

    Returns the request with the new object, and the outcome of each mutator that applied, as `vetted` left it.
    """
    policy_input, pod_path = request, pod_path_of(request.target, ())
    request.find_pod(pod_path)
    outcomes: dict[Mutator, Outcome] = {}
    for mutator in mutators:
        if mutator.scope.selects(request.target) and (outcome := _outcome(mutator, request, policy_input, vetted)):
            outcomes[mutator] = outcome
            if outcome.object is not None:
                request = request.replace(object=outcome.object)
                request.find_pod(pod_path)
                if mutator.ends_policy:
                    break
    return request, outcomes


def _outcome(
    mutator: Mutator, request: Request, policy_input: Request, vetted: Callable[[Mutator, Request, Outcome], Outcome]
) -> Outcome | None:
    request.steps = request.budget
    try:
        if mutator.scope.applies and not mutator.scope.applies(request):
            return None
        if (version := mutator.scope.version_for(request.target)) != request.target.version:
            raise UnknownError(f"the object as {version}", "write the object in the version that the rule reads")
        if request.partial:
            raise UnknownError("the whole object", "a mutate rule needs it: check the rendered manifest")
        outcome = vetted(mutator, request, mutator.apply(request, policy_input))
    except Pending:
        raise
    except OverBudget:
        return _OUT_OF_BUDGET
    except UnknownError as unknown:
        outcome = Outcome("unknown", str(unknown), fix=unknown.hint)
    except Exception as error:  # A broken rule must not hide the others.
        outcome = Outcome("error", describe_error(error))
    if outcome.result in ("error", "unknown") and mutator.may_see_secrets(request.target):
        return Outcome(outcome.result, _WITHHELD)
    return outcome
