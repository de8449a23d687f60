"""Kyverno policies' calls to the API server: bounded, shared between reviews, and never answered from the past.

A policy such as "no two objects may share a host" is wrong if its answer predates the previous create. So a review
only shares a call that starts after it asked. A list that keeps coming back the same is then cached for a few seconds,
but only while a watch shows that it has not changed.
"""

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING, Final
from urllib.parse import parse_qsl

import msgspec

from webhook.base.data import JSON
from webhook.base.errors import ClusterError
from webhook.base.memo import BoundedCache
from webhook.cluster.client import Client
from webhook.cluster.lookups.fetching import REFUSAL, OwnSecrets
from webhook.engine.lookups import ApiCall, CallFailed

if TYPE_CHECKING:  # A single audit calls `send`, and need not import the metrics library.
    from webhook.daemon.jobs import Jobs

TIMEOUT_SECONDS: Final = 4
MAX_BYTES: Final = 8 * 2**20
MAX_CONCURRENT: Final = 16
CACHE_SECONDS: Final = 5
MAX_CACHED: Final = 16
#: How many equal answers, within CACHE_SECONDS, make a list worth a watch.
REPEATS: Final = 8


async def send(client: Client, call: ApiCall, own_secrets: OwnSecrets) -> JSON:
    """Make one call, whose answer is limited in size but not in time. Raises `ClusterError`."""
    path, params = _split(call)
    if own_secrets.reached_by(path):
        raise ClusterError(REFUSAL)
    if call.method != "GET":
        params["dryRun"] = "All"  # Access reviews are answered as ever, and the webhook has no side effects.
    body = msgspec.Raw(call.body) if call.body else None
    return await client.request(call.method, path, body, params=params, max_bytes=MAX_BYTES, attempts=2)


def _split(call: ApiCall) -> tuple[str, dict[str, str]]:
    path, _, query = call.path.partition("#")[0].partition("?")
    return path, dict(parse_qsl(query))


class ApiCalls:
    """The calls of all reviews. Equal calls queue behind the one that is running, and then share one request."""

    def __init__(self, client: Client, jobs: "Jobs", own_secrets: OwnSecrets) -> None:
        #: The lists that a watch shows to be unchanged. Worker threads read this.
        self.cached: dict[ApiCall, JSON] = {}
        self._client, self._jobs, self._own_secrets = client, jobs, own_secrets
        self._slots = asyncio.Semaphore(MAX_CONCURRENT)
        self._running: dict[ApiCall, asyncio.Task[JSON]] = {}
        self._queued: dict[ApiCall, asyncio.Task[JSON]] = {}
        #: A digest of the last answer, how often it has come, and since when.
        self._repeats: BoundedCache[ApiCall, tuple[int, int, float]] = BoundedCache(1000)

    @property
    def congested(self) -> bool:
        """Whether as many calls are waiting for their turn as can run at once."""
        return len(self._queued) >= MAX_CONCURRENT

    async def answer(self, call: ApiCall) -> JSON:
        """The body of the response, or the `CallFailed` to raise."""
        if call not in self._queued:
            self._queued[call] = asyncio.create_task(self._take_turn(call))
        return await asyncio.shield(self._queued[call])

    async def _take_turn(self, call: ApiCall) -> JSON:
        task = self._queued[call]
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                if earlier := self._running.get(call):
                    await asyncio.wait([earlier])
                async with self._slots:
                    self._running[call] = self._queued.pop(call)
                    return await self._send(call)
        except TimeoutError:
            return CallFailed(f"the API server did not answer {call.method} {call.path} within {TIMEOUT_SECONDS} s")
        except ClusterError as error:
            return CallFailed(f"{call.method} {call.path}: {error}")
        finally:
            for tasks in (self._queued, self._running):
                if tasks.get(call) is task:
                    del tasks[call]

    async def _send(self, call: ApiCall) -> JSON:
        answer = await send(self._client, call, self._own_secrets)
        if call.method == "GET" and type(answer) is dict and "items" in answer and self._is_steady(call, answer):
            self.cached[call] = answer
            version = answer["metadata"]["resourceVersion"]
            self._jobs.start("cache apiCall", lambda: self._cache_until_change(call, version))
        return answer

    def _is_steady(self, call: ApiCall, answer: JSON) -> bool:
        """Count this answer, and say whether the list has now come back the same often enough to be cached."""
        if call in self.cached or len(self.cached) >= MAX_CACHED or "resourceVersion" not in answer.get("metadata", ()):
            return False
        now = time.monotonic()
        digest = hash(tuple(item.get("metadata", {}).get("resourceVersion") for item in answer["items"] or ()))
        last, count, since = self._repeats.pop(call, (None, 0, now))
        if last != digest or now - since > CACHE_SECONDS:
            count, since = 0, now
        if count + 1 < REPEATS:
            self._repeats.keep(call, (digest, count + 1, since))
        return count + 1 >= REPEATS

    async def _cache_until_change(self, call: ApiCall, version: str) -> None:
        path, params = _split(call)
        selectors = {key: value for key, value in params.items() if key.endswith("Selector")}
        try:
            with contextlib.suppress(ClusterError, TimeoutError):
                events = self._client.watch(path, version, selectors)
                async with asyncio.timeout(CACHE_SECONDS), contextlib.aclosing(events):
                    async for kind, _ in events:
                        if kind != "BOOKMARK":
                            break
        finally:
            del self.cached[call]
