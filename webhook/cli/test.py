"""`admit test`: run policy tests."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence

import click

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.cli.options import crd_option
from webhook.policy.compile import CompiledPolicy
from webhook.reports.terminal import wants_colour
from webhook.testing import report
from webhook.testing.discovery import candidates
from webhook.testing.results import Run
from webhook.testing.runner import run_tests
from webhook.testing.suite import Lint


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=click.Choice(["text", "json", "junit"]), default="text", help="The format of the report."
)
@click.option(
    "--min-coverage",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="Fail below this coverage. At 100, every rule has passed in one case and failed in another.",
)
@click.option("-w", "--watch", is_flag=True, help="Run again whenever a file changes, until Ctrl-C.")
@crd_option
@click.option("--no-lint", is_flag=True, help="Do not lint the policies first.")
@click.option("-v", "--verbose", is_flag=True, help="Also list the cases that passed.")
def command(
    paths: tuple[str, ...],
    output: str,
    min_coverage: int | None,
    watch: bool,
    crd: tuple[str, ...],
    no_lint: bool,
    verbose: bool,
) -> None:
    """Run policy tests.

    A PATH is a test, a folder to search, a policy that has NAME.test.yaml beside it, or a bundled name. Tests are
    documents of kind Test, or Kyverno's kyverno-test.yaml files.

    \b
    Exit status:
      0  every case passed
      1  a case failed, or coverage is below --min-coverage
      2  a mistake in a test or a policy, or no test found
    """

    if crd and no_lint:
        raise click.UsageError("--crd does not go with --no-lint")

    def run_once() -> Run:
        run = run_tests(paths, lint=None if no_lint else _linter(paths, crd), min_coverage=min_coverage)
        run.sources.update(crd)
        for problem in run.problems:
            click.echo(problem, err=True)
        if output == "text":
            text = report.render_text(run, verbose=verbose)
            text = text if wants_colour() else click.unstyle(text)
        else:
            text = report.render_json(run) if output == "json" else report.render_junit(run)
        click.echo(text.encode(errors="replace"), nl=False)
        return run

    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            _watch(paths, run_once, clear=output == "text")
    else:
        sys.exit(run_once().exit_status())


def _linter(paths: Sequence[str], crd_paths: Sequence[str]) -> Lint:
    """As in `admit lint`, the CustomResourceDefinitions among the paths count too."""

    @functools.cache
    def crds(search: bool) -> list[Object]:
        from webhook.lint.files import crds_in, read_crds

        return [*(crds_in(candidates(paths)) if search else ()), *read_crds(crd_paths)]

    def lint(policies: Sequence[CompiledPolicy]) -> Sequence[Problem]:
        from webhook.lint import lint
        from webhook.lint.files import needs_crds

        try:
            return lint(policies, crds(needs_crds(policies)))
        except InputError as error:
            return error.problems

    return lint


def _watch(paths: Sequence[str], run_once: Callable[[], Run], clear: bool) -> None:
    import asyncio

    from webhook.daemon.file_watcher import Files

    sources: set[str] = set()

    def watched() -> set[str]:
        files: set[str] = set()
        for path in (*paths, *sources):
            # A file that is missing may yet appear.
            with contextlib.suppress(InputError):
                files.update(candidates([path]))
        return files

    async def change(files: Files) -> None:
        async for _ in files.changes():
            return

    while True:
        files = Files(lambda: sorted(watched()))
        if clear:
            click.clear()
        before = watched()
        sources.update(run_once().sources)
        if watched() != before:
            files = Files(lambda: sorted(watched()))
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
        asyncio.run(change(files))
