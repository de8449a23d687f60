"""Writes the edited files."""

import signal
from collections.abc import Mapping, Sequence
from typing import Final

from webhook.base.errors import Problem, raise_all
from webhook.check.workers import divide, share_out
from webhook.documents.editing import EditError, obstacle, rewrite
from webhook.fix.run import EditedFile

_FILES_IN_A_SHARE: Final = 200


def write(files: Mapping[str, EditedFile], forks: bool) -> None:
    """Writes the files, or none if one has changed in the meantime. Raises `InputError`."""
    raise_all(
        Problem(f"nothing was written, since {why}", "run the command again", file.name)
        for path, file in files.items()
        if (why := obstacle(path, file.before))
    )
    shares = divide(files.items(), lambda each: 1, _FILES_IN_A_SHARE)
    # The edits were checked together, and the summary says which to try out. So Ctrl-C comes too late now.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        raise_all(problem for share in share_out(_write_share, shares, list[Problem], forks) for problem in share)
    finally:
        signal.signal(signal.SIGINT, on_interrupt)


def _write_share(files: Sequence[tuple[str, EditedFile]]) -> list[Problem]:
    problems = []
    for path, file in files:
        try:
            rewrite(path, file.before, file.after)
        except EditError as error:
            problems.append(Problem(f"cannot write this: {error.reason}", "the other files are fixed", file.name))
    return problems
