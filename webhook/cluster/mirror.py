"""A copy in memory of one collection, kept current by a watch. While the API server is away it keeps what it has."""

import asyncio
import contextlib
import functools
import random
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Final, TypeAlias

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.engine.store import Key, Store

if TYPE_CHECKING:  # A single audit uses the functions below, and need not import the metrics library.
    from webhook.daemon.jobs import Jobs
    from webhook.expr.indexes import Index

# The pauses of client-go's reflector. Each is twice the last, and is stretched at random by up to as much again.
_FIRST_PAUSE: Final = 0.8
_LONGEST_PAUSE: Final = 30.0
#: A watch that lasts this long has worked, even if it told of nothing.
_LASTING_SECONDS: Final = 1.0
#: After one that lasts this long, the pauses start again from the first.
_STEADY_SECONDS: Final = 30.0

Keep: TypeAlias = Callable[[Object], Object | None]


def without_managed_fields(obj: Object) -> Object:
    """The same object, with `managedFields` removed, since that is often most of its size."""
    obj["metadata"].pop("managedFields", None)
    return obj


class Mirror:
    """A `name` narrows the collection to one object. `changed` is called after the items or `forbidden` change.

    `keep` gives what is kept of an object, or None to leave it out.
    """

    _metadata_only = False

    def __init__(
        self,
        client: Client,
        resource: Resource,
        namespace: str = "",
        name: str = "",
        changed: Callable[[], object] = lambda: None,
        keep: Keep = without_managed_fields,
    ) -> None:
        self.resource, self.namespace, self.name = resource, namespace, name
        self.store = Store({})
        #: Those to build, in a thread, before a new list takes the place of the old.
        self.indexes: Sequence[Index] = ()
        #: Whether the items have ever been complete.
        self.synced = False
        #: Why the items may be out of date.
        self.error: ClusterError | None = None
        #: Whether RBAC keeps the collection from being listed.
        self.forbidden = False
        self._client = client
        self._changed, self._keep = changed, keep
        self._report_health: Callable[[str], object] = lambda error: None
        #: The resource version that the items have reached. Empty while they have to be listed.
        self.version = ""
        self._pause = _FIRST_PAUSE

    @property
    def items(self) -> Mapping[Key, Object]:
        return self.store.objects

    def start(self, jobs: "Jobs") -> asyncio.Task[None]:
        """Run as a background job, whose health the monitor reports."""
        name = "/".join(filter(None, (f"watch {self.resource}", self.namespace, self.name)))
        self._report_health = functools.partial(jobs.monitor.job, name)
        jobs.monitor.job(name)
        task = jobs.start(name, self.run)
        task.add_done_callback(lambda _: jobs.monitor.job_ended(name))
        return task

    async def run(self) -> None:
        while True:
            resuming = bool(self.version)
            try:
                if not resuming:
                    await self._list()
                if not await self._watch():
                    await self._back_off()
            except ClusterError as error:
                self._failed(error)
                # The version of a quiet collection grows too old in the ordinary course. That of a new list does not.
                if not (error.status == 410 and resuming):
                    await self._back_off(error.retry_after)

    def _failed(self, error: ClusterError) -> None:
        # A busy server is spared a list. After any other failure its store may have been restored from a backup.
        if error.status != 429:
            self.version = ""
        # A single 403 or 404 may come from a server that is starting up.
        repeated = self.error and self.error.status == error.status
        if repeated and error.status == 404:
            self._replace(Store({}) if self.items else self.store)  # The kind is not installed.
        elif repeated and error.status == 403 and not self.forbidden:
            self.forbidden = True
            self._changed()
        if error.status != 410:
            self._set_error(error)

    async def _back_off(self, at_least: float = 0) -> None:
        """Pause. While the server is away, any call that gets through to it cuts the pause short."""
        pause = max(at_least, self._pause * random.uniform(1, 2))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        if at_least or self._client.reachable.is_set():
            await asyncio.sleep(pause)
            return
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._client.reachable.wait(), pause)
            self._pause = _FIRST_PAUSE
            await asyncio.sleep(_FIRST_PAUSE * random.random())

    async def _list(self) -> None:
        items, self.version = await list_by_key(self._client, self.resource, self.namespace, self.name, 250, self._keep)
        store = self.store if items == self.items else Store(items)
        if self.indexes:
            await asyncio.to_thread(store.prepare, self.indexes)
        self._replace(store)
        self._set_error(None)

    async def _watch(self) -> bool:
        """Follow one watch to its end. Returns whether it worked, rather than ending at once with nothing."""
        started, version = time.monotonic(), self.version
        path, params = self.resource.path(self.namespace), only_named(self.name)
        try:
            await self._follow(
                self._client.watch(path, version, params, lambda: self._set_error(None), self._metadata_only)
            )
        finally:
            lasted = time.monotonic() - started
            if lasted >= _STEADY_SECONDS:
                self._pause = _FIRST_PAUSE
        return lasted >= _LASTING_SECONDS or self.version != version

    async def _follow(self, events: AsyncGenerator[tuple[str, Object]]) -> None:
        async with contextlib.aclosing(events):
            async for kind, obj in events:
                self.version = obj["metadata"]["resourceVersion"]
                if kind == "BOOKMARK":
                    continue
                self._apply(kind, obj)
                self._changed()

    def _apply(self, event: str, obj: Object) -> None:
        self.store.put(key_of(obj), None if event == "DELETED" else self._keep(obj))

    def _replace(self, store: Store) -> None:
        if store is not self.store or not self.synced or self.forbidden:
            self.store, self.synced, self.forbidden = store, True, False
            self._changed()

    def _set_error(self, error: ClusterError | None) -> None:
        before, self.error = self.error, error
        if (before and before.status) != (error and error.status):
            self._report_health(str(error or ""))


class Changes(Mirror):
    """Only calls `changed` when a collection may have changed. It keeps no items, however many and large they are."""

    _metadata_only = True

    async def _list(self) -> None:
        page = await anext(self._client.pages(self.resource, self.namespace, size=1, metadata_only=True))
        self.version = page.resource_version
        self._replace(Store({}))
        self._set_error(None)

    def _apply(self, event: str, obj: Object) -> None:
        """Nothing is kept."""


async def list_by_key(
    client: Client, resource: Resource, namespace: str, name: str, size: int, keep: Keep = without_managed_fields
) -> tuple[dict[Key, Object], str]:
    """A collection, or the one object with a `name`, and the version from which a watch would miss nothing."""
    items, version = {}, ""
    async for page in client.pages(resource, namespace, size=size, params=only_named(name)):
        items.update({key_of(item): kept for item in page.items if (kept := keep(item))})
        version = version or page.resource_version
    return items, version


def only_named(name: str) -> dict[str, str]:
    """The parameters that narrow a list or a watch to one name. An empty name leaves it whole."""
    return {"fieldSelector": f"metadata.name={name}"} if name else {}


def key_of(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
