"""From `CheckOptions` to a report, for the commands that check manifests."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click
from msgspec import structs

from webhook.base.errors import InputError, Problem
from webhook.check.job import Job
from webhook.check.run import Checker
from webhook.check.wrong_paths import mind_wrong_paths
from webhook.cli.check_options import CheckOptions, settings_not_overridden
from webhook.cli.options import registries
from webhook.engine.policy_set import PolicySet
from webhook.loading.load import files_behind, load
from webhook.manifests.gathered import Inputs
from webhook.manifests.repository.files.tree import is_within
from webhook.manifests.repository.model import RenderOptions
from webhook.reports.model import Report

if TYPE_CHECKING:
    from webhook.manifests.repository.files.history import Checkout
    from webhook.registry.lookups.background import BackgroundImages


@contextlib.contextmanager
def job_for(options: CheckOptions, explain: bool = False) -> Iterator[tuple[Job, PolicySet]]:
    """The job that the options name, and its policies. It can be run for as long as the context lasts."""
    with registries(options.registry) as images, _job_for(options, explain, images) as found:
        yield found


@contextlib.contextmanager
def _job_for(
    options: CheckOptions, explain: bool, images: "BackgroundImages | None"
) -> Iterator[tuple[Job, PolicySet]]:
    if options.live:
        from webhook.cli.checking_live import live_checkers  # A check with no cluster saves importing the HTTP client.

        with live_checkers(options, options.live, explain, images) as (loaded, live_checker_for):
            _warn(loaded.warnings)
            job = Job(options.paths, options.exclude, options.rendering, live_checker_for)
            yield job, loaded.policies.for_admission()
        return
    # Values are meant for the charts that are checked, and not for one that holds policies.
    rendering = structs.replace(options.rendering, values=(), sets=())
    loaded = load(options.policy, skip_unsupported=options.skip_unsupported, rendering=rendering)
    if own := loaded.own_policies():
        from webhook.lint.at_load import lint_at_load  # Bundled policies and Kyverno's save this import.

        loaded.warnings += lint_at_load(own, options.policy)
    _warn(loaded.warnings)
    policies = loaded.policies.for_admission()

    def checker_for(inputs: Inputs) -> Checker:
        scenarios = options.request.scenarios(inputs, images)
        return Checker(
            policies, scenarios, explain, options.allow_unknown, mutates=not options.no_mutation, images=images
        )

    yield Job(options.paths, options.exclude, options.rendering, checker_for), policies


def run(options: CheckOptions, job: Job) -> tuple[Report, list[Problem]]:
    """The job's report, and warnings. Nothing is printed."""
    changed = None if options.changed is None or _reach_everything(options.changed, options) else options.changed
    if options.since is None:
        inputs = job.gather(changed)
        return job.checker_for(inputs).run(inputs), inputs.warnings
    from webhook.check.since.run import check_since  # Slow to import.

    return check_since(job, options.since, changed, lambda old: _rendering_in(old, options))


def conclude(options: CheckOptions, report: Report, warnings: Sequence[Problem]) -> None:
    """Adds to a report the signs of wrong paths, and prints the warnings and its problems to standard error."""
    _warn(warnings)
    if not (options.live and "admit" in options.live.watch) and any(each.changes for each in report.objects):
        message = "some objects are judged as mutation would change them, and a cluster does that only with mutation on"
        help = "--no-mutation judges them as written, and --watch admit goes by what a cluster has on"
        _warn([Problem(message, help, level="warning")])
    # With --since, a warning may stand for all that there is.
    if options.changed is None and (options.since is None or report.objects or not warnings):
        mind_wrong_paths(report, options.paths, bool(options.policy or (options.live and options.live.watch)))
    for problem in report.problems + report.flaws:
        click.echo(problem, err=True)


def _reach_everything(changed: Sequence[str], options: CheckOptions) -> bool:
    """Whether the policies are among the changed files, or something else that bears on every verdict."""
    shared = [*options.policy, *options.request.cluster, *options.rendering.values]
    shared += filter(None, [options.settings_file])
    files = [os.path.realpath(file) for file in changed if "\0" not in file]
    places = [*map(os.path.realpath, shared)]
    if any(is_within(file, place) for file in files for place in places):
        return True
    return not set(files).isdisjoint(map(os.path.realpath, files_behind(options.policy)))


def _rendering_in(checkout: "Checkout", options: CheckOptions) -> RenderOptions:
    """The options with the earlier commit's own values, so that a change to those in the settings is a change."""
    if options.settings_file is None:
        return options.rendering
    try:
        settled = settings_not_overridden(checkout.inside(options.settings_file))
    except InputError:
        settled = {}
    context = click.get_current_context()
    values, sets = (settled.get(name, context.params[name]) for name in ("values", "sets"))
    return structs.replace(options.rendering, values=tuple(map(checkout.outside, values)), sets=sets)


def _warn(warnings: Iterable[Problem]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(warning, err=True)
