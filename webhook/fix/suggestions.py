"""Puts the edits into a report, for SARIF to suggest."""

from bisect import bisect_right
from typing import Final

from webhook.fix.model import ObjectKey, Step, numbered
from webhook.fix.run import Fixer
from webhook.reports.model import Report
from webhook.reports.record import SuggestedFix

#: So many of an object's results carry its fix. With no bound, the output would grow with the square of its size.
_MOST_COPIES: Final = 20


def suggest(fixer: Fixer, report: Report) -> None:
    """Gives each record that can be fixed the edits for its whole object, since those for two findings may overlap."""
    fixes: dict[ObjectKey, SuggestedFix] = {}
    steps: dict[ObjectKey, dict[Step, None]] = {}
    for path, file in fixer.files.items():
        own = dict.fromkeys(file.first_steps)
        edits = [(step, edit) for step in own for edit in step.edits if fixer.bounds.name_of(edit.site.file) == path]
        starts = sorted({edit.site.line for _, edit in edits})
        parts: dict[int, list[tuple[int, int, int, int, str]]] = {start: [] for start in starts}
        for each in file.first_replacements:
            # What is put at the very start of a line ends the document above.
            line = each.line - (each.column == 1 and not each.length)
            part = each.line, each.column, each.end_line, each.end_column, each.text
            parts[starts[max(0, bisect_right(starts, line) - 1)]].append(part)
        for step, _ in edits:
            steps.setdefault(step.subject.key, {})[step] = None
        for key, line in dict.fromkeys((step.subject.key, edit.site.line) for step, edit in edits):
            listed = fixes.setdefault(key, SuggestedFix("", {})).replacements.setdefault(file.name, [])
            listed[:] = sorted({*listed, *parts[line]})
    objects = dict(numbered(report))
    for key, fix in fixes.items():
        proposals = [proposal for step in steps[key] for proposal in step.proposals]
        fix.description = "; ".join(each.summary for each in proposals)
        cured = {finding for each in proposals for finding in each.findings}
        records = objects[key].records if key in objects and all(fix.replacements.values()) else ()
        for record in [each for each in records if (each.finding.rule_id, each.stable_field) in cured][:_MOST_COPIES]:
            record.suggested = fix
