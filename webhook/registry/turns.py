"""A queue for work on one registry, which bounds how much is under way and how long each piece takes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from webhook.registry.errors import UnreachableError


class Turns:
    def __init__(self, registry: str, at_once: int, seconds: float) -> None:
        self._registry, self._at_once, self._seconds = registry, at_once, seconds
        self._slots = asyncio.Semaphore(at_once)
        self._failures_in_a_row = 0

    @contextlib.asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        """The time spent waiting for the turn does not count."""
        queued = self._slots.locked()
        async with self._slots:
            if queued and self._failures_in_a_row >= self._at_once:  # Or a long queue would time out a turn at a time.
                raise UnreachableError(self._registry, f"the {self._at_once} requests before this one failed")
            failed = False
            try:
                async with asyncio.timeout(self._seconds):
                    yield
            except TimeoutError:
                failed = True
                raise UnreachableError(self._registry, f"no answer within {self._seconds:g} s") from None
            except UnreachableError:
                failed = True
                raise
            finally:
                self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
