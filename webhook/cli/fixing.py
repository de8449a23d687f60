"""From `CheckOptions` to the edits that fix what a check finds."""

from functools import partial

from webhook.base.errors import Problem
from webhook.check.job import Job
from webhook.cli.check_options import CheckOptions
from webhook.cli.checking import run
from webhook.documents.files import drafted
from webhook.fix.advice import Adviser
from webhook.fix.bounds import Bounds
from webhook.fix.passes import Passes
from webhook.fix.room import Room
from webhook.fix.run import Fixer, read_once
from webhook.fix.suggestions import suggest
from webhook.reports.model import Report


def plan(options: CheckOptions, job: Job, adviser: Adviser, writes: bool) -> tuple[Fixer, Report, list[Problem]]:
    """The edits, none of which is written yet, and the report and warnings of `admit check` afterwards.

    If the caller `writes` them, the report counts on that, and files that cannot be written are left out.
    """
    adviser.only_new = options.since is not None
    is_offline = options.since is None and not options.live
    passes = Passes(job, partial(run, options), adviser, options.changed is not None, is_offline)
    named = options.paths if options.changed is None else options.changed
    fixer = Fixer(passes, adviser, Bounds(named, options.exclude, writes))
    fixer.run()
    if passes.mutates:
        with drafted(fixer.contents() if writes else {}):
            return fixer, *run(options, job)
    return fixer, (fixer.last if writes else fixer.first).report, passes.warnings


def run_with_suggestions(options: CheckOptions, job: Job) -> tuple[Report, list[Problem]]:
    """As `run`, with the edits that `admit fix` would make in the report's records."""
    from webhook.reports.sarif import MOST_RESULTS  # `admit fix` saves this import.

    with drafted(read_once(options.paths)):
        fixer, report, warnings = plan(options, job, Adviser(room=Room(MOST_RESULTS)), writes=False)
    suggest(fixer, report)
    return report, warnings
