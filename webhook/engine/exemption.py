"""A PolicyException, compiled."""

from collections.abc import Callable, Iterable

from msgspec import Struct, structs

from webhook.data import JSON
from webhook.engine.finding import Finding
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.world import Undecided


class Exemption(Struct, eq=False, kw_only=True):
    name: str
    reason: str
    #: Pairs of policy and rule. An empty rule stands for all of the policy's.
    rules: tuple[tuple[str, str], ...]
    scope: Scope
    #: The only namespaces in which it can apply, where its match names them exactly. They index it.
    namespaces: tuple[str, ...] = ()
    containers: Callable[[str], bool] | None = None
    images: Callable[[str], bool] | None = None
    #: Seconds since 1970.
    expires: float | None = None
    file: str = ""
    line: int = 0

    def covers(self, request: Request, finding: Finding) -> bool:
        """Whether it excuses a finding of one of its rules. Raises `Undecided` if the input cannot tell."""
        if self.expires is not None and request.world.now() >= self.expires:
            return False
        narrowed = self.containers or self.images
        if narrowed and not (finding.is_about_one and self.names(request, finding.container, finding.image)):
            return False
        return self.scope.selects(request.target) and (self.scope.applies is None or self.scope.applies(request))

    def names(self, request: Request, container: JSON, image: JSON) -> bool:
        """Whether `containers` and `images` take in a container."""
        for matches, text in ((self.containers, container), (self.images, image)):
            if matches and not (type(text) is str and text and matches(text)):
                if request.partial and not (type(text) is str and text):
                    raise Undecided(f"whether exception {self.name} applies", "check the rendered manifest")
                return False
        return True


def exempt(exemptions: Iterable[Exemption], request: Request, finding: Finding) -> Finding:
    """The finding as a `skip`, if one of its rule's exemptions covers it."""
    if finding.result == "skip":
        return finding
    doubt = None
    for exemption in exemptions:
        try:
            if exemption.covers(request, finding):
                message = f"{finding.message} (excepted by {exemption.name}: {exemption.reason})"
                return structs.replace(finding, result="skip", message=message, exception=exemption.name)
        except Undecided as undecided:
            doubt = undecided
    return finding.doubted(doubt) if doubt else finding
