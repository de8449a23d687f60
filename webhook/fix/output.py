"""Where the edits go: into the files, into a patch, or into a report as suggestions."""

import difflib
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from webhook.base.errors import Problem, raise_all
from webhook.check.workers import divide, share_out
from webhook.documents.editing import EditError, obstacle, rewrite
from webhook.documents.files import STDIN
from webhook.fix.drafts import replacements_for
from webhook.fix.model import ObjectKey, Step, advised
from webhook.fix.run import EditedFile, Fixer
from webhook.manifests.repository.files.tree import git_root
from webhook.reports.model import Report, SuggestedFix

_FILES_IN_A_SHARE: Final = 200
#: To git, a lone carriage return ends no line.
_LINES = re.compile(rb"[^\n]*\n|[^\n]+").findall
_NEEDS_ESCAPE = re.compile(rb'[\x00-\x1f\x7f"\\]')


def write(files: Mapping[str, EditedFile], forks: bool) -> None:
    """Writes the files, or none if one has changed in the meantime. Raises `InputError`."""
    raise_all(
        Problem(f"nothing was written, since {why}", "run the command again", file.name)
        for path, file in files.items()
        if (why := obstacle(path, file.before))
    )
    shares = divide(files.items(), lambda each: 1, _FILES_IN_A_SHARE)
    raise_all(problem for share in share_out(_write_share, shares, list[Problem], forks) for problem in share)


def _write_share(files: Sequence[tuple[str, EditedFile]]) -> list[Problem]:
    problems = []
    for path, file in files:
        try:
            rewrite(path, file.before, file.after)
        except EditError as error:
            problems.append(Problem(f"cannot write this: {error.reason}", "the other files are fixed", file.name))
    return problems


def unified_diff(files: Mapping[str, EditedFile]) -> Iterator[bytes]:
    """A patch for `git apply` in the working folder. With a file outside that, it is for the repository's top."""
    start = os.getcwd()
    if any(os.path.relpath(path).startswith(os.pardir + os.sep) for path in files):
        folder = os.path.commonpath([*map(os.path.dirname, files)])
        start = git_root(folder) or folder
    for path, file in files.items():
        name = os.fsencode("stdin" if path == STDIN else os.path.relpath(path, start))
        old, new = _quoted(b"a/" + name), _quoted(b"b/" + name)
        for line in difflib.diff_bytes(difflib.unified_diff, _LINES(file.before), _LINES(file.after), old, new):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return b'"%s"' % escaped if escaped != name else name + b"\t" * (b" " in name)


def suggest(fixer: Fixer, report: Report) -> None:
    """Gives each record that can be fixed the edits for its whole object, since those for two findings may overlap."""
    fixes: dict[ObjectKey, SuggestedFix] = {}
    steps: dict[ObjectKey, dict[Step, None]] = {}
    for path, file in fixer.files.items():
        own = dict.fromkeys(file.first_steps)
        edits = [(step, edit) for step in own for edit in step.edits if fixer.bounds.name_of(edit.site.file) == path]
        starts = sorted({edit.site.line for _, edit in edits})
        parts: dict[int, list[tuple[int, int, int, int, str]]] = {start: [] for start in starts}
        for each in replacements_for(file.before, [edit for _, edit in edits]):
            # What is put at the very start of a line ends the document above.
            line = each.line - (each.column == 1 and not each.length)
            part = each.line, each.column, each.end_line, each.end_column, each.text
            parts[starts[max(0, bisect_right(starts, line) - 1)]].append(part)
        for step, edit in edits:
            steps.setdefault(step.subject.key, {})[step] = None
            listed = fixes.setdefault(step.subject.key, SuggestedFix("", {})).replacements.setdefault(file.name, [])
            listed[:] = sorted({*listed, *parts[edit.site.line]})
    objects = advised(report)
    for key, fix in fixes.items():
        proposals = [proposal for step in steps[key] for proposal in step.proposals]
        fix.description = "; ".join(each.summary for each in proposals)
        cured = {finding for each in proposals for finding in each.findings}
        for record in objects[key].checked.records if key in objects and all(fix.replacements.values()) else ():
            if (record.finding.rule_id, record.stable_field) in cured:
                record.suggested = fix
