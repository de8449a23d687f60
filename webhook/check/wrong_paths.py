"""The signs that a check was given the wrong paths."""

from collections.abc import Sequence

import click

from webhook.base.errors import Problem
from webhook.loading.classify import is_policy_type
from webhook.manifests.inputs import no_objects
from webhook.reports.model import Report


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
