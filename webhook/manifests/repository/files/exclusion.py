"""The patterns of `--exclude`, which are written as in .gitignore."""

import os
import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from webhook.base.errors import InputError, Problem


class ExcludePatterns:
    """Matches paths against patterns.

    A pattern starts at each of `folders`, the first of which is the repository's root. One that spells out the root's
    absolute path starts only there.
    """

    def __init__(self, patterns: Sequence[str], folders: Sequence[str]) -> None:
        root = os.path.join(folders[0], "")
        self._specs = {root: _compile(_from_root(pattern, root) for pattern in patterns)}
        relative = _compile(pattern for pattern in patterns if not pattern.lstrip("!").startswith(("/", "../")))
        for folder in folders[1:]:
            # A name alone must not match the folders above the root.
            if folder.startswith(root):
                self._specs.setdefault(os.path.join(folder, ""), relative)

    def matches(self, path: str) -> bool:
        path = os.path.abspath(path) + ("/" if os.path.isdir(path) else "")
        return any(
            path.startswith(start) and path != start and spec.match_file(path[len(start) :])
            for start, spec in self._specs.items()
        )


def _from_root(pattern: str, root: str) -> str:
    """A pattern as it reads at the root, if it was typed as a path that leads into the root from elsewhere."""
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    from_outside = body.startswith(("/", "../")) or not os.path.join(os.getcwd(), "").startswith(root)
    if from_outside and (absolute := os.path.abspath(body)).startswith(root):
        return f"{sign}/{absolute[len(root) :]}{'/' if body.endswith('/') else ''}"
    return pattern


def _compile(patterns: Iterable[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns)
    except (ValueError, re.error) as error:
        raise InputError(Problem(f"cannot exclude by this pattern: {error}", "write it as in .gitignore")) from None
