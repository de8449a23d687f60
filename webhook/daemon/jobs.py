"""Background work. A job that fails is logged and started again, and never ends the process."""

import asyncio
import contextlib
import traceback
from collections.abc import Awaitable, Callable

from webhook.base.errors import ClusterError, InputError
from webhook.daemon.monitor import Monitor


class Jobs:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, name: str, job: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._supervise(name, job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=2)

    async def _supervise(self, name: str, job: Callable[[], Awaitable[object]]) -> None:
        while True:
            try:
                await job()
                return
            except (ClusterError, InputError) as error:
                self.monitor.job(name, str(error))
            except Exception:
                self.monitor.job(name, traceback.format_exc())
            await asyncio.sleep(1)


class Signal:
    """How one job tells others that its state has changed."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[], object]] = []

    def listen(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def send(self) -> None:
        for listener in self._listeners:
            listener()


async def pause(wake: asyncio.Event, seconds: float | None) -> None:
    """Sleep until `wake` is set or the time is up, and clear `wake`."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    wake.clear()


async def until(condition: Callable[[], object], seconds: float | None, every: float = 0.02) -> None:
    """Poll until `condition` holds or the time is up. For brief, rare waits on a state that has no event."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(every)
