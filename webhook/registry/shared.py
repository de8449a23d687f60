"""Work that concurrent callers share, and whose result is kept for as long as it says."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from webhook.base.memo import BoundedCache

_K = TypeVar("_K")
_V = TypeVar("_V")


class Shared(Generic[_K, _V]):
    def __init__(self) -> None:
        self._running: dict[_K, asyncio.Task[_V]] = {}
        self._kept = BoundedCache[_K, tuple[_V, float]](1024)

    def kept(self, key: _K) -> _V | None:
        value, expiry = self._kept.get(key, (None, 0))
        return value if time.monotonic() < expiry else None

    def forget(self, key: _K, value: _V | None) -> None:
        """Drop a value that proved stale, unless another caller has replaced it already."""
        if self.kept(key) is value:
            self._kept.pop(key, None)

    async def get(self, key: _K, work: Callable[[], Awaitable[tuple[_V, float]]]) -> _V:
        """`work` gives a value and how many seconds to keep it. It outlives a caller that gives up."""
        if (value := self.kept(key)) is not None:
            return value
        if key not in self._running:
            self._running[key] = task = asyncio.create_task(self._run(key, work))
            # asyncio would log a failure that no caller is left to see.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(self._running[key])

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _run(self, key: _K, work: Callable[[], Awaitable[tuple[_V, float]]]) -> _V:
        try:
            value, seconds = await work()
        finally:
            del self._running[key]
        if seconds > 0:
            self._kept.keep(key, (value, time.monotonic() + seconds))
        return value
