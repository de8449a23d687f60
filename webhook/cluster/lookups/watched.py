"""What rules see of a live cluster. Watches answer nearly everything; the rest is fetched for one review alone."""

import asyncio
import contextlib
import copy
import time
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Final, Self
from urllib.parse import quote

from msgspec import json

from webhook.base.data import JSON, Object, Path
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import NAMESPACES, Resource, no_such_kind
from webhook.cluster.lookups.api_calls import TIMEOUT_SECONDS, ApiCalls
from webhook.cluster.lookups.fetching import REFUSAL, LiveLookups, OwnSecrets
from webhook.cluster.lookups.pod_sources import WatchedPodSources
from webhook.cluster.mirror import Mirror, without_managed_fields
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Jobs, until
from webhook.engine.lookups import MAX_QUESTIONS, ApiCall, CallFailed, Fetch, Questions, Source
from webhook.engine.store import Listing, Store
from webhook.engine.target import Target
from webhook.expr.indexes import Index

MAX_FETCHES: Final = 100
#: How long a watch outlives the last policy that reads it, since reviews in progress may still be using that policy.
_LINGER_SECONDS: Final = 30
_DISCOVERY_SECONDS: Final = 5


def how_to_grant(resource: Resource) -> str:
    entry = f"{{apiGroups: [{json.encode(resource.group).decode()}], resources: [{resource.name}]}}"
    return f"add to the chart's values: rbac.extraReads: [{entry}]"


class Feed:
    """The objects of one source, from a watch that starts once discovery has found its kind."""

    def __init__(self, source: Source, client: Client, served: ServedKinds, jobs: Jobs) -> None:
        self.mirror: Mirror | None = None
        self._source, self._monitor = source, jobs.monitor
        self._fault = ""
        self._indexes: Sequence[Index] = ()
        self._job = f"find {source.kind}.{source.group}".rstrip(".")
        self._tasks = [jobs.start(self._job, lambda: self._find(client, served, jobs))]

    @property
    def settled(self) -> bool:
        """Whether the feed has its objects, or knows why it has not."""
        return bool(self.mirror.synced or self.mirror.error) if self.mirror else bool(self._fault)

    def store(self) -> Store:
        """The objects. Raises `CallFailed` if they cannot be trusted."""
        mirror = self.mirror
        if mirror and mirror.synced and not mirror.forbidden and not (mirror.error and mirror.error.status == 404):
            return mirror.store
        reason = mirror.error if mirror else self._fault
        if mirror and mirror.error and mirror.error.status == 403:
            reason = f"{reason}; {how_to_grant(mirror.resource)}"
        raise CallFailed(f"cannot read {self._source.kind} objects: {reason or 'they are still being listed'}")

    async def keep_indexes(self, indexes: Sequence[Index]) -> None:
        """Build these indexes in a thread, now and for each new list, so that no review has to."""
        if indexes != self._indexes:
            self._indexes = indexes
            if mirror := self.mirror:
                mirror.indexes = indexes
                await asyncio.to_thread(mirror.store.prepare, indexes)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._monitor.job_ended(self._job)

    async def _find(self, client: Client, served: ServedKinds, jobs: Jobs) -> None:
        source = self._source
        while (resource := (await served.refresh()).find(source.group, source.kind)) is None:
            self._fault = no_such_kind(source.group, source.kind)
            self._monitor.job(self._job, self._fault)
            await asyncio.sleep(_DISCOVERY_SECONDS)
        self._monitor.job_ended(self._job)
        self.mirror = Mirror(client, resource, source.namespace, source.name)
        self.mirror.indexes = self._indexes
        self._tasks.append(self.mirror.start(jobs))


class WatchedLookups(LiveLookups):
    """One instance serves all reviews, and holds no answers. A review that has to fetch goes on with its own copy."""

    def __init__(self, client: Client, served: ServedKinds, jobs: Jobs, own_secrets: OwnSecrets) -> None:
        super().__init__()
        self._client, self.served, self._jobs, self._own_secrets = client, served, jobs, own_secrets
        self.namespaces = Mirror(client, NAMESPACES)
        self.others = self.pod_sources = WatchedPodSources(client, jobs)
        self._calls = ApiCalls(client, jobs, own_secrets)
        self._feeds: dict[Source, Feed] = {}
        #: The sources of the latest policies.
        self.sources_by_kind: dict[str, list[Source]] = {}
        self._unwanted: dict[Source, asyncio.TimerHandle] = {}

    def settled(self) -> bool:
        return self.pod_sources.settled() and all(feed.settled for feed in self._feeds.values())

    async def follow(self, sources: Collection[Source], indexes: Iterable[tuple[Source, Index]] = ()) -> None:
        """Watch these sources and no others. Gives new watches a moment, so that reviews seldom wait for one."""
        self.sources_by_kind = {}
        for source in sources:
            self.sources_by_kind.setdefault(source.kind, []).append(source)
            if timer := self._unwanted.pop(source, None):
                timer.cancel()
            elif source not in self._feeds and not self._own_secrets.include(source):
                self._feeds[source] = Feed(source, self._client, self.served, self._jobs)
        for source in self._feeds.keys() - sources - self._unwanted.keys():
            self._unwanted[source] = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._stop, source)
        wanted = dict.fromkeys(indexes)
        for source, feed in list(self._feeds.items()):
            await feed.keep_indexes(tuple(index for each, index in wanted if each == source))
        await until(self.settled, 1)

    def _stop(self, source: Source) -> None:
        del self._unwanted[source]
        self._feeds.pop(source).stop()

    async def fetch(self, questions: Questions) -> Self:
        """A copy with these answers too, as far as the review's limit on calls allows."""
        mine = copy.copy(self)
        mine._answers = dict(self._answers)
        # Waiting for a turn counts against a call's timeout, so a review does not lengthen a queue that is long.
        at_once = 1 if self._calls.congested else MAX_QUESTIONS
        await mine._store(questions, min(at_once, MAX_FETCHES - len(self._answers)))
        return mine

    def now(self) -> float:
        return time.time()

    def namespace(self, name: str) -> Object:
        found = self.namespaces.items.get(("", name))
        if found is None or self.namespaces.error:
            found = self._read(NAMESPACES, "", name, found)
        if found is None:
            raise CallFailed(f'there is no namespace "{name}"')
        return found

    def objects(self, source: Source) -> Listing:
        return self._feed(source).store().listing()

    def get(self, source: Source, namespace: str, name: str) -> Object | None:
        feed = self._feed(source)
        found = feed.store().objects.get((namespace, name))
        declared = namespace and name and source.namespace in ("", namespace) and source.name in ("", name)
        if found is None and source.kind == "ConfigMap" and declared and feed.mirror:
            # It may have been applied a moment ago, along with the object under review.
            return self._read(feed.mirror.resource, namespace, name, None)
        return found

    def parent(self, target: Target, namespace: str, name: str) -> Object | None:
        """The parent is fetched for each review: a watch would miss a new label for a moment, and hold every pod."""
        if target.subresource == "proxy":
            parts = name.split(":")  # NAME, NAME:PORT or SCHEME:NAME:PORT.
            name = parts[1] if len(parts) == 3 else parts[0]
        resource = Resource(target.group, target.version, target.kind, target.resource, not target.is_namespace)
        return self._read(resource, namespace, name, None)

    def replicas_field(self, target: Target) -> Path:
        return self.served.scaled.get((target.group, target.resource, target.version), ())

    def mirrors(self, sources: Iterable[Source]) -> list[Mirror]:
        """The watches of these sources that are working."""
        found = []
        for source in set(sources):
            feed = self._feeds.get(source)
            found += [feed.mirror if feed else None, self.pod_sources.mirror(source.group, source.kind)]
        return [each for each in found if each and each.synced and not each.error]

    def wait_once(self, question: str, wait: Fetch) -> None:
        """Raises `Pending`, unless this review has waited for that already or has made all the calls that it may."""
        with contextlib.suppress(CallFailed):
            self._fetched(question, wait)

    def call(self, call: ApiCall) -> JSON:
        if call not in self._answers and (cached := self._calls.cached.get(call)) is not None:
            return cached
        return self._fetched(call, lambda: self._calls.answer(call))

    def _feed(self, source: Source) -> Feed:
        """The watch of a source. If it has only just started, the review waits a little for its first list."""
        feed = self._feeds.get(source)
        if feed is None:
            raise CallFailed(f"policies may not read {source.kind} objects there")
        if not feed.settled:
            self._fetched(source, lambda: until(lambda: feed.settled, TIMEOUT_SECONDS))
        return feed

    def _read(self, resource: Resource, namespace: str, name: str, known: Object | None) -> Object | None:
        """One object, read from the API server. If that fails, `known` stands in: the last copy that a watch saw."""
        # No object has such a name, and it could lead to another path.
        steps = (resource.group, resource.version, resource.name, namespace, name)
        if not name or any(step in (".", "..") or "/" in step or "%" in step for step in steps):
            return None
        path = resource.path(quote(namespace, safe=""), quote(name, safe=""))
        if self._own_secrets.reached_by(path):
            raise CallFailed(REFUSAL)

        async def read() -> JSON:
            try:
                async with asyncio.timeout(1 if known else TIMEOUT_SECONDS):
                    found = await self._client.get(path)
            except (ClusterError, TimeoutError) as error:
                forbidden = isinstance(error, ClusterError) and error.status == 403
                why = f"{error}; {how_to_grant(resource)}" if forbidden else str(error) or "timed out"
                return known or CallFailed(f'cannot read {resource.kind or resource} "{name}": {why}')
            # Many reviews may be waiting, and a decoded object can take fifty times the memory of its text.
            return found and json.encode(without_managed_fields(found))

        answer = self._fetched(path, read)
        found: Object | None = json.decode(answer) if type(answer) is bytes else answer
        return found

    def _fetched(self, question: Hashable, fetch: Fetch) -> JSON:
        """The answer to a question. Raises `Pending`, or `CallFailed` if the fetch failed or is one too many."""
        if question not in self._answers and len(self._answers) >= MAX_FETCHES:
            raise CallFailed(f"one review may make at most {MAX_FETCHES} calls to the API server")
        answer = self._answer(question, fetch)
        if type(answer) is CallFailed:
            raise CallFailed(*answer.args)  # A new one, since reviews share the answer and a traceback holds objects.
        return answer
