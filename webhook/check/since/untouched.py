"""What cannot be checked fails a change only if the change reaches it, since nothing else is sent to the cluster."""

from collections.abc import Container

from msgspec import structs

from webhook.base.errors import Problem
from webhook.reports.model import Report


def has_gaps(report: Report) -> bool:
    undecided = (record.finding.verdict == "undecided" for record in report.records)
    return bool(report.problems or report.flaws or report.not_rendered or any(undecided))


def spare_untouched(report: Report, touched: Report, new: Container[Problem]) -> None:
    """Moves the problems of `report` that are neither `new` nor in `touched` to its `unchanged`, as warnings.

    `touched` is the report on just what the changed files reach. An `unknown` in any other object only warns.
    """
    places = {(each.file, each.line) for each in (*touched.problems, *touched.flaws, *touched.not_rendered)}
    spared = report.unchanged
    for problems in (report.problems, report.flaws, report.not_rendered):
        old = dict.fromkeys(each for each in problems if each not in new and (each.file, each.line) not in places)
        problems[:] = [each for each in problems if each not in old]
        spared += [structs.replace(each, level="warning", message=f"{each.message} (unchanged)") for each in old]
    reached = {(each.entry, each.file, each.resource) for each in touched.objects}
    for each in report.objects:
        if (each.entry, each.file, each.resource) not in reached:
            for record in each.records:
                if record.finding.verdict == "undecided":
                    record.finding = structs.replace(record.finding, action="Warn")
