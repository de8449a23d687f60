"""Noticing that policy files, test files or certificates have changed."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Final

from webhook.base.errors import InputError

_POLL_SECONDS: Final = 0.5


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
