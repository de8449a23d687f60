"""Tries remedies out: makes their changes on a copy, decides that, and refuses whatever does harm or does not help."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Final

from msgspec import Struct

from webhook.base.changes import Change
from webhook.base.data import Object, Path, dig
from webhook.base.errors import InputError
from webhook.base.partial_data import items_at
from webhook.engine.containers import container_path, name_containers
from webhook.engine.decide import Decision
from webhook.engine.exceptions import apply_exceptions, candidates
from webhook.engine.policy_set import PolicySet
from webhook.engine.remedies.drafts import Draft, Drafted, Held
from webhook.engine.request import Request
from webhook.engine.rule import Edit, Finding, Rule
from webhook.expr.budget import OverBudget
from webhook.kube.conflicts import INHERITED, conflicts
from webhook.kube.schema.decode import SchemaProblem, conform
from webhook.kube.workloads import CONTAINER_LISTS

#: How often one object may be decided again. Most need one trial, since all their remedies are tried together first.
_MAX_TRIALS: Final = 200


class Proposal(Struct, eq=False):
    """A finding on its way to being remedied."""

    finding: Finding
    edits: Sequence[Edit] = ()
    #: What the edits come to on their own, and the author's fields that were kept from them.
    changes: Sequence[Change] = ()
    keeps: Sequence[Path] = ()
    held: Held | None = None

    def hold(self, held: Held) -> None:
        # Its frames lead back here, and with the collector off such a cycle would keep the whole object in memory.
        held.__traceback__ = held.__context__ = None
        self.held = held


class State:
    """An object as it is written, with its request and its decision."""

    def __init__(self, written: Object, request: Request, decision: Decision) -> None:
        self.written, self.request, self.decision = written, request, decision
        self.objections = [each for each in decision.findings if each.result != "skip"]
        self.excepted = [each for each in decision.findings if each.exceptions]

    @cached_property
    def misfits(self) -> list[str]:
        """Where the object does not fit its schema."""
        request, problems = self.request, list[SchemaProblem]()
        conform({**self.written, "apiVersion": request.target.api_version, "kind": request.target.kind}, problems)
        return [each.message for each in problems]

    @cached_property
    def conflicts(self) -> list[str]:
        return [*conflicts(self.request.subject, self.request.pod_path)]


class Success(Struct):
    state: State
    changes: list[Change]
    drafted: list[tuple[Finding, Drafted]]


class Trials:
    """The trials for one object. The arguments are those of `remedied`."""

    def __init__(
        self,
        policies: PolicySet,
        request_for: Callable[[Object], Request],
        decider: Callable[[Request], Decision],
        is_known_to_fit: Callable[[Request], bool],
        defaulted: Callable[[Path], bool],
    ) -> None:
        self._policies, self._request_for, self._decider, self._defaulted = policies, request_for, decider, defaulted
        self._is_known_to_fit, self._count = is_known_to_fit, 0
        self.over_budget = False

    def best(self, state: State, proposals: Sequence[Proposal], keep: bool) -> Success | None:
        """The result of as many proposals as go together. One that fails on its own is told why."""
        if self._policies.exceptions:
            proposals = [each for each in proposals if self._spares_exceptions(state.request, each)]
        passed = list(self._sift(state, proposals, keep)) if proposals else []
        if len(passed) > 1:
            try:
                return self._try(state, [each for group, _ in passed for each in group], keep)
            except Held:
                pass  # They get in each other's way, so the first goes alone.
        return passed[0][1] if passed else None

    def _sift(
        self, state: State, group: Sequence[Proposal], keep: bool
    ) -> Iterator[tuple[Sequence[Proposal], Success]]:
        """The parts of a group that pass. A rule's findings stay together longest, as some can only change together."""
        try:
            yield group, self._try(state, group, keep)
        except Held as held:
            if len(group) == 1 or self._count > _MAX_TRIALS or self.over_budget:
                for proposal in group:
                    proposal.hold(held)
                return
            borders = [at for at in range(1, len(group)) if group[at].finding.rule is not group[at - 1].finding.rule]
            middle = borders[len(borders) // 2] if borders else len(group) // 2
            yield from self._sift(state, group[:middle], keep)
            yield from self._sift(state, group[middle:], keep)

    def _try(self, before: State, group: Sequence[Proposal], keep: bool) -> Success:
        """Make the changes of some proposals. Raises `Held` unless that helps and does no harm."""
        self._count += 1
        if self._count > _MAX_TRIALS:
            raise Held("error", f"the object's remedies need more than {_MAX_TRIALS} trials")
        draft = Draft(before.request, before.written, self._defaulted, keep)
        drafted = [(each.finding, draft.add(each.edits)) for each in group]
        written, changes = draft.finish()
        try:
            request = self._request_for(written)
        except InputError as error:
            raise Held("error", f"after the remedy, {error.problems[0].message}") from None
        after = State(written, request, self._decider(request))
        if after.decision.over_budget:
            self.over_budget = True
            raise Held("error", "a rule ran out of budget, so the change could not be checked")
        may_misfit = not self._is_known_to_fit(request)
        if may_misfit and after.misfits and (misfit := _first_new(after.misfits, before.misfits)):
            raise Held("error", f"after the remedy, {misfit}")
        if after.conflicts and (conflict := _first_new(after.conflicts, before.conflicts)):
            raise Held("invalid", f"after the remedy, {conflict}")
        for rule, _ in _counted(before.excepted) - _counted(after.excepted) if before.excepted else ():
            raise Held("exception", f"the remedy would change what an exception to {rule.full_name} covers")
        if after.objections:
            cured = _counted(each.finding for each in group)
            unexpected = _counted(after.objections) - (_counted(before.objections) - cured)
            if not unexpected.keys().isdisjoint(cured):
                raise Held("ineffective", "the remedy does not make the rule pass")
            for rule, _ in unexpected:
                raise Held("breaks", f"after the remedy, {rule.full_name} would object")
        return Success(after, changes, drafted)

    def _spares_exceptions(self, request: Request, proposal: Proposal) -> bool:
        """Whether no container that would inherit a change is excepted from the policy. It need have no finding."""
        rules = self._policies.by_policy[proposal.finding.rule.policy.name]
        heirs = dict.fromkeys(heir for change in proposal.changes for heir in _heirs(request, change.path))
        try:
            covered = next((each for rule in rules if heirs for each in self._covered(request, rule, [*heirs])), None)
        except OverBudget:
            self.over_budget, proposal.held = True, Held("error", "the exceptions ran out of budget")
            return False
        if covered:
            why = f'container "{covered.container}" would inherit the change, and an exception covers it'
            proposal.held = Held("exception", why)
        return covered is None

    def _covered(self, request: Request, rule: Rule, containers: Sequence[Path]) -> Iterator[Finding]:
        """A made-up finding for each container that an exception to a rule covers, or may cover."""
        request.steps = request.budget
        findings = [Finding(rule, "fail", rule.action, "", item=path, offences=list) for path in containers]
        name_containers(request, findings)
        matched = candidates(self._policies.exceptions_for(rule, request, findings), request)
        return (each for each in findings if apply_exceptions(matched, request, each).result != "fail")


def _counted(findings: Iterable[Finding]) -> Counter[tuple[Rule, str]]:
    """Findings by rule and container, since their paths and messages change with the object."""
    return Counter((each.rule, each.container) for each in findings)


def _first_new(faults: list[str], earlier: list[str]) -> str:
    known = set(earlier)
    return next((each for each in faults if each not in known), "")


def _heirs(request: Request, path: Path) -> Iterator[Path]:
    """The containers that a change to the pod's `securityContext` or `resources` bears on."""
    spec = (*(request.pod_path or ()), "spec")
    setting = path[len(spec) : len(spec) + 2]
    if request.pod_path is None or path[: len(spec)] != spec or container_path(request, path):
        return
    if setting in INHERITED or setting == ("securityContext",) or setting[:1] == ("resources",):
        for key in CONTAINER_LISTS:
            for index, container in enumerate(items_at(dig(request.subject, spec), key)):
                if setting not in INHERITED or dig(container, setting) is None:
                    yield (*spec, key, index)
