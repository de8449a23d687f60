"""Finding the webhook rules that a cluster refuses, so that the rest can be registered."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Final

from msgspec import structs

from webhook.base.errors import ClusterError
from webhook.cluster.claims import Want
from webhook.cluster.discovery import Discovery
from webhook.kube.wildcards import ONLY_BY_NAME
from webhook.server.controllers.registration.wants import Matched, Scaled, is_unserved, wants_of

#: The HTTP statuses with which admission turns a write down.
REFUSED: Final = (400, 403, 422)


class Refusals:
    """The wants that a cluster accepts, and those that it refuses. `try_out` is a dry run of some wants.

    GKE Autopilot, for one, refuses a whole configuration for one rule on `*`, nodes or a few other resources.
    """

    def __init__(
        self, try_out: Callable[[list[Want]], Awaitable[object]], discover: Callable[[], Awaitable[Discovery]]
    ) -> None:
        self._try_out = try_out
        self._discover = discover
        self.accepted: set[Want] = set()
        #: The refused wants, each with the API server's reason.
        self.refused: dict[Want, str] = {}

    async def registrable(
        self, matches: dict[Matched, set[str]], served: Discovery, scaled: Scaled
    ) -> tuple[set[Want], dict[str, str]]:
        """The wants that the cluster accepts for these matches, and by policy name, what is then not enforced."""
        by_match = {match: wants_of(match, served, scaled) for match in matches}
        await self._learn(by_match.values())
        if self.refused:
            served = await self._discover()
            for wants in by_match.values():
                refused = wants & self.refused.keys()
                wants -= refused
                wants.update(each for want in refused for each in _one_by_one(want, served))
            await self._learn(by_match.values())
        lost: dict[str, set[Want]] = {}
        gaps: dict[str, str] = {}
        for match, policies in matches.items():
            if missing := by_match[match] & self.refused.keys():
                lost |= {policy: lost.get(policy, set()) | missing for policy in policies}
            if is_unserved(match, served):
                kind = match.kind
                problem = f"the cluster does not serve {kind.kind} as {kind.group}/{kind.version}, so no write of one"
                gaps |= dict.fromkeys(policies, f"{problem} can be judged or pass: name a version that it serves")
        for policy, missing in lost.items():
            names, reason = ", ".join(sorted({str(want) for want in missing})), self.refused[min(missing)]
            gaps[policy] = f"not enforced on {names}: the cluster refuses webhook rules there: {reason}"
        return set().union(*by_match.values()) - self.refused.keys(), gaps

    async def _learn(self, wanted: Iterable[set[Want]]) -> None:
        """Try the wants that are new. Raises if the cluster would refuse even a configuration with no rules."""
        untried = sorted(set().union(*wanted) - self.accepted - self.refused.keys())
        if untried and await self._refusal(untried):
            await self._try_out([])
            await self._search(untried)

    async def _search(self, wants: list[Want]) -> None:
        """Find the refused wants by halving."""
        if not (reason := await self._refusal(wants)):
            return
        if len(wants) == 1:
            self.refused[wants[0]] = reason
        else:
            await self._search(wants[: len(wants) // 2])
            await self._search(wants[len(wants) // 2 :])

    async def _refusal(self, wants: list[Want]) -> str:
        try:
            await self._try_out(wants)
        except ClusterError as error:
            if error.status not in REFUSED:
                raise
            return str(error)
        self.accepted.update(wants)
        return ""


def _one_by_one(want: Want, served: Discovery) -> Iterator[Want]:
    """The want, with any wildcard replaced by the resources that it stands for now."""
    if want.kind:
        return  # It stands for none: its kind is not installed.
    if "*" not in (want.group, want.resource, want.subresource):
        yield want
        return
    for resource in served.resources:
        key = resource.group, resource.name
        if want.covers(*key) and not (want.resource == "*" and key in ONLY_BY_NAME):
            for subresource in ("", *resource.subresources):
                if want.subresource in ("*", subresource):
                    yield structs.replace(want, group=resource.group, resource=resource.name, subresource=subresource)
