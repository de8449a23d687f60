"""A PolicyException, compiled."""

from collections.abc import Callable

from msgspec import Struct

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
        for matches, text in ((self.containers, finding.container), (self.images, finding.image)):
            if matches and not (text and matches(text)):
                if request.partial and not text and (finding.container or finding.image or finding.item):
                    raise Undecided(f"whether exception {self.name} applies", "check the rendered manifest")
                return False
        return self.scope.selects(request.target) and (self.scope.applies is None or self.scope.applies(request))
