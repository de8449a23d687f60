"""Whether to use colour, and a progress bar that appears only once a run has proved to be long."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Final, TypeVar

_T = TypeVar("_T")
_PATIENCE_SECONDS: Final = 0.5


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def with_progress(steps: Iterable[_T], total: int, label: str) -> Iterator[_T]:
    steps = iter(steps)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    visible = sys.stderr.isatty()
    for done, step in enumerate(steps, 1):
        yield step
        if visible and done < total and time.monotonic() > deadline:
            from rich.console import Console
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
                yield from progress.track(steps, total, completed=done, description=label)
