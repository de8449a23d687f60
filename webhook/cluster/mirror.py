"""A copy in memory of one collection, kept current by a watch. While the API server is away it keeps what it has."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Final

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import Resource

if TYPE_CHECKING:
    from webhook.daemon.jobs import Jobs

if TYPE_CHECKING:
    from webhook.cluster.client import Client

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 2.0


def _nothing() -> None:
    pass


class Mirror:
    """`changed` is called after the items or `forbidden` change, and `health_changed` after `error` does."""

    def __init__(
        self,
        client: "Client",
        resource: Resource,
        namespace: str = "",
        *,
        params: Mapping[str, str] | None = None,
        keep: Callable[[Object], Object] | None = None,
        changed: Callable[[], object] = _nothing,
        health_changed: Callable[[], object] = _nothing,
    ) -> None:
        self.resource = resource
        self.namespace = namespace
        #: By namespace ("" if there is none) and name.
        self.items: dict[tuple[str, str], Object] = {}
        #: Whether the items have ever been complete.
        self.synced = False
        #: Why the items may be out of date.
        self.error: ClusterError | None = None
        #: Whether RBAC keeps the collection from being listed.
        self.forbidden = False
        self.health_changed = health_changed
        self._client = client
        self._params = params or {}
        self._keep = keep or without_managed_fields
        self._changed = changed
        self._version = ""

    def start(self, jobs: "Jobs", label: str = "") -> asyncio.Task[None]:
        """Run as a background job, whose health the monitor reports."""
        name = "/".join(filter(None, (f"watch {self.resource}", self.namespace, label)))
        self.health_changed = lambda: jobs.monitor.job(name, str(self.error or ""))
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
        async for page in self._client.pages(self.resource, self.namespace, size=250, params=self._params):
            items.update({key_of(item): self._keep(item) for item in page.items})
            version = version or page.resource_version  # The oldest, so that the watch misses nothing.
        self._version = version
        self._replace(items)
        self._set_error(None)

    async def _watch(self) -> None:
        events = self._client.watch(self.resource.path(self.namespace), self._version, self._params)
        async with contextlib.aclosing(events):
            async for kind, obj in events:
                self._version = obj["metadata"]["resourceVersion"]
                if kind == "BOOKMARK":
                    continue
                if kind == "DELETED":
                    self.items.pop(key_of(obj), None)
                else:
                    key = key_of(obj)
                    self.items[key] = self._keep(obj)
                self._changed()

    def _replace(self, items: dict[tuple[str, str], Object]) -> None:
        if items != self.items or not self.synced or self.forbidden:
            self.items, self.synced, self.forbidden = items, True, False
            self._changed()

    def _set_error(self, error: ClusterError | None) -> None:
        before, self.error = self.error, error
        if (before and before.status) != (error and error.status):
            self.health_changed()


def without_managed_fields(obj: Object) -> Object:
    """They are often most of an object's size."""
    obj["metadata"].pop("managedFields", None)
    return obj


def only_named(name: str) -> dict[str, str]:
    """The parameters that narrow a list or a watch to one name. An empty name leaves it whole."""
    return {"fieldSelector": f"metadata.name={name}"} if name else {}


def key_of(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
