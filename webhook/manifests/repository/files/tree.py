"""A repository's files: where it starts, and what belongs to it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Final

from webhook.base.errors import InputError, Problem
from webhook.documents import SUFFIXES, find_files
from webhook.documents.files import KUSTOMIZATIONS
from webhook.manifests.repository.files.real_paths import RealPaths

if TYPE_CHECKING:
    from webhook.manifests.repository.files.identity import Identity

SETTINGS_FILE: Final = ".admit.yaml"


class Repository:
    """The folder that builds are confined to. It takes and gives paths as they are typed in the working folder.

    `named` are the paths on the command line, and `exclude` has patterns in the syntax of .gitignore.
    """

    def __init__(self, root: str, named: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.root, self.named, self.exclude = root, named, exclude
        #: What the user should know of how the files were found.
        self.warnings: list[Problem] = []
        self._absolute, self._real = os.path.abspath(root), os.path.realpath(root)
        self.real = RealPaths()
        self._git_root = git_root(root)
        self.in_git = self._git_root is not None

    @classmethod
    def around(cls, paths: Sequence[str], exclude: Sequence[str] = ()) -> Repository:
        """The repository of the first of `paths`."""
        return cls.all_around(paths or ["."], exclude)[0]

    @classmethod
    def all_around(cls, paths: Sequence[str], exclude: Sequence[str] = ()) -> list[Repository]:
        """The repositories that `paths` lie in, each with its share of them as `named`."""
        roots: dict[str, str] = {}
        shares: dict[str, list[str]] = {}
        for path in paths:
            folder = path if os.path.isdir(path) else os.path.dirname(path) or "."
            if folder not in roots:
                roots[folder] = marked_root(folder) or (os.getcwd() if is_within(folder, ".") else folder)
            shares.setdefault(os.path.abspath(roots[folder]), []).append(path)
        return [
            cls(root if os.path.isabs(named[0]) else os.path.relpath(root), named, exclude)
            for root, named in shares.items()
        ]

    def contains(self, path: str) -> bool:
        """Whether a path lies in the repository once its links are resolved."""
        if "\0" in path:
            return False
        real = self.real[path]
        if (real + os.sep).startswith(os.path.join(self._real, "")):
            return ".git" not in real[len(self._real) :].split(os.sep)
        return self._has_bases_above and any(map(_is_kustomization, folders_up_from(real)))

    def is_excluded(self, path: str) -> bool:
        """Whether a pattern matches the path or a folder above it."""
        return bool(self.exclude) and self._excludes(path)

    def files(self, folder: str, suffixes: tuple[str, ...] | None = None, *, deployed: bool = False) -> list[str]:
        """The files at and below `folder`, sorted, less the settings and what git ignores. Excluded ones stay.

        In a git repository, a link to a folder outside it is listed and not entered, and `deployed` lists all that Flux
        or Argo CD would find there, even in a folder such as `venv`. Raises `InputError`.
        """
        # Whoever names an ignored folder wants what is in it.
        wanted_anyway = not os.path.isdir(folder) or self.is_ignored(folder)
        ignored = frozenset() if wanted_anyway else self._ignored
        return find_files(
            [folder],
            suffixes=suffixes,
            hidden=True,
            every=deployed and self.in_git,
            skip=lambda path: is_settings_file(path) or (bool(ignored) and os.path.abspath(path) in ignored),
            closed=lambda path: self.in_git and path != folder and os.path.islink(path) and not self.contains(path),
        )

    def is_ignored(self, path: str) -> bool:
        """Whether git ignores a path. It never ignores a file that it tracks."""
        return not self._ignored.isdisjoint(folders_up_from(path))

    def resolve(self, path: str, near: str) -> str | None:
        """Where a path leads that a deployer in the file `near` gives from the root. None if there is nothing there.

        What the deployer takes for the root may be a folder further down, as when a repository is kept inside another.
        """
        above = [each for each in folders_up_from(os.path.dirname(near)) if is_within(each, self._absolute)]
        named = [each for each in self._named_folders if each in above]
        starts = [self._git_root, self._absolute, *named] if self._git_root else [*named, self._absolute]
        for start in dict.fromkeys([*starts, *reversed(above)]):
            found = os.path.normpath(os.path.join(start, path.lstrip("/")))
            if os.path.exists(found) and self.contains(found):
                return found if os.path.isabs(self.root) else os.path.relpath(found)
        return None

    @cached_property
    def identity(self) -> Identity:
        """Tells which addresses are this repository's."""
        from webhook.manifests.repository.files.git import remote_urls  # As in `_ignored`.
        from webhook.manifests.repository.files.identity import Identity

        try:
            remotes = remote_urls(self.root) if self.in_git else []
        except InputError:
            remotes = []
        return Identity(remotes, self._all_manifests, self.resolve)

    @cached_property
    def _named_folders(self) -> list[str]:
        return [os.path.abspath(path) for path in self.named if os.path.isdir(path)]

    @cached_property
    def _has_bases_above(self) -> bool:
        """Whether only an overlay was named, and nothing marks where its repository starts."""
        folders = [os.path.dirname(path) if os.path.basename(path) in KUSTOMIZATIONS else path for path in self.named]
        overlays = (each for each in folders if _is_kustomization(each) and os.path.abspath(each) != os.getcwd())
        return any(overlays) and not marked_root(self.root)

    @cached_property
    def _excludes(self) -> Callable[[str], bool]:
        from webhook.manifests.repository.files.exclusion import ExcludePatterns  # Its library is slow to import.

        return ExcludePatterns(self.exclude, [self._absolute, os.getcwd(), *self._named_folders]).matches

    @cached_property
    def _ignored(self) -> frozenset[str]:
        """The absolute paths of the ignored files. A folder stands for all that is in it."""
        if not self.in_git:
            return frozenset()
        from webhook.manifests.repository.files.git import git  # A check of named files saves this import.

        try:
            listed = git(self.root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        except InputError as error:
            message = f"files that git ignores are checked too, since {error.problems[0].message}"
            self.warnings.append(Problem(message, level="warning"))
            return frozenset()
        return frozenset(os.path.normpath(f"{self._absolute}/{name}") for name in listed.split("\0") if name)

    def _all_manifests(self) -> list[str]:
        """Those of the whole repository, whatever is named or excluded. An unmarked root may hold anything else too."""
        found: list[str] = []
        for path in [self.root] if marked_root(self.root) else self.named:
            with contextlib.suppress(InputError):  # The survey reports it, if it is among the paths.
                found += self.files(path, SUFFIXES)
        return [file for file in found if not os.path.islink(file) or self.contains(file)]


def marked_root(folder: str) -> str | None:
    """The absolute path of the nearest folder, from this one up, that has .git or the settings file."""
    return _nearest_with(folder, (".git", SETTINGS_FILE))


def is_settings_file(path: str) -> bool:
    return path.endswith(SETTINGS_FILE) and os.path.basename(path) == SETTINGS_FILE


def git_root(folder: str) -> str | None:
    """The absolute path of the nearest folder, from this one up, that has .git."""
    return _nearest_with(folder, (".git",))


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it, going by their names alone."""
    return os.path.join(os.path.abspath(path), "").startswith(os.path.join(os.path.abspath(folder), ""))


def folders_up_from(path: str) -> Iterator[str]:
    """A path and then each folder above it, all absolute."""
    yield (path := os.path.abspath(path))
    while path != (path := os.path.dirname(path)):
        yield path


def _nearest_with(folder: str, names: Iterable[str]) -> str | None:
    found = (each for each in folders_up_from(folder) for name in names if os.path.lexists(os.path.join(each, name)))
    return next(found, None)


def _is_kustomization(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in KUSTOMIZATIONS)
