"""Keeps a review from being decided by a watch that has yet to deliver the write before it.

A client that applies two objects in a row often sends the second before a watch tells of the first. Both waits here
are short, and are given up under a flood, which leaves the watches as they are.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Iterable
from functools import partial
from typing import Final, NamedTuple
from urllib.parse import quote

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.cluster.mirror import Mirror, only_named
from webhook.daemon.jobs import until
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import Source
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.pruning import pruned_decoder
from webhook.engine.request import Request
from webhook.engine.store import Key

#: How long an admitted write may take to be stored, and how many are followed at once.
_WRITE_SECONDS: Final = 2.0
_MAX_WRITES: Final = 64
#: How long a review waits for those before it asks the API server whether they were stored.
_GRACE_SECONDS: Final = 0.025
#: How long it then waits for the answer, and for the watch to deliver what is stored.
_CATCH_UP_SECONDS: Final = 1.0
_POLL_SECONDS: Final = 0.002
_decode_versions: Final = pruned_decoder([("metadata",), ("items", 0, "metadata", "resourceVersion")]).decode


class _Write(NamedTuple):
    """A write that was admitted. It has arrived once the watch has something other than `before`."""

    mirror: Mirror
    key: Key
    before: Object | None
    expires: float

    def is_awaited(self) -> bool:
        return self.mirror.items.get(self.key) is self.before and time.monotonic() < self.expires


class _Allowance:
    """Something may happen `times` in any span of `seconds`."""

    def __init__(self, times: int, seconds: float) -> None:
        self._moments = deque([float("-inf")] * times, maxlen=times)
        self._seconds = seconds

    @property
    def is_spent(self) -> bool:
        return time.monotonic() - self._moments[0] < self._seconds

    def spend(self) -> None:
        self._moments.append(time.monotonic())


class Freshness:
    """Its `decide` stands in for the engine's, for requests whose look-ups are `WatchedLookups`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._writes: deque[_Write] = deque(maxlen=_MAX_WRITES)
        #: A write that another webhook or a quota refuses never arrives, and holds up those who wait for it.
        self._vain_waits = _Allowance(20, 10)
        self._confirmations = _Allowance(10, 1)

    def decide(self, policies: PolicySet, request: Request, plan: Plan | None) -> Decision:
        """Waits first for the writes that this replica has just admitted, and confirms a denial by other objects."""
        lookups, plan = request.lookups, plan or policies.plan(request.target)
        assert isinstance(lookups, WatchedLookups)
        if plan.sources and self._writes and (writes := self._awaited(lookups, plan, request)):
            lookups.wait_once("admitted writes", partial(self._wait_for, writes))
        decision = decide(policies, request, plan)
        if decision.by_rule and not decision.allowed:
            denying = (rule for rule, findings in decision.by_rule.items() if any(each.denies for each in findings))
            mirrors = lookups.mirrors(source for rule in denying for source in plan.sources.get(rule, ()))
            if mirrors and not self._confirmations.is_spent:
                lookups.wait_once("confirmation", partial(self._confirm, mirrors, request.namespace))
        elif sources := lookups.sources_by_kind.get(request.target.kind):
            self._note(request, lookups, sources)
        return decision

    def _note(self, request: Request, lookups: WatchedLookups, sources: Iterable[Source]) -> None:
        """Follow an admitted write to a watched kind, if it is one that a watch will tell of."""
        target, key = request.target, _key_of(request)
        if target.operation not in ("CREATE", "UPDATE") or target.subresource not in ("", "scale"):
            return
        if self._vain_waits.is_spent or request.field("dryRun"):
            return
        new, old = request.whole_objects() if target.operation == "UPDATE" else (True, None)
        for mirror in lookups.mirrors(each for each in sources if each.group == target.group) if new != old else ():
            before = mirror.items.get(key)
            # To create what exists already is an error.
            if mirror.namespace in ("", key[0]) and mirror.name in ("", key[1]) and (old or not before):
                self._writes.append(_Write(mirror, key, before, time.monotonic() + _WRITE_SECONDS))

    def _awaited(self, lookups: WatchedLookups, plan: Plan, request: Request) -> list[_Write]:
        """The writes to what the rules read. A request that has several reviews does not wait for itself."""
        writes = [each for each in self._writes.copy() if each.is_awaited()]
        if not writes or self._vain_waits.is_spent:
            self._writes.clear()
            return []
        mirrors, own = lookups.mirrors(set().union(*plan.sources.values())), (request.target.kind, _key_of(request))
        return [each for each in writes if each.mirror in mirrors and (each.mirror.resource.kind, each.key) != own]

    async def _wait_for(self, writes: Collection[_Write]) -> None:
        await until(lambda: not any(each.is_awaited() for each in writes), _GRACE_SECONDS, _POLL_SECONDS)
        async with _briefly():
            for each in writes:
                if each.is_awaited() and each in self._writes and not self._vain_waits.is_spent:
                    try:
                        await self._catch_up(each.mirror, *each.key)
                    finally:
                        self._forget(each)

    def _forget(self, write: _Write) -> None:
        with contextlib.suppress(ValueError):  # Another review has done so.
            self._writes.remove(write)
        if write.is_awaited():
            self._vain_waits.spend()

    async def _confirm(self, mirrors: Iterable[Mirror], namespace: str) -> None:
        if not self._confirmations.is_spent:
            self._confirmations.spend()
            async with _briefly():
                for mirror in mirrors:
                    await self._catch_up(mirror, mirror.namespace or namespace, mirror.name)

    async def _catch_up(self, mirror: Mirror, namespace: str, name: str) -> None:
        """Wait until a watch has the latest of the object with a name, or else of a namespace's first page of them."""
        place = quote(namespace.strip("."), safe="") if mirror.resource.namespaced else ""
        pages = self._client.pages(
            mirror.resource, place, params=only_named(name), metadata_only=True, decode=_decode_versions
        )
        newest = max((int(each["metadata"]["resourceVersion"]) for each in (await anext(pages)).items), default=0)
        await until(lambda: int(mirror.version) >= newest, None, _POLL_SECONDS)


@contextlib.asynccontextmanager
async def _briefly() -> AsyncIterator[None]:
    """A wait that fails leaves the watches to decide. So does a server whose resource versions are not numbers."""
    with contextlib.suppress(ClusterError, TimeoutError, ValueError):
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            yield


def _key_of(request: Request) -> Key:
    """The review of an object with `generateName` has its name only in the object."""
    namespace = "" if request.target.is_namespace else request.namespace
    return namespace, request.name or str(dig(request.subject, ("metadata", "name")))
