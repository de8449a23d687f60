"""`admit check`: what the webhook would say to these manifests."""

import gc
import sys

import click

from webhook.check.output import render
from webhook.cli.check_options import CheckOptions, check_options
from webhook.cli.checking import conclude, job_for, run
from webhook.cli.options import output_option


@click.command()
@check_options
@output_option("json", "sarif", "junit", "github")
@click.option("--explain", is_flag=True, help="Show the value of each part of a failed rule's expression.")
@click.option("-v", "--verbose", is_flag=True, help="Also list what passed, and what was passed over.")
def command(options: CheckOptions, output: str, explain: bool, verbose: bool) -> None:
    """Check manifests against policies. It needs no cluster, and with --watch admit goes by a cluster's own.

    A PATH is a file, a folder, a Helm chart, a kustomization, or - for standard input. A file holds YAML or JSON
    objects, AdmissionReviews, a Jinja template or the output of kubectl describe. Options that are not given come from
    .admit.yaml at the repository's root, if it is there.

    \b
    Exit status:
      0  nothing would be denied
      1  something would be denied
      2  unusable input, policy or usage
      3  nothing is denied, but the input cannot settle a Deny rule, or something could not be read
    """
    # Manifests make millions of maps and lists and no cycles, so the collector would only cost time.
    gc.disable()
    with job_for(options, explain) as (job, policies):
        if output == "sarif" and any(rule.remedy for rule in policies.rules):
            from webhook.cli.fixing import run_with_suggestions  # The other formats save importing the editor.

            report, warnings = run_with_suggestions(options, job)
        else:
            report, warnings = run(options, job)
    conclude(options, report, warnings)
    click.echo(render(report, output, policies.every_rule, verbose).encode(errors="replace"), nl=False)
    # Spares the interpreter a last look at every object.
    gc.freeze()
    sys.exit(report.exit_status())
