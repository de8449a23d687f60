"""A copy in memory of one collection, kept current by a watch. While the API server is away it keeps what it has."""

import asyncio
import contextlib
import functools
import random
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource

if TYPE_CHECKING:  # A single audit uses the functions below, and need not import the metrics library.
    from webhook.daemon.jobs import Jobs

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 2.0


class Mirror:
    """A `name` narrows the collection to one object. `changed` is called after the items or `forbidden` change."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        namespace: str = "",
        name: str = "",
        changed: Callable[[], object] = lambda: None,
    ) -> None:
        self.resource, self.namespace, self.name = resource, namespace, name
        #: By namespace ("" if there is none) and name.
        self.items: dict[tuple[str, str], Object] = {}
        #: Whether the items have ever been complete.
        self.synced = False
        #: Why the items may be out of date.
        self.error: ClusterError | None = None
        #: Whether RBAC keeps the collection from being listed.
        self.forbidden = False
        self._client = client
        self._changed = changed
        self._report_health: Callable[[str], object] = lambda error: None
        self._version = ""

    def start(self, jobs: "Jobs") -> asyncio.Task[None]:
        """Run as a background job, whose health the monitor reports."""
        name = "/".join(filter(None, (f"watch {self.resource}", self.namespace, self.name)))
        self._report_health = functools.partial(jobs.monitor.job, name)
        jobs.monitor.job(name)
        task = jobs.start(name, self.run)
        task.add_done_callback(lambda _: jobs.monitor.job_ended(name))
        return task

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            started = time.monotonic()
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ClusterError as error:
                # Listing again is right for any failure, and is how recovery is noticed on a quiet collection.
                self._version = ""
                # A single 403 or 404 may come from a server that is starting up.
                repeated = self.error and self.error.status == error.status
                if repeated and error.status == 404:
                    self._replace({})  # The kind is not installed.
                elif repeated and error.status == 403 and not self.forbidden:
                    self.forbidden = True
                    self._changed()
                if error.status != 410:
                    self._set_error(error)
            pause = _FIRST_PAUSE if time.monotonic() - started > 10 else min(pause * 2, _LONGEST_PAUSE)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _list(self) -> None:
        items, version = {}, ""
        async for page in self._client.pages(self.resource, self.namespace, size=250, params=only_named(self.name)):
            items.update({key_of(item): without_managed_fields(item) for item in page.items})
            version = version or page.resource_version  # The oldest, so that the watch misses nothing.
        self._version = version
        self._replace(items)
        self._set_error(None)

    async def _watch(self) -> None:
        events = self._client.watch(self.resource.path(self.namespace), self._version, only_named(self.name))
        async with contextlib.aclosing(events):
            async for kind, obj in events:
                self._version = obj["metadata"]["resourceVersion"]
                if kind == "BOOKMARK":
                    continue
                if kind == "DELETED":
                    self.items.pop(key_of(obj), None)
                else:
                    self.items[key_of(obj)] = without_managed_fields(obj)
                self._changed()

    def _replace(self, items: dict[tuple[str, str], Object]) -> None:
        if items != self.items or not self.synced or self.forbidden:
            self.items, self.synced, self.forbidden = items, True, False
            self._changed()

    def _set_error(self, error: ClusterError | None) -> None:
        before, self.error = self.error, error
        if (before and before.status) != (error and error.status):
            self._report_health(str(error or ""))


def without_managed_fields(obj: Object) -> Object:
    """The same object, with `managedFields` removed, since that is often most of its size."""
    obj["metadata"].pop("managedFields", None)
    return obj


def only_named(name: str) -> dict[str, str]:
    """The parameters that narrow a list or a watch to one name. An empty name leaves it whole."""
    return {"fieldSelector": f"metadata.name={name}"} if name else {}


def key_of(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
