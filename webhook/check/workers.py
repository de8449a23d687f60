"""Spreads work over the machine's cores. The workers are forked, since compiled policies cannot be pickled."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, TypeVar

from msgspec import msgpack

from webhook.base.errors import InputError, Problem

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

#: With fewer tasks than this for each process, forking costs more than it saves.
_TASKS_PER_PROCESS: Final = 2

#: In a worker: the function and the tasks that it inherited.
_work: tuple[Callable[[Any], object], Sequence[Any]]


def parallel_map(run: Callable[[_Task], _Result], tasks: Sequence[_Task], result: type[_Result]) -> Iterator[_Result]:
    """Yields `run(task)` for each task, in order. `result` is the type that it returns, which msgspec must support."""
    processes = min(_cores(), len(tasks) // _TASKS_PER_PROCESS)
    if processes <= 1:
        yield from map(run, tasks)
        return
    # A small run saves these imports.
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (run, tasks))
    except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
        yield from map(run, tasks)
        return
    try:
        yield from map(msgpack.Decoder(result).decode, pool.map(_run_task, range(len(tasks))))
    except BrokenProcessPool:
        raise InputError(Problem("a worker process was killed", "check fewer files at once")) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return (os.cpu_count() or 1) if hasattr(os, "fork") else 1


def _start_worker(run: Callable[[Any], object], tasks: Sequence[Any]) -> None:
    import signal
    import threading

    global _work
    _work = run, tasks
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Ends the worker when its parent is killed. It would otherwise wait for ever, holding the parent's output open."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run_task(number: int) -> bytes:
    run, tasks = _work
    return msgpack.encode(run(tasks[number]))
