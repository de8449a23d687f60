"""From `CheckOptions` to the edits that fix what a check finds."""

from functools import partial

from webhook.base.errors import Problem
from webhook.check.job import Job
from webhook.cli.check_options import CheckOptions
from webhook.cli.checking import run
from webhook.documents.files import drafted
from webhook.fix.advice import Adviser
from webhook.fix.bounds import Bounds
from webhook.fix.output import suggest
from webhook.fix.passes import Passes
from webhook.fix.run import Fixer, read_once
from webhook.reports.model import Report


def plan(options: CheckOptions, job: Job, adviser: Adviser, writes: bool) -> tuple[Fixer, list[Problem]]:
    """The edits, none of which is written, and warnings. With `writes`, files that cannot be written are left out."""
    adviser.only_new = options.since is not None
    passes = Passes(job, partial(run, options), adviser, is_partial=options.changed is not None)
    named = options.paths if options.changed is None else options.changed
    fixer = Fixer(passes, adviser, Bounds(named, options.exclude, writes))
    fixer.run()
    return fixer, passes.warnings


def run_with_suggestions(options: CheckOptions, job: Job) -> tuple[Report, list[Problem]]:
    """As `run`, with the edits that `admit fix` would make in the report's records."""
    with drafted(read_once(options.paths)):
        fixer, warnings = plan(options, job, Adviser(), writes=False)
        report = fixer.first.report
    suggest(fixer, report)
    return report, warnings
