"""What rules see of a live cluster. Watches answer nearly everything; the rest is fetched for one review alone."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Final
from urllib.parse import quote

from msgspec import Struct, json, structs

from webhook.base.data import JSON, Object
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.cluster.lookups.api_calls import TIMEOUT_SECONDS, ApiCalls
from webhook.cluster.lookups.feeds import OWN_SECRETS, ClusterData, Feed, how_to_grant
from webhook.cluster.mirror import Mirror, without_managed_fields
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import until
from webhook.engine.lookups import ApiCall, CallFailed, Pending, Source
from webhook.engine.request import Target

NAMESPACES: Final = Resource("", "v1", "Namespace", "namespaces")
MAX_FETCHES: Final = 100


class WatchedLookups(Struct, frozen=True):
    client: Client
    namespaces: Mirror
    data: ClusterData
    calls: ApiCalls
    served: ServedKinds
    #: What has been fetched for one review. `Pending.fetch` returns a copy of the lookups with one more of them.
    answers: dict[object, JSON] = {}

    def now(self) -> float:
        return time.time()

    def namespace(self, name: str) -> Object:
        found = self.namespaces.items.get(("", name))
        if found is None or self.namespaces.error:
            found = self._read(NAMESPACES, "", name, found)
        if found is None:
            raise CallFailed(f'there is no namespace "{name}"')
        return found

    def objects(self, source: Source) -> Sequence[Object]:
        return self._feed(source).objects()

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        feed = self._feed(source)
        found = feed.items().get((namespace, name))
        declared = namespace and name and source.namespace in ("", namespace) and source.name in ("", name)
        if found is None and source.kind == "ConfigMap" and declared and feed.mirror:
            # It may have been applied a moment ago, along with the object under review.
            return self._read(feed.mirror.resource, namespace, name, None)
        return found

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        """Fetched for each review: a watch would lag behind a change of labels, and would hold every pod."""
        if self.data.is_private(target.group, target.kind, namespace):
            raise CallFailed(OWN_SECRETS)
        if target.subresource == "proxy":
            parts = name.split(":")  # NAME, NAME:PORT or SCHEME:NAME:PORT.
            name = parts[1] if len(parts) == 3 else parts[0]
        resource = Resource(target.group, target.version, target.kind, target.resource, not target.is_namespace)
        return self._read(resource, namespace, name, None)

    def call(self, call: ApiCall) -> JSON:
        if call not in self.answers and (cached := self.calls.cached.get(call)) is not None:
            return cached
        return self._fetched(call, lambda: self.calls.answer(call))

    def _feed(self, source: Source) -> Feed:
        feed = self.data.feeds.get(source)
        if feed is None:
            raise CallFailed(f"policies may not read {source.kind} objects there")
        if not feed.settled:
            self._fetched(source, lambda: until(lambda: feed.settled, TIMEOUT_SECONDS))
        return feed

    def _read(self, resource: Resource, namespace: str, name: str, known: Object | None) -> Object | None:
        """Straight from the API server, or if that is away, what is `known` from before."""
        # No object has such a name, and it could lead to another path.
        steps = (resource.group, resource.version, resource.name, namespace, name)
        if not name or any(step in (".", "..") or "/" in step or "%" in step for step in steps):
            return None
        path = resource.path(quote(namespace, safe=""), quote(name, safe=""))

        async def read() -> JSON:
            try:
                async with asyncio.timeout(1 if known else TIMEOUT_SECONDS):
                    found = await self.client.get(path)
            except (ClusterError, TimeoutError) as error:
                forbidden = isinstance(error, ClusterError) and error.status == 403
                why = f"{error}; {how_to_grant(resource)}" if forbidden else str(error) or "timed out"
                return known or CallFailed(f'cannot read {resource.kind or resource} "{name}": {why}')
            # Many reviews may be waiting, and a decoded object can take fifty times the memory of its text.
            return found and json.encode(without_managed_fields(found))

        answer = self._fetched(path, read)
        found: Object | None = json.decode(answer) if type(answer) is bytes else answer
        return found

    def _fetched(self, question: object, ask: Callable[[], Awaitable[JSON]]) -> JSON:
        async def fetch() -> WatchedLookups:
            return structs.replace(self, answers={**self.answers, question: await ask()})

        if question not in self.answers:
            if len(self.answers) >= MAX_FETCHES:
                raise CallFailed(f"one review may make at most {MAX_FETCHES} calls to the API server")
            raise Pending(fetch)
        answer = self.answers[question]
        if type(answer) is CallFailed:
            raise CallFailed(*answer.args)
        return answer
