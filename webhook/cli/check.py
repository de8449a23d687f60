"""`admit check`: what the webhook would say to these manifests."""

import gc
import sys

import click

from webhook.check.output import mind_wrong_paths, render
from webhook.check.run import Checker
from webhook.cli.options import output_option, policy_options
from webhook.cli.request_options import RequestOptions, request_options
from webhook.loading.load import load
from webhook.manifests.inputs import gather
from webhook.manifests.repository.model import RenderOptions
from webhook.reports.terminal import Progress


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_options
@output_option("json", "sarif", "junit", "github")
@request_options
@click.option(
    "--values",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    help="A values file for the charts among the paths.",
)
@click.option("--allow-unknown", is_flag=True, help="Accept fields, kinds and versions that Admit does not know.")
@click.option("--changed", is_flag=True, help="The paths are changed files of any sort, as a commit hook gives them.")
@click.option("--explain", is_flag=True, help="Show the value of each part of a failed rule's expression.")
@click.option("-v", "--verbose", is_flag=True, help="Also list what passed, and what was passed over.")
def command(
    paths: tuple[str, ...],
    policy: tuple[str, ...],
    skip_unsupported: bool,
    output: str,
    request: RequestOptions,
    values: tuple[str, ...],
    allow_unknown: bool,
    changed: bool,
    explain: bool,
    verbose: bool,
) -> None:
    """Check manifests against policies, with no cluster.

    A PATH is a file, a folder, a Helm chart, a kustomization, or - for standard input. A file holds YAML or JSON
    objects, AdmissionReviews, a Jinja template or the output of kubectl describe.

    \b
    Exit status:
      0  nothing would be denied
      1  something would be denied
      2  unusable input, policy or usage
      3  nothing is denied, but the input cannot settle a Deny rule
    """
    # Manifests make millions of maps and lists and no cycles, so the collector would only cost time.
    gc.disable()
    loaded = load(policy, skip_unsupported=skip_unsupported)
    for warning in loaded.warnings:
        click.echo(warning, err=True)
    policies = loaded.policies.for_admission()
    options = RenderOptions(request.namespace, values)
    with Progress() as progress:
        scope, files = (["."], paths) if changed else (paths, None)
        inputs = gather(scope, options, changed=files, progress=progress.show)
    report = Checker(policies, request.scenarios(inputs), explain, allow_unknown).run(inputs)
    if not changed:
        mind_wrong_paths(report, paths, bool(policy))
    for problem in report.problems + report.flaws:
        click.echo(problem, err=True)
    click.echo(render(report, output, policies.rules, verbose).encode(errors="replace"), nl=False)
    # Spares the interpreter a last look at every object.
    gc.freeze()
    sys.exit(report.exit_status())
