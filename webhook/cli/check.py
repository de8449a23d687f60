"""`admit check`: what the webhook would say to these manifests."""

import gc
import sys

import click

from webhook.cli.options import load_policies, policy_options
from webhook.engine.policy_set import PolicySet
from webhook.manifests import OfflineWorld, Scenario, load_objects
from webhook.manifests.inputs import gather, no_objects
from webhook.manifests.judge import Judge
from webhook.manifests.requests import OPERATIONS
from webhook.reports.record import Report
from webhook.reports.terminal import wants_colour


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@policy_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "sarif", "junit", "github"]),
    default="text",
    help="The format of the report.",
)
@click.option("-n", "--namespace", default="default", metavar="NAME", help="For objects that name none, and charts.")
@click.option(
    "--operation",
    type=click.Choice(OPERATIONS, case_sensitive=False),
    help="By default UPDATE for the objects that --old has, and CREATE for the others.",
)
@click.option("--old", metavar="PATH", multiple=True, help="The objects as they were before an update.")
@click.option("--user", metavar="NAME", default="", help="Who sends the request.")
@click.option("--group", "groups", metavar="NAME", multiple=True, help="A group of that user.")
@click.option("--cluster", metavar="PATH", multiple=True, help="Objects for rules to look up. They are not checked.")
@click.option("--values", metavar="FILE", multiple=True, help="A values file for the charts among the paths.")
@click.option("--allow-unknown", is_flag=True, help="Accept fields, kinds and versions that Admit does not know.")
@click.option("--changed", is_flag=True, help="The paths are changed files of any sort, as a commit hook gives them.")
@click.option("--explain", is_flag=True, help="Show the value of each part of a failed rule's expression.")
@click.option("-v", "--verbose", is_flag=True, help="Also list what passed, and what was passed over.")
def command(
    paths: tuple[str, ...],
    policy: tuple[str, ...],
    skip_unsupported: bool,
    output: str,
    namespace: str,
    operation: str | None,
    old: tuple[str, ...],
    user: str,
    groups: tuple[str, ...],
    cluster: tuple[str, ...],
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
    if operation == "UPDATE" and not old:
        raise click.UsageError("--operation UPDATE needs --old, with the objects as they were before.")
    # Manifests make millions of maps and lists and no cycles, so the collector would only cost time.
    gc.disable()
    policy_set = load_policies(policy, skip_unsupported)
    inputs = gather(paths, namespace=namespace, values=values, changed=changed)
    stored = [manifest.value for manifest in load_objects(cluster, empty_lists=True)]
    world = OfflineWorld(stored, alongside=inputs.of_kind, namespace=namespace)
    scenario = Scenario(world, operation=operation or "", old=load_objects(old), user=user, groups=groups)
    admitted = PolicySet((rule for rule in policy_set.rules if rule.admission), policy_set.exemptions)
    report = Judge(admitted, scenario, explain, allow_unknown).run(inputs)
    if not (report.outcomes or report.problems or changed):
        report.problems.append(no_objects(paths))
    for problem in report.problems + report.flaws:
        click.echo(problem, err=True)
    click.echo(_render(report, output, admitted, verbose).encode(errors="replace"), nl=False)
    # Spares the interpreter a last look at every object.
    gc.freeze()
    sys.exit(report.exit_status())


def _render(report: Report, output: str, policies: PolicySet, verbose: bool) -> str:
    if output == "json":
        from webhook.reports.json import render_json

        return render_json(report)
    if output == "sarif":
        from webhook.reports.sarif import render_sarif

        return render_sarif(report, policies.rules)
    if output == "junit":
        from webhook.reports.junit import render_junit

        return render_junit(report)
    if output == "github":
        from webhook.reports.github import render_github

        return render_github(report)
    from webhook.reports.text import render_text

    return render_text(report, colour=wants_colour(), verbose=verbose)
