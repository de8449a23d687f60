"""A cluster as a check reads it: each thing once, when it is first needed, and from code that does not await."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Final, NamedTuple, TypeVar
from urllib.parse import quote

from webhook.base.data import Object
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Discovery, Resource
from webhook.cluster.lookups.fetching import decide_with_answers
from webhook.cluster.lookups.listed import ListedLookups
from webhook.engine.lookups import MAX_QUESTIONS, Lookups, Pending, UnknownError

T = TypeVar("T")

#: With more objects than this to read from one collection, it is listed.
_MOST_GETS: Final = 100


class Address(NamedTuple):
    resource: Resource
    namespace: str
    name: str


class ClusterReader:
    """`runner` has the event loop of `client`. What cannot be read raises `UnknownError`, and is noted in `unread`."""

    def __init__(self, runner: asyncio.Runner, client: Client, discovery: Discovery, now: float) -> None:
        self.now = now
        self._runner, self._client, self._discovery = runner, client, discovery
        self._listed = ListedLookups(client, discovery, now, own_namespace="")
        #: What could not be read, each with the reason.
        self.unread = self._listed.unread
        self._stored: dict[Address, Object | ClusterError | None] = {}
        self._resources: dict[tuple[str, str, str], Resource | None] = {}

    def ask(self, question: Callable[[Lookups], T]) -> T:
        """What a rule would be told in an audit."""
        try:
            return question(self._listed)
        except Pending:
            return self._runner.run(decide_with_answers(question, self._listed))[0]

    def resource(self, group: str, kind: str, version: str = "") -> Resource | None:
        """None if the cluster does not serve it."""
        if (key := (group, kind, version)) not in self._resources:
            self._resources[key] = self._discovery.find(*key)
        return self._resources[key]

    def address(self, group: str, kind: str, namespace: str, name: str, version: str = "") -> Address | None:
        """None for an object that the cluster cannot hold."""
        resource = self.resource(group, kind, version)
        if not (resource and name and "get" in resource.verbs) or (resource.namespaced and not namespace):
            return None
        if any(part in (".", "..") or "/" in part or "%" in part for part in (namespace, name)):
            return None
        return Address(resource, namespace if resource.namespaced else "", name)

    def stored(self, address: Address | None) -> Object | None:
        """The object, or None if there is none."""
        if address is None:
            return None
        if address not in self._stored:
            self.read_ahead([address])
        if isinstance(found := self._stored[address], ClusterError):
            resource, namespace, name = address
            self.unread.setdefault(f"the stored {resource}" + (f" in {namespace}" if namespace else ""), str(found))
            raise UnknownError(f'the stored {resource.kind} "{name}"', f"it could not be read: {found}")
        return found

    def read_ahead(self, addresses: Iterable[Address]) -> None:
        """Reads objects several at a time, for `stored` to give later."""
        names: dict[tuple[Resource, str], set[str]] = defaultdict(set)
        for resource, namespace, name in set(addresses) - self._stored.keys():
            names[resource, namespace].add(name)

        async def read_all() -> None:
            slots = asyncio.Semaphore(MAX_QUESTIONS)
            await asyncio.gather(*(self._read(*collection, each, slots) for collection, each in names.items()))

        self._runner.run(read_all())

    async def _read(self, resource: Resource, namespace: str, names: set[str], slots: asyncio.Semaphore) -> None:
        # Of Secrets, only those that the input names are ever read.
        if len(names) > _MOST_GETS and resource.kind != "Secret":
            async with slots:
                if await self._list(resource, namespace, names):
                    return
        await asyncio.gather(*(self._get(Address(resource, namespace, name), slots) for name in names))

    async def _list(self, resource: Resource, namespace: str, names: set[str]) -> bool:
        """Whether it worked. A user may be allowed to get objects and not to list them."""
        try:
            pages = self._client.pages(resource, quote(namespace, safe=""), size=100)
            found = {
                name: obj async for page in pages for obj in page.items if (name := obj["metadata"]["name"]) in names
            }
        except ClusterError:
            return False
        self._stored |= {Address(resource, namespace, name): found.get(name) for name in names}
        return True

    async def _get(self, address: Address, slots: asyncio.Semaphore) -> None:
        path = address.resource.path(quote(address.namespace, safe=""), quote(address.name, safe=""))
        async with slots:
            try:
                self._stored[address] = await self._client.get(path)
            except ClusterError as error:
                self._stored[address] = error
