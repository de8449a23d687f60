"""`admit lint`: the mistakes in policies that no test case would have thought of."""

import sys

import click

from webhook.cli.options import crd_option, output_option
from webhook.lint.crds import read_crds
from webhook.lint.files import lint_files
from webhook.reports.lint import render


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@output_option("json", "github")
@crd_option
@click.option("--strict", is_flag=True, help="Exit with 1 for warnings too.")
@click.option("--skip-unsupported", is_flag=True, help="Only warn of the Kyverno rules that Admit cannot run.")
def command(paths: tuple[str, ...], output: str, crd: tuple[str, ...], strict: bool, skip_unsupported: bool) -> None:
    """Find mistakes in policies and exceptions, and say which Kyverno policies run unchanged.

    A PATH is a file, a folder or a bundled name.

    \b
    Exit status:
      0  no errors
      1  a policy has a mistake, or a Kyverno rule cannot run
      2  something does not load, or there are no policies
    """
    report = lint_files(paths, read_crds(crd), skip_unsupported)
    click.echo(render(report, output).encode(errors="replace"), nl=False)
    sys.exit(report.exit_status(strict))
