"""`admit test`: run policy tests."""

import contextlib
import sys

import click

from webhook.cli.options import crd_option, given_options, output_option, refuse_together, registries
from webhook.testing.report import render
from webhook.testing.results import Run
from webhook.testing.runner import run_tests


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@output_option("json", "junit")
@click.option(
    "--min-coverage",
    type=click.IntRange(0, 100),
    metavar="PERCENT",
    help="Fail below this coverage. At 100, every rule has passed in one case and failed in another.",
)
@click.option("-w", "--watch", is_flag=True, help="Run again whenever a file changes, until Ctrl-C.")
@crd_option
@click.option("--registry", is_flag=True, help="In Kyverno's tests, ask the registries that policies name.")
@click.option("--no-lint", is_flag=True, help="Do not lint the policies first.")
@click.option("-v", "--verbose", is_flag=True, help="Also list the cases that passed.")
def command(
    paths: tuple[str, ...],
    output: str,
    min_coverage: int | None,
    watch: bool,
    crd: tuple[str, ...],
    registry: bool,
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
    refuse_together(given_options(), "--crd", "--no-lint")

    def run_once() -> Run:
        with registries(registry) as images:
            run = run_tests(paths, lint=not no_lint, crd_paths=crd, min_coverage=min_coverage, images=images)
        for problem in run.problems:
            click.echo(problem, err=True)
        click.echo(render(run, output, verbose).encode(errors="replace"), nl=False)
        return run

    if watch:
        from webhook.testing.watch import watch_tests  # Only watching needs asyncio, which is slow to import.

        with contextlib.suppress(KeyboardInterrupt):
            watch_tests(paths, run_once, clear=output == "text")
    else:
        sys.exit(run_once().exit_status())
