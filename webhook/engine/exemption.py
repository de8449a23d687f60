"""A PolicyException, compiled."""

from collections.abc import Callable, Iterable
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.data import JSON, Path
from webhook.engine.finding import Finding, describe_error
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.world import Undecided

#: What it costs of the budget to try one exemption on a request, or on a container.
_MATCH_STEPS: Final = 10


class Exemption(Struct, eq=False, kw_only=True):
    name: str
    reason: str
    #: Pairs of policy and rule. An empty rule stands for all of the policy's.
    rules: tuple[tuple[str, str], ...]
    scope: Scope
    #: What `scope` looks at, in the form of `Rule.reads`.
    reads: frozenset[Path] = frozenset()
    #: The only namespaces in which it can apply, where its match names them exactly. They index it.
    namespaces: tuple[str, ...] = ()
    containers: Callable[[str], bool] | None = None
    images: Callable[[str], bool] | None = None
    #: Seconds since 1970.
    expires: float | None = None
    file: str = ""
    line: int = 0

    def applies(self, request: Request) -> bool:
        """Whether it is in force for a request, `containers` and `images` aside."""
        if self.expires is not None and request.world.now() >= self.expires:
            return False
        return self.scope.selects(request.target) and (self.scope.applies is None or self.scope.applies(request))

    def names(self, request: Request, container: JSON, image: JSON) -> bool:
        """Whether `containers` and `images` take in a container."""
        request.spend(_MATCH_STEPS)
        for matches, text in ((self.containers, container), (self.images, image)):
            if not matches:
                continue
            if type(text) is not str or not text:
                if request.partial:
                    raise Undecided(f"whether exception {self.name} applies", "check the rendered manifest")
                return False
            request.spend(len(text) // 32)
            if not matches(text):
                return False
        return True


#: An exemption whose match did not rule it out, and what that match raised, if anything.
Candidate: TypeAlias = tuple[Exemption, Exception | None]


def candidates(exemptions: Iterable[Exemption], request: Request) -> list[Candidate]:
    """Match a rule's exemptions against a request, once for all of its findings."""
    found: list[Candidate] = []
    for exemption in exemptions:
        request.spend(_MATCH_STEPS)
        try:
            if exemption.applies(request):
                found.append((exemption, None))
                if not (exemption.containers or exemption.images):
                    break
        except Exception as error:
            found.append((exemption, error))
    return found


def exempt(matched: Iterable[Candidate], request: Request, finding: Finding) -> Finding:
    """The finding as a `skip` if an exemption covers it, or as an `unknown` or an `error` if one might."""
    if finding.result == "skip":
        return finding
    left = finding
    for exemption, problem in matched:
        try:
            narrowed = exemption.containers or exemption.images
            if narrowed and not exemption.names(request, finding.container, finding.image):
                continue
        except Undecided as undecided:
            problem = undecided
        if narrowed and not finding.is_about_one:
            continue
        if problem is None:
            message = f"{finding.message} (excepted by {exemption.name}: {exemption.reason})"
            return structs.replace(finding, result="skip", message=message, exception=exemption.name)
        request.spend(_MATCH_STEPS)
        if isinstance(problem, Undecided):
            left = finding.doubted(problem)
        else:
            message = f"{finding.message} (exception {exemption.name} could not be matched: {describe_error(problem)})"
            left = structs.replace(finding, result="error", message=message)
    return left
