"""Answers the requests of one turn of the event loop together: first all are decided, then all responses are sent.

That saves uvicorn's task for each request, and each kind of work finds its code in the processor's caches.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import cast


class Batch:
    """The requests that wait to be answered on one port, and the responses that wait to be sent."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._requests: deque[Callable[[], Awaitable[None]]] = deque()
        self._flushes: list[Callable[[], None]] = []
        self._workers: set[asyncio.Task[None]] = set()
        #: What the idle worker waits for, if there is one.
        self._wake: asyncio.Future[None] | None = None
        self._begun = False

    def answer(self, request: Callable[[], Awaitable[None]]) -> None:
        self._requests.append(request)
        if not self._begun:
            self._begin()

    def send(self, flush: Callable[[], None]) -> None:
        """Flush at the end of the batch. After a wait, as for a body that follows its headers, there may be none."""
        if self._begun:
            self._flushes.append(flush)
        else:
            flush()

    def _begin(self) -> None:
        self._begun = True
        if self._wake and not self._wake.done():
            self._wake.set_result(None)
        else:
            worker = self._loop.create_task(self._work())
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        self._wake = None
        self._loop.call_soon(self._end)

    def _end(self) -> None:
        """Runs once the worker has answered every request, or has met one that waits. The rest then get another."""
        flushes, self._flushes, self._begun = self._flushes, [], False
        if self._requests:
            self._begin()
        for flush in flushes:
            flush()

    async def _work(self) -> None:
        task = cast("asyncio.Task[None]", asyncio.current_task())
        while True:
            while self._requests:
                await self._requests.popleft()()
            if self._wake or task.cancelling():  # uvicorn swallows the cancellation of a request.
                return
            self._wake = self._loop.create_future()
            await self._wake


class DeferredWrites:
    """A transport that sends what is written to it at the end of the batch."""

    def __init__(self, transport: asyncio.Transport, batch: Batch) -> None:
        self.is_closing, self.abort = transport.is_closing, transport.abort
        self._transport, self._batch = transport, batch
        self._unsent = b""

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._batch.send(self.flush)

    def flush(self) -> None:
        data, self._unsent = self._unsent, b""
        if data and not self.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()
