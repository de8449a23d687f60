"""Applies the remedies of an object's failing findings. `admit fix`, `admit test` and mutation all come here.

No remedy is taken on trust: the changed object is decided again, and `Trials` keeps only what made it better.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from msgspec import Struct, structs

from webhook.base.changes import Change
from webhook.base.data import Object, Path, format_path
from webhook.engine.decide import Decision, decide
from webhook.engine.display import describe_change, describe_error
from webhook.engine.lookups import UnknownError
from webhook.engine.policy_set import PolicySet
from webhook.engine.remedies.drafts import Draft, Drafted, Held, Reason
from webhook.engine.remedies.trials import Proposal, State, Trials
from webhook.engine.request import Request
from webhook.engine.rule import Edit, Finding, Rule
from webhook.engine.target import Target
from webhook.expr.budget import OverBudget


class Made(Struct):
    """A finding that its remedy put right."""

    finding: Finding
    #: Empty if the remedy of another finding had made them.
    changes: list[Change]
    #: What to try out before relying on the changes.
    cautions: tuple[str, ...]
    #: The changes in words, without what may be a secret.
    summary: str


class Left(Struct):
    """A finding that remains."""

    finding: Finding
    reason: Reason
    why: str


class Remedied(Struct):
    #: What was given, itself, if nothing changed.
    object: Object
    #: The series that leads from what was given to `object`.
    changes: list[Change]
    made: list[Made]
    left: list[Left]
    #: The request for `object`, and its decision.
    request: Request
    decision: Decision
    #: A rule or a remedy ran out of budget, so a larger one may remedy more.
    over_budget: bool


def remedied(
    policies: PolicySet,
    request: Request,
    *,
    written: Object | None = None,
    request_for: Callable[[Object], Request] | None = None,
    decider: Callable[[Request], Decision] | None = None,
    is_known_to_fit: Callable[[Request], bool] = lambda request: False,
    wanted: Callable[[Request, Finding], bool] = lambda request, finding: True,
    defaulted: Callable[[Path], bool] = lambda path: False,
    overwrite: bool = False,
) -> Remedied:
    """Decide a request, and remedy each `wanted` failure that no exception covers. Raises nothing but `Pending`.

    `written` is the object as its author wrote it, if the request's has defaults too, and `request_for` makes the
    request for a changed one, which `is_known_to_fit` its schema if that has checked it. `defaulted` picks out defaults
    that `written` has all the same. Any other value of it changes only with `overwrite`, and then only where filling in
    is not enough.
    """
    decider = decider or partial(decide, policies)
    state = State(request.subject if written is None else written, request, decider(request))
    request_for = request_for or (lambda changed: request.replace(object=changed))
    trials = Trials(policies, request_for, decider, is_known_to_fit, defaulted)
    changes: list[Change] = []
    made: list[Made] = []
    # One remedy can clear the way for another. Each round leaves fewer findings, so the rounds end.
    while True:
        proposals = [Proposal(each) for each in state.objections if wanted(state.request, each)]
        for proposal in proposals:
            try:
                proposal.edits = _edits_of(proposal.finding, state)
            except Held as held:
                proposal.hold(held)
            except OverBudget:
                trials.over_budget, proposal.held = True, Held("error", "the remedy ran out of budget")
        ready = [each for each in proposals if not each.held]
        success = trials.best(state, list(_screened(ready, state, defaulted, overwrite, keep=True)), keep=True)
        if success is None:
            replacing = _screened([each for each in ready if each.keeps], state, defaulted, overwrite, keep=False)
            success = trials.best(state, list(replacing), keep=False)
        if success is None:
            left = [Left(each.finding, each.held.reason, str(each.held)) for each in proposals if each.held]
            over_budget = trials.over_budget or state.decision.over_budget
            return Remedied(state.written, changes, made, left, state.request, state.decision, over_budget)
        changes += success.changes
        made += [_made(finding, drafted, request) for finding, drafted in success.drafted]
        state = success.state


def _edits_of(finding: Finding, state: State) -> Sequence[Edit]:
    """The edits that a finding's remedy asks for. Raises `Held`."""
    rule, request = finding.rule, state.request
    if rule.remedy is None:
        raise Held("no-remedy", "the rule has no remedy")
    if finding.result != "fail":
        raise Held("unknown" if finding.result == "unknown" else "error", "the rule could not be decided")
    if state.decision.over_budget:
        raise Held("error", "a rule ran out of budget, so a change could not be checked")
    version = _version_read(rule, request.target)
    if request.object is None or version is None or request.target.operation == "CONNECT":
        raise Held("not-written", "the request does not write the object")
    if version != request.target.version:
        raise Held("not-written", f"the rule reads {structs.replace(request.target, version=version).api_version}")
    if finding.bindings is None:
        raise Held("error", "no remedy runs for a rule that reads a Secret's data")
    request.steps = request.budget
    try:
        return rule.remedy(request, finding)
    except UnknownError as unknown:
        raise Held("unknown", str(unknown)) from None
    except Exception as error:
        withheld = request.target.kind == "Secret"
        raise Held("error", "the remedy failed" + ("" if withheld else f": {describe_error(error)}")) from None


@lru_cache(maxsize=64)
def _version_read(rule: Rule, target: Target) -> str | None:
    """The version in which a rule reads a target's object. None if it does not select the target itself."""
    return rule.scope.version_for(target) if rule.scope.selects(target) else None


def _screened(
    proposals: Sequence[Proposal], state: State, defaulted: Callable[[Path], bool], overwrite: bool, keep: bool
) -> Iterator[Proposal]:
    """The proposals that are worth a trial. Each of the others is told why it is not."""
    for proposal in proposals:
        try:
            drafted = Draft(state.request, state.written, defaulted, keep).add(proposal.edits)
            proposal.keeps = drafted.kept
            if drafted.replaced and not overwrite:
                field = format_path(drafted.replaced[0])
                raise Held("overwrite", f"the remedy would override {field}, which the author set")
            if not proposal.edits:
                raise Held("no-remedy", "the remedy has no step for this case")
            if not drafted.changes:
                raise Held("ineffective", "the remedy changes nothing")
        except Held as held:
            proposal.hold(held)
        else:
            proposal.changes = drafted.changes
            yield proposal


def _made(finding: Finding, drafted: Drafted, request: Request) -> Made:
    summary = ", ".join(describe_change(change, request.target.kind != "Secret") for change in drafted.changes)
    return Made(finding, drafted.changes, tuple(dict.fromkeys(drafted.cautions)), summary)
