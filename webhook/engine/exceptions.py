"""Compiled exceptions, and how they turn the findings that they cover into skips."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, Unknown, format_path
from webhook.base.times import rfc3339
from webhook.engine.lookups import Pending, UnknownError
from webhook.engine.offences import Excepted, all_excepted
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule, Scope
from webhook.expr.budget import OverBudget

#: What it costs of the budget to try one exception on a request, or on a container.
_MATCH_STEPS: Final = 10


class Search(Struct):
    """What exceptions are wanted for: some rules' findings on one request."""

    request: Request
    rules: Sequence[Rule]
    #: With their containers named. None stands for findings on any container.
    findings: Sequence[Finding] | None


#: Gives the texts of one sort, such as images, that exceptions could match. None if it cannot tell.
Texts: TypeAlias = Callable[[Search], Sequence[str] | None]
#: Texts of one sort, and the start and the stop of a slice of each.
Cut: TypeAlias = tuple[Texts, int, int | None]
#: An exception cannot match unless, for one of these pairs, the cut leaves that text.
Clue: TypeAlias = tuple[tuple[Cut, str], ...]


class CompiledException(Struct, eq=False, kw_only=True):
    """A PolicyException in Admit's format. It can name the rules of either policy format."""

    name: str
    reason: str
    #: Pairs of policy and rule. An empty rule stands for all of the policy's.
    rules: tuple[tuple[str, str], ...]
    scope: Scope
    #: The entry of `match` from which `scope` was compiled, as it is written.
    match: Object = {}
    #: What `scope` looks at, in the form of `Rule.reads`.
    reads: frozenset[Path] = frozenset()
    #: The only namespaces in which it can apply, where its match names them exactly. They index it.
    namespaces: tuple[str, ...] = ()
    containers: Callable[[str], bool] | None = None
    images: Callable[[str], bool] | None = None
    findings: tuple[Excepted, ...] = ()
    #: What follows from `scope`, `containers`, `images` and `findings`, for the index.
    clues: tuple[Clue, ...] = ()
    #: Seconds since 1970.
    expires: float | None = None
    file: str = ""
    line: int = 0
    #: Where its `match` is a list, the fields above are those of the first entry, and these stand for the others.
    later_entries: "tuple[CompiledException, ...]" = ()

    @property
    def entries(self) -> "tuple[CompiledException, ...]":
        return (self, *self.later_entries)

    def is_for(self, rule: Rule) -> bool:
        return (rule.policy.name, "") in self.rules or (rule.policy.name, rule.name) in self.rules

    def applies(self, request: Request) -> bool:
        """Whether it is in force for a request, `containers`, `images` and `findings` aside."""
        return not self.has_expired(request) and self.matches(request)

    def has_expired(self, request: Request) -> bool:
        return self.expires is not None and request.lookups.now() >= self.expires

    def matches(self, request: Request) -> bool:
        return self.scope.selects(request.target) and (self.scope.applies is None or self.scope.applies(request))

    def names(self, request: Request, container: JSON, image: JSON) -> bool:
        """Whether `containers` and `images` take in a container."""
        request.spend(_MATCH_STEPS)
        for matches, text in ((self.containers, container), (self.images, image)):
            if not matches:
                continue
            if type(text) is not str or not text:
                if request.partial:
                    raise UnknownError(f"whether exception {self.name} applies", "check the rendered manifest")
                return False
            request.spend(len(text) // 32)
            if not matches(text):
                return False
        return True

    def lists(self, request: Request, finding: Finding) -> bool:
        """Whether `findings` take in all that a finding stands for."""
        offences = finding.offences() if finding.offences else None
        listed = offences is not None and all_excepted(request, self.findings, offences)
        if isinstance(listed, Unknown):
            raise UnknownError(f"{format_path(listed.path)}, which exception {self.name} tests,", listed.hint)
        return listed


class EmbeddedException(Struct, frozen=True):
    """An exception that is compiled into the rules that it names, as Kyverno's are. The engine only lists it."""

    #: As `Finding.exception` spells it.
    name: str
    #: The names of the policies that it is for, whether or not they are loaded.
    policies: tuple[str, ...]
    #: It depends on a user, a subresource, an operation or conditions, so an audit cannot see every use of it.
    needs_live_request: bool


#: An exception whose match did not rule it out, and what that match raised, if anything.
Candidate: TypeAlias = tuple[CompiledException, Exception | None]


def candidates(exceptions: Iterable[CompiledException], request: Request) -> list[Candidate]:
    """Match a rule's exceptions against a request, once for all of its findings."""
    found: list[Candidate] = []
    for exception in exceptions:
        request.spend(_MATCH_STEPS)
        try:
            if exception.applies(request):
                found.append((exception, None))
                if not (exception.containers or exception.images or exception.findings):
                    break
        except Exception as error:
            found.append((exception, error))
    return found


def apply_exceptions(matched: Iterable[Candidate], request: Request, finding: Finding) -> Finding:
    """The finding as a `skip` if an exception covers it, or as an `unknown` or an `error` if one might."""
    if finding.result == "skip":
        return finding
    left = finding
    for exception, problem in matched:
        try:
            narrowed = exception.containers or exception.images
            if narrowed and not exception.names(request, finding.container, finding.image):
                continue
        except UnknownError as unknown:
            problem = unknown
        if narrowed and not finding.item:
            continue
        try:
            if exception.findings and not exception.lists(request, finding):
                continue
        except Exception as error:
            problem = error
        if problem is None:
            message = f"{finding.message} (excepted by {exception.name}: {exception.reason})"
            return structs.replace(finding, result="skip", message=message, exceptions=(exception.name,))
        request.spend(_MATCH_STEPS)
        left = finding.unmatched(f"exception {exception.name}", problem)
    return left


def name_expired(exceptions: Iterable[CompiledException], request: Request, findings: Sequence[Finding]) -> None:
    """Adds to the `fix` of each failure the exception that would cover it, had it not expired.

    That is only advice, so it waits for no look-up, and is left out where it cannot be worked out.
    """
    left = [finding for finding in findings if finding.result == "fail"]
    for exception in exceptions:
        if not left or request.steps <= 0:
            return
        with suppress(Exception, Pending, OverBudget):
            if not exception.has_expired(request):
                continue
            request.spend(_MATCH_STEPS)
            if not exception.matches(request):
                continue
            covered = [apply_exceptions([(exception, None)], request, each).result == "skip" for each in left]
            advice = f"renew the exception {exception.name}, which expired at {rfc3339(exception.expires or 0)}"
            for finding in compress(left, covered):
                finding.fix = f"{finding.fix.removesuffix('.')}; or {advice}" if finding.fix else advice
            left = [finding for finding, named in zip(left, covered, strict=True) if not named]
