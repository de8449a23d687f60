"""What `admit check` prints: its report in the format that `-o` names, and signs that it was given the wrong paths."""

from collections.abc import Iterable, Sequence

import click

from webhook.base.errors import Problem
from webhook.engine.rule import Rule
from webhook.loading.classify import is_policy_type
from webhook.manifests.inputs import no_objects
from webhook.reports.model import Report
from webhook.reports.text import render_text


def mind_wrong_paths(report: Report, paths: Sequence[str], policies_named: bool) -> None:
    """A clean report would mislead if the paths hold no objects, or hold policies that were meant for `-p`."""
    if not (report.objects or report.problems or report.not_rendered):
        report.problems.append(no_objects(paths))
    names = [] if policies_named else [each.resource for each in report.objects]
    policies = sum(is_policy_type(name.group, name.kind) for name in names)
    help = "to check against a policy, pass it with -p; to check the policy itself, run admit lint"
    if 0 < policies < len(names):
        click.echo(Problem("the policies in the input are not applied", help, level="warning"), err=True)
    elif policies:
        report.problems.append(Problem("the input holds only policies", help))


def render(report: Report, output: str, rules: Iterable[Rule], verbose: bool) -> str:
    # To start quickly, only the format that is asked for is imported.
    if output == "json":
        from webhook.reports.json import render_json

        return render_json(report)
    if output == "sarif":
        from webhook.reports.sarif import render_sarif

        return render_sarif(report, rules)
    if output == "junit":
        from webhook.reports.junit import render_junit

        return render_junit(report)
    if output == "github":
        from webhook.reports.github import render_github

        return render_github(report)
    return render_text(report, verbose)
