"""A rule that changes the object of a request, and how the mutators of one policy run in turn."""

from collections.abc import Callable, Iterable
from typing import Final, Literal

from msgspec import Struct

from webhook.base.data import Object, Path
from webhook.engine.display import describe_error
from webhook.engine.lookups import Pending, Source, UnknownError
from webhook.engine.policy_set import pod_path_of
from webhook.engine.request import Request
from webhook.engine.rule import EVERYTHING, Action, PolicyInfo, Scope
from webhook.expr.budget import OverBudget

_OVER_BUDGET: Final = "evaluation ran out of budget: the object is too large for what the rule does with it"
_WITHHELD: Final = "the cause is withheld because the rule can read a Secret's data"


class Outcome(Struct, frozen=True):
    """What one mutator made of a request. It passes only if it changed the object."""

    result: Literal["pass", "skip", "error", "unknown"]
    message: str = ""
    #: For a pass, the new object. It shares parts with the old one and with the policy, so never change it in place.
    object: Object | None = None
    #: The names of the exceptions that made this a `skip`.
    exceptions: tuple[str, ...] = ()
    #: For an `unknown`, how to supply what is missing.
    fix: str = ""


class Mutator(Struct, eq=False, kw_only=True):
    """One compiled mutate rule. The fields that `Rule` also has mean the same."""

    policy: PolicyInfo
    name: str
    scope: Scope
    #: Takes a request that `scope` lets through, and that request as it was before any mutator of the policy ran.
    apply: Callable[[Request, Request], Outcome]
    #: What an `error` does to the request.
    on_error: Action = "Deny"
    #: Once it has changed the object, the policy's later mutators do not run.
    ends_policy: bool = False
    #: All that it looks at or writes. `apply` still needs the whole object, since it returns the whole.
    reads: frozenset[Path] = EVERYTHING
    sources: tuple[Source, ...] = ()
    confidential: bool = False
    needs_live_request: str = ""
    admission: bool = True

    @property
    def full_name(self) -> str:
        return f"{self.policy.name}/{self.name}"


def run_mutators(mutators: Iterable[Mutator], request: Request) -> tuple[Request, dict[Mutator, Outcome]]:
    """Run one policy's mutators in order, each on the output of the last. Raises nothing but `Pending`.

    Returns the request with the new object, and the outcome of each mutator that applied.
    """
    policy_input = request
    request.find_pod(pod_path_of(request.target, ()))
    outcomes: dict[Mutator, Outcome] = {}
    for mutator in mutators:
        if mutator.scope.selects(request.target) and (outcome := _outcome(mutator, request, policy_input)):
            outcomes[mutator] = outcome
            if outcome.object is not None:
                request = request.replace(object=outcome.object)
                if mutator.ends_policy:
                    break
    return request, outcomes


def _outcome(mutator: Mutator, request: Request, policy_input: Request) -> Outcome | None:
    request.steps = request.budget
    try:
        if mutator.scope.applies and not mutator.scope.applies(request):
            return None
        outcome = mutator.apply(request, policy_input)
    except Pending:
        raise
    except OverBudget:
        return Outcome("error", _OVER_BUDGET)
    except UnknownError as unknown:
        outcome = Outcome("unknown", str(unknown), fix=unknown.hint)
    except Exception as error:  # A broken rule must not hide the others.
        outcome = Outcome("error", describe_error(error))
    if outcome.result in ("error", "unknown") and (mutator.confidential or request.target.kind == "Secret"):
        return Outcome(outcome.result, _WITHHELD)
    return outcome
