"""What the cluster serves, shared so that a replica decides a kind in the version that it registered."""

import asyncio
import math
import time
from typing import Final

from webhook.base.data import Path
from webhook.cluster.client import Client
from webhook.cluster.discovery import Discovery
from webhook.daemon.jobs import Signal
from webhook.engine.target import Target

#: Registration refreshes more often than this, so that no review waits.
_MAX_AGE_SECONDS: Final = 60


class ServedKinds:
    def __init__(self, client: Client) -> None:
        #: By group and resource, the version that the cluster prefers.
        self.preferred: dict[tuple[str, str], str] = {}
        self.discovery = Discovery([], [], [])
        #: By group, resource and version, the field that `scale` sets, for the custom kinds whose CRDs are followed.
        self.scaled: dict[tuple[str, str, str], Path] = {}
        #: Sent after `discovery` or `scaled` changes.
        self.changed = Signal()
        self._client = client
        self._read_at = -math.inf
        self._reading = asyncio.Lock()

    def knows(self, target: Target) -> bool:
        """Whether `preferred` has a recent answer for the target's resource."""
        recent = time.monotonic() - self._read_at < _MAX_AGE_SECONDS
        return recent and (target.group, target.resource) in self.preferred

    async def refresh(self, since: float | None = None) -> Discovery:
        """Discovery as of this call, or of the monotonic time `since`, or later. Waiting callers share one read."""
        asked = time.monotonic() if since is None else since
        async with self._reading:
            if self._read_at < asked:
                started = time.monotonic()
                before, self.discovery = self.discovery, await self._client.discover()
                self.preferred = {(r.group, r.name): r.version for r in self.discovery.resources}
                self._read_at = started
                if self.discovery != before:
                    self.changed.send()
        return self.discovery
