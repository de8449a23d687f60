"""`admit check`: what the webhook would say to these manifests."""

import gc
import sys

import click

from webhook.base.errors import Problem
from webhook.check.run import Judge
from webhook.cli.options import policy_options
from webhook.cli.request_options import RequestOptions, request_options
from webhook.engine.policy_set import PolicySet
from webhook.loading.load import load
from webhook.manifests.inputs import gather, no_objects
from webhook.reports.model import Report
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
    policy_set = loaded.policies
    inputs = gather(paths, namespace=request.namespace, values=values, changed=changed)
    admitted = PolicySet((rule for rule in policy_set.rules if rule.admission), policy_set.exceptions)
    report = Judge(admitted, request.scenario(inputs.of_kind), explain, allow_unknown).run(inputs)
    if not (report.outcomes or report.problems or changed):
        report.problems.append(no_objects(paths))
    if not (policy or changed):
        _mind_unloaded_policies(report)
    for problem in report.problems + report.flaws:
        click.echo(problem, err=True)
    click.echo(_render(report, output, admitted, verbose).encode(errors="replace"), nl=False)
    # Spares the interpreter a last look at every object.
    gc.freeze()
    sys.exit(report.exit_status())


def _mind_unloaded_policies(report: Report) -> None:
    """Whoever names a policy as a PATH, and none with -p, most likely meant to check against it."""
    is_policy = [
        each.resource.api_version.partition("/")[0] in ("admit.dev", "kyverno.io")
        and each.resource.kind in ("Policy", "ClusterPolicy")
        for each in report.outcomes
    ]
    help = "to check against a policy, pass it with -p; to check the policy itself, run admit lint"
    if is_policy and all(is_policy):
        report.problems.append(Problem("the input holds only policies", help))
    elif any(is_policy):
        click.echo(Problem("the policies in the input are not applied", help, level="warning"), err=True)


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
