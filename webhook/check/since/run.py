"""A check of the work tree as an update of what an earlier commit deploys."""

import os
from collections.abc import Callable, Sequence

from msgspec import structs

from webhook.base.errors import InputError, Problem
from webhook.check.job import Job
from webhook.check.since.builds import SharedBuilds
from webhook.check.since.old_objects import OldObjects
from webhook.check.since.untouched import has_gaps, spare_untouched
from webhook.manifests.gathered import Inputs
from webhook.manifests.repository.files.history import Checkout, checked_out
from webhook.manifests.repository.files.tree import Repository, git_root, is_within
from webhook.manifests.repository.model import RenderOptions
from webhook.reports.model import Report


def check_since(
    job: Job, ref: str, changed: Sequence[str] | None, rendering_in: Callable[[Checkout], RenderOptions]
) -> tuple[Report, list[Problem]]:
    """The report, and warnings. `rendering_in` gives the options that the settings of an entered checkout lead to."""
    with checked_out(_root_of(job.paths), ref) as checkout:
        builds = SharedBuilds(checkout.outside)
        new = job.gather(renderer=builds.render)
        judged = new if changed is None else job.gather(changed, builds.render)
        checker = job.checker_for(judged)
        objects = OldObjects(checker.scenario_for, job.rendering.namespace, checkout.outside)
        with checkout.entered():
            rendering = rendering_in(checkout)
        old_job = _in_checkout(structs.replace(job, rendering=rendering), checkout)
        with checkout.entered():
            old = _gather_old(old_job, builds)
            objects.read_old(old, new)
        objects.follow_moves(new)
        report = structs.replace(checker, old_of=objects.of).run(judged)

        files_with_gaps = {each.file for each in (*new.problems, *new.not_rendered)}
        warnings = [*new.warnings, *_mended(old.problems, files_with_gaps, ref, checkout)]
        if has_gaps(report):
            files = checkout.changed_files()
            # Other values may change every chart.
            if rendering == job.rendering and set(files).isdisjoint(map(os.path.abspath, rendering.values)):
                touched = job.gather(files, builds.render)
                had = {checkout.outside(each.file) for each in (*old.problems, *old.not_rendered)}
                fresh = {each for each in (*judged.problems, *judged.not_rendered) if each.file not in had}
                spare_untouched(report, job.checker_for(touched).run(touched), fresh)
    return report, [*warnings, *report.unchanged]


def _root_of(paths: Sequence[str]) -> str:
    roots = {git_root(repository.root) for repository in Repository.all_around(paths)}
    if "-" in paths or len(roots) > 1 or (root := roots.pop()) is None:
        raise InputError(Problem("--since needs paths in one git repository", "--old takes old objects from files"))
    return root


def _in_checkout(job: Job, checkout: Checkout) -> Job:
    """The same job for an earlier commit, less the paths that it does not have."""
    repository = Repository(checkout.root)

    def in_commit(path: str) -> bool:
        return os.path.exists(checkout.inside(os.path.abspath(path)))

    def is_of_no_commit(path: str) -> bool:
        return not is_within(path, checkout.root) or repository.is_ignored(path)

    def moved(pattern: str) -> str:
        return pattern.replace(checkout.root, checkout.inside(checkout.root), 1)

    values = tuple(
        checkout.inside(file) if in_commit(file) else os.path.abspath(file)
        for file in job.rendering.values
        if in_commit(file) or is_of_no_commit(file)
    )
    paths = [checkout.inside(path) for path in job.paths if in_commit(path)]
    return Job(paths, [*map(moved, job.exclude)], structs.replace(job.rendering, values=values), job.checker_for)


def _gather_old(job: Job, builds: SharedBuilds) -> Inputs:
    """A commit that cannot be read at all must not keep its repair from being checked."""
    try:
        return job.gather(renderer=builds.render)
    except InputError as error:
        return Inputs(problems=error.problems)


def _mended(old: Sequence[Problem], still_broken: set[str], ref: str, checkout: Checkout) -> list[Problem]:
    """A warning for each problem of the earlier commit alone, which explains why some objects have no old form."""
    return [
        Problem(f"at {ref}: {checkout.outside(each.message)}", "so its objects count as new", file, level="warning")
        for each in old
        if (file := checkout.outside(each.file)) not in still_broken
    ]
