"""Finding input files: the one folder walk that policies, tests and manifests share."""

import os
import stat
from collections.abc import Callable, Collection, Iterable
from typing import Final

from webhook.documents.files import unreadable

SUFFIXES: Final = (".yaml", ".yml", ".json")
_TOOL_FOLDERS: Final = frozenset(
    {".git", ".hg", ".svn", ".venv", "venv", ".tox", ".nox", ".terraform", ".idea", ".vscode", ".cache"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", "node_modules", "__pycache__", "__MACOSX"}
)
# A kubelet's `..data` and the dated folder behind it, Emacs's locks, and macOS's resource forks.
_NEVER: Final = ("..", ".#", "._")


def find_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    suffixes: tuple[str, ...] | None = SUFFIXES,
    hidden: bool = False,
    every: bool = False,
    whole: Callable[[Collection[str]], bool] | None = None,
    skip: Callable[[str], bool] | None = None,
    closed: Callable[[str], bool] | None = None,
) -> list[str]:
    """The files at and below `paths`, each once: in the order given, and sorted within a folder.

    A file that is named is returned whatever its suffix, and without `suffixes` every file is. `hidden` also takes
    names that start with a dot. What satisfies `skip` is left out, unless it is named. A folder that is `closed`, or
    whose entries' names satisfy `whole`, is returned in place of its files. `every` also enters tools' folders, other
    than .git, and gives a file under each of its names.
    """
    found: list[str] = []
    passed_over = {".git"} if every else _TOOL_FOLDERS
    seen: set[tuple[int, int]] = set()
    pending = [(os.fspath(path), True) for path in paths][::-1]
    while pending:
        path, named = pending.pop()
        if skip and not named and skip(path):
            continue
        wanted = named or path.lower().endswith(suffixes or SUFFIXES)
        try:
            status = os.stat(path)
        except (OSError, ValueError) as error:
            if wanted:
                raise unreadable(path, error) from None
            continue
        is_folder = stat.S_ISDIR(status.st_mode)
        identity = (status.st_dev, status.st_ino)
        is_file = (wanted or suffixes is None) and stat.S_ISREG(status.st_mode)
        if identity in seen or not (is_folder or named or is_file):
            continue
        if is_folder or not every:
            seen.add(identity)
        if not is_folder or (closed and closed(path)):
            found.append(path)
            continue
        try:
            names = os.listdir(path)
        except OSError as error:
            raise unreadable(path, error) from None
        if whole and whole(names):
            found.append(path)
            continue
        prefix = "" if path == "." else os.path.join(path, "")
        pending += [
            (prefix + name, False)
            for name in sorted(names, reverse=True)
            if name not in passed_over and not name.startswith(_NEVER if hidden else ".")
        ]
    return found
