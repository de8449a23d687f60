"""The server's background work. A job that fails is logged and started again, and never ends the process."""

import asyncio
import contextlib
import os
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Final

from webhook.cluster.errors import ClusterError
from webhook.errors import InputError
from webhook.server.monitor import Monitor

if TYPE_CHECKING:
    from webhook.cluster.mirror import Mirror

_POLL_SECONDS: Final = 0.5


class Jobs:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, name: str, job: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._supervise(name, job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def watch(self, mirror: "Mirror", label: str = "") -> asyncio.Task[None]:
        name = "/".join(filter(None, (f"watch {mirror.resource}", mirror.namespace, label)))
        mirror.health_changed = lambda: self._monitor.job(name, str(mirror.error or ""))
        self._monitor.job(name)
        task = self.start(name, mirror.run)
        task.add_done_callback(lambda _: self._monitor.job_ended(name))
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
                self._monitor.job(name, str(error))
            except Exception:
                self._monitor.job(name, traceback.format_exc())
            await asyncio.sleep(1)


async def pause(wake: asyncio.Event, seconds: float | None) -> None:
    """Until `wake` is set or the time is up."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    wake.clear()


async def until(condition: Callable[[], object], seconds: float | None) -> None:
    """For brief, rare waits on a state that has no event of its own."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.02)


class Files:
    """Notices changes to files by polling, which, unlike inotify, survives swapped links and replaced folders."""

    def __init__(self, find: Callable[[], Iterable[str | os.PathLike[str]]]) -> None:
        self._find = find
        self._state = self._look()

    def read_whole(self) -> bool:
        """False if files changed while they were being read, in which case `changes` yields again."""
        if self._look() != self._state:
            self._state = None
        return self._state is not None

    async def changes(self) -> AsyncIterator[None]:
        """Yields once files have changed and then held still for one poll, so a copy in progress is not read."""
        last = self._state
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            state = await asyncio.to_thread(self._look)
            if state == last != self._state:
                self._state = state
                yield
            last = state

    def _look(self) -> object:
        try:
            return [(path, _identity(path)) for path in self._find()]
        except InputError as error:
            return str(error)


def _identity(path: str | os.PathLike[str]) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
