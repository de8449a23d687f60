"""The cluster objects that policies declare they read, from watches that start and stop as the policies change."""

import asyncio
import functools
import json
from collections.abc import Collection, Sequence
from typing import Final

from webhook.base.data import Object
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource, no_such_kind
from webhook.cluster.lookups.own_secrets import OwnSecrets
from webhook.cluster.mirror import Mirror
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs, until
from webhook.engine.lookups import CallFailed, Source

#: How long a watch outlives the last policy that reads it, since reviews in progress may still be using that policy.
_LINGER_SECONDS: Final = 30
_DISCOVERY_SECONDS: Final = 5


def how_to_grant(resource: Resource) -> str:
    entry = f"{{apiGroups: [{json.dumps(resource.group)}], resources: [{resource.name}]}}"
    return f"add to the chart's values: rbac.extraReads: [{entry}]"


class Feed:
    """The objects of one source, from a watch that starts once discovery has found its kind."""

    def __init__(self, source: Source, client: Client, served: ServedKinds, jobs: Jobs) -> None:
        self.mirror: Mirror | None = None
        self._source = source
        self._client = client
        self._served = served
        self._jobs = jobs
        self._monitor = jobs.monitor
        self._fault = ""
        self._changes = 0
        self._listed: tuple[int, list[Object]] = (-1, [])
        self._job = f"find {source.kind}.{source.group}".rstrip(".")
        self._tasks = [jobs.start(self._job, self._find)]

    @property
    def settled(self) -> bool:
        """Whether the feed has its objects, or knows why it has not."""
        return bool(self.mirror.synced or self.mirror.error) if self.mirror else bool(self._fault)

    def items(self) -> dict[tuple[str, str], Object]:
        """The objects by namespace and name. Raises `CallFailed` if they cannot be trusted."""
        mirror = self.mirror
        if mirror and mirror.synced and not mirror.forbidden and not (mirror.error and mirror.error.status == 404):
            return mirror.items
        reason = mirror.error if mirror else self._fault
        if mirror and mirror.error and mirror.error.status == 403:
            reason = f"{reason}; {how_to_grant(mirror.resource)}"
        raise CallFailed(f"cannot read {self._source.kind} objects: {reason or 'they are still being listed'}")

    def objects(self) -> Sequence[Object]:
        changes, items = self._changes, self.items()
        if self._listed[0] != changes:
            self._listed = changes, [obj for _, obj in sorted(items.copy().items())]
        return self._listed[1]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._monitor.job_ended(self._job)

    async def _find(self) -> None:
        source = self._source
        while (resource := (await self._served.refresh()).find(source.group, source.kind)) is None:
            self._fault = no_such_kind(source.group, source.kind)
            self._monitor.job(self._job, self._fault)
            await asyncio.sleep(_DISCOVERY_SECONDS)
        self._monitor.job_ended(self._job)
        self.mirror = Mirror(self._client, resource, source.namespace, source.name, self._changed)
        self._tasks.append(self.mirror.start(self._jobs))

    def _changed(self) -> None:
        self._changes += 1


class Feeds:
    """A `Feed` for each source that the policies in force declare."""

    def __init__(self, client: Client, served: ServedKinds, jobs: Jobs, own_secrets: OwnSecrets) -> None:
        self.by_source: dict[Source, Feed] = {}
        self._new = functools.partial(Feed, client=client, served=served, jobs=jobs)
        self._own_secrets = own_secrets
        self._unwanted: dict[Source, asyncio.TimerHandle] = {}

    def settled(self) -> bool:
        return all(feed.settled for feed in self.by_source.values())

    async def follow(self, sources: Collection[Source]) -> None:
        """Watch these sources and no others. Gives new watches a moment, so that reviews seldom wait for one."""
        for source in sources:
            if timer := self._unwanted.pop(source, None):
                timer.cancel()
            elif source not in self.by_source and not self._own_secrets.include(source):
                self.by_source[source] = self._new(source)
        for source in self.by_source.keys() - sources - self._unwanted.keys():
            self._unwanted[source] = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._stop, source)
        await until(self.settled, 1)

    def _stop(self, source: Source) -> None:
        del self._unwanted[source]
        self.by_source.pop(source).stop()
