"""Signs that `admit check` was given the wrong paths, so that a clean report would mislead."""

from collections.abc import Sequence

from webhook.base.errors import Problem
from webhook.loading.classify import is_policy_type
from webhook.manifests.inputs import no_objects
from webhook.reports.model import Report


def wrong_paths(report: Report, paths: Sequence[str], policies_named: bool) -> Problem | None:
    """The paths hold no objects, or hold policies that were most likely meant for `-p`."""
    if not report.objects:
        return None if report.problems else no_objects(paths)
    policies = (
        0 if policies_named else sum(is_policy_type(each.resource.group, each.resource.kind) for each in report.objects)
    )
    help = "to check against a policy, pass it with -p; to check the policy itself, run admit lint"
    if policies == len(report.objects):
        return Problem("the input holds only policies", help)
    return Problem("the policies in the input are not applied", help, level="warning") if policies else None
