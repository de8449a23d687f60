"""Finding which webhook rules a cluster refuses, so that the rest can still be registered.

GKE Autopilot, for one, refuses a whole configuration for one rule on `*`, nodes or a few other resources.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Final

from msgspec import structs

from webhook.base.errors import ClusterError
from webhook.cluster.discovery import Discovery
from webhook.kube.wildcards import ONLY_BY_NAME
from webhook.server.controllers.wants import Want

#: The HTTP statuses with which admission turns a write down.
STATUSES: Final = (400, 403, 422)


class Refusals:
    """`try_out` makes a dry run of a configuration with only the given wants."""

    def __init__(self, try_out: Callable[[list[Want]], Awaitable[object]]) -> None:
        self._try_out = try_out
        self.accepted: set[Want] = set()
        #: With the API server's reason.
        self.refused: dict[Want, str] = {}

    async def learn(self, wants: Iterable[Want]) -> None:
        """Try those that have not been tried. Raises if the cluster would refuse even a configuration with none."""
        untried = sorted(set(wants) - self.accepted - self.refused.keys())
        if untried and await self._refusal(untried):
            await self._try_out([])
            await self._search(untried)

    def spelled_out(self, wants: Iterable[Want], served: Discovery) -> set[Want]:
        """The wants, with each refused wildcard replaced by the resources that it stands for now."""
        return {each for want in wants for each in (_one_by_one(want, served) if want in self.refused else [want])}

    async def _search(self, wants: list[Want]) -> None:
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
            if error.status not in STATUSES:
                raise
            return str(error)
        self.accepted.update(wants)
        return ""


def _one_by_one(want: Want, served: Discovery) -> Iterator[Want]:
    if "*" not in (want.group, want.resource, want.subresource):
        yield want
        return
    for resource in served.resources:
        key = resource.group, resource.name
        if want.covers(*key) and not (want.resource == "*" and key in ONLY_BY_NAME):
            for subresource in ("", *resource.subresources):
                if want.subresource in ("*", subresource):
                    yield structs.replace(want, group=resource.group, resource=resource.name, subresource=subresource)
