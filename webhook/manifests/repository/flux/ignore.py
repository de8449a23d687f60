"""The files that Flux leaves out of a source: its defaults, those in `.sourceignore` files, and `spec.ignore`."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Final

from webhook.documents import decode, read_bytes
from webhook.manifests.repository.files.tree import Repository

_DEFAULTS: Final = "\n".join(
    (
        *(".git/", ".gitignore", ".gitmodules", ".gitattributes", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
        *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
        *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
        *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    )
)


class IgnoreRules:
    """The rules of a source whose root is the folder `root`. `extra` is its `spec.ignore`."""

    def __init__(self, root: str, extra: str, repository: Repository) -> None:
        self._root, self._extra, self._repository = root, extra, repository
        self._texts: dict[str, str] = {}
        #: The `.sourceignore` files that have been looked for.
        self.files: list[str] = []

    def ignores(self, name: str) -> bool:
        """Whether a file, given from the root, is left out."""
        steps = name.split("/")
        files = [(self._text_in("/".join(steps[:depth])), "/".join(steps[depth:])) for depth in range(len(steps))]
        for text, below in [(self._extra, name), *reversed(files), (_DEFAULTS, name)]:
            if text and (matched := last_match(text, below)) is not None:
                return matched
        return False

    def _text_in(self, folder: str) -> str:
        if folder not in self._texts:
            self.files.append(file := os.path.normpath(os.path.join(self._root, folder, ".sourceignore")))
            readable = os.path.isfile(file) and self._repository.contains(file)
            self._texts[folder] = decode(read_bytes(file)) if readable else ""
        return self._texts[folder]


def last_match(patterns: str, name: str) -> bool | None:
    """True if the last pattern that matches a file or a folder above it is plain, and False if it starts with `!`.

    Unlike git, Flux lets `!` bring back a file whose folder an earlier pattern matched.
    """
    steps = name.split("/")
    names = [name, *("/".join(steps[:depth]) + "/" for depth in range(1, len(steps)))]
    return next((plain for matches, plain in _compile(patterns) if any(map(matches, names))), None)


@lru_cache(maxsize=256)
def _compile(patterns: str) -> list[tuple[Callable[[str], object], bool]]:
    """Each pattern's matcher and whether it is plain, last first."""
    from pathspec import PathSpec  # Slow to import.

    compiled: list[tuple[Callable[[str], object], bool]] = []
    for line in reversed(patterns.splitlines()):
        try:
            parsed = PathSpec.from_lines("gitignore", [line], backend="simple").patterns
        except ValueError:
            continue  # A malformed pattern matches nothing.
        compiled += [(each.match_file, each.include) for each in parsed if each.include is not None]
    return compiled
