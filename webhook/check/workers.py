"""Shares work among the cores. What a worker needs, such as compiled policies, reaches it by forking."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Final, TypeVar

from msgspec import msgpack

from webhook.base.errors import InputError, Problem

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SHARES_PER_PROCESS: Final = 2


def divide(items: Iterable[_Item], size_of: Callable[[_Item], int], size: int) -> list[list[_Item]]:
    """The items in order, in shares of about that size."""
    shares: list[list[_Item]] = []
    room = 0
    for item in items:
        if room <= 0:
            shares.append([])
            room = size
        shares[-1].append(item)
        room -= size_of(item)
    return shares


def share_out(
    work: Callable[[_Item], _Result], shares: Sequence[_Item], result: type[_Result], forks: bool = True
) -> Iterator[_Result]:
    """The result of each share in order, from several cores if there are enough shares and it may fork."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    processes, pool = min(cores, len(shares) // _SHARES_PER_PROCESS), None
    if processes > 1 and forks and hasattr(os, "fork"):
        # A small run saves these imports.
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        with contextlib.suppress(OSError, NotImplementedError):  # Some sandboxes have no semaphores.
            pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (work, shares))
    if pool is None:
        yield from map(work, shares)
        return
    try:
        yield from map(msgpack.Decoder(result).decode, pool.map(_work_on, range(len(shares))))
    except BrokenProcessPool:
        raise InputError(Problem("a worker process was killed", "check fewer files at once")) from None
    finally:
        pool.shutdown(cancel_futures=True)


_task: tuple[Callable[[Any], Any], Sequence[Any]]


def _start_worker(work: Callable[[Any], Any], shares: Sequence[Any]) -> None:
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        """A worker whose parent was killed would otherwise wait for ever, holding the parent's output open."""
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _task
    _task = work, shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _work_on(number: int) -> bytes:
    work, shares = _task
    return msgpack.encode(work(shares[number]))
