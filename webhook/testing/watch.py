"""`admit test --watch`: runs the tests again whenever a file that they depend on changes."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import click

from webhook.base.errors import InputError
from webhook.daemon.file_watcher import Files
from webhook.testing.discovery import candidates
from webhook.testing.results import Run


def watch_tests(paths: Sequence[str], run_once: Callable[[], Run], clear: bool) -> None:
    """Never returns. `clear` clears the terminal before each run."""
    sources: set[str] = set()

    def watched() -> list[str]:
        files: set[str] = set()
        for path in (*paths, *sources):
            # A file that is missing may yet appear.
            with contextlib.suppress(InputError):
                files.update(candidates([path]))
        return sorted(files)

    async def first_change(files: Files) -> None:
        await anext(files.changes())

    while True:
        # Made before the run, so that it also notices a change during the run.
        files = Files(watched)
        if clear:
            click.clear()
        before = watched()
        sources.update(run_once().sources)
        if watched() != before:
            files = Files(watched)
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
        asyncio.run(first_change(files))
