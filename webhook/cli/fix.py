"""`admit fix`: edits manifests so that they pass."""

import gc
import sys

import click

from webhook.check.output import render
from webhook.cli.check_options import CheckOptions, check_options
from webhook.cli.checking import conclude, job_for
from webhook.cli.fixing import plan
from webhook.cli.options import output_option
from webhook.documents.files import STDIN, drafted
from webhook.fix.advice import Adviser
from webhook.fix.diff import unified_diff
from webhook.fix.run import read_once
from webhook.fix.summary import render_summary
from webhook.fix.writing import write
from webhook.reports.terminal import painter, wants_colour


@click.command()
@check_options
@click.option("--diff", is_flag=True, help="Print a patch for git apply, and write nothing.")
@click.option("--overwrite", is_flag=True, help="Also replace values that an author set.")
@click.option("--pin-images", is_flag=True, help="Ask registries for each image's digest, and add it to the tag.")
@output_option("json", "sarif", "junit", "github", help="The format of the report on what is left.")
@click.option("--explain", is_flag=True, help="Show the value of each part of a failed rule's expression.")
@click.option("-v", "--verbose", is_flag=True, help="Also list what passed, and what was passed over.")
def command(
    options: CheckOptions, diff: bool, overwrite: bool, pin_images: bool, output: str, explain: bool, verbose: bool
) -> None:
    """Edit manifests so that they pass, and report what is left.

    It takes the inputs and options of admit check, and edits only files at and below the PATHs. For a chart or a remote
    base it prints a patch. With - as the only PATH, it reads standard input and prints the fixed text.

    The exit status is the one that admit check gives afterwards. With --diff, that is for the files as they still are.
    """
    is_filter = "-" in options.paths
    if is_filter and len(options.paths) > 1:
        raise click.UsageError("- prints the fixed text, so it does not go with other paths")
    if output != "text" and (diff or is_filter):
        raise click.UsageError(
            f"-o {output} does not go with {'--diff' if diff else '-'}, which has the output to itself"
        )
    gc.disable()  # As in `admit check`.
    adviser = Adviser(overwrite, pins={} if pin_images else None)
    with job_for(options, explain) as (job, policies), drafted(piped := read_once(options.paths)):
        fixer, report, warnings = plan(options, job, adviser, writes=not diff)
    is_alone = output == "text" and not (diff or is_filter)
    summary = render_summary(fixer, not diff, painter(is_alone and wants_colour()))
    if diff:
        click.echo(b"".join(unified_diff(fixer.files)), nl=False)
    elif is_filter:
        click.echo((piped | fixer.contents())[STDIN], nl=False)
    else:
        write(fixer.files, forks=not options.live)
    conclude(options, report, warnings)
    if not diff:
        text = render(report, output, policies.every_rule, verbose)
        click.echo((text + "\n" * is_alone).encode(errors="replace"), nl=False, err=is_filter)
    click.echo(summary.encode(errors="replace"), nl=False, err=not is_alone)
    # The fixer and its passes form a cycle, so once frozen their drafts and records need not be freed one by one.
    gc.freeze()
    sys.exit(report.exit_status())
