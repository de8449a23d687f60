"""An earlier commit of a repository, checked out in a temporary folder. The repository itself is only read."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.manifests.repository.files.git import GitError, git, remote_urls

#: With no configuration, the commit's .gitattributes can name no filter program.
_UNCONFIGURED: Final = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}


class Checkout(Struct):
    """A commit's files. Each stands at its usual absolute path below `prefix`, so relative paths keep their meaning."""

    prefix: str
    #: The absolute path of the repository's own work tree.
    root: str

    def inside(self, path: str) -> str:
        """What to call a path while the checkout is entered."""
        return self.prefix + path if os.path.isabs(path) else path

    def outside(self, text: str) -> str:
        """A text with the checkout's paths turned back into the work tree's."""
        return text.replace(self.prefix, "")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes the working folder's counterpart the working folder."""
        os.makedirs(folder := self.inside(os.getcwd()), exist_ok=True)
        with contextlib.chdir(folder):
            yield

    def changed_files(self) -> list[str]:
        """The absolute paths of the files that the work tree has added, changed or removed since the commit."""
        # The checkout's index is compared, because git may rewrite an index that it compares.
        copy = {**_UNCONFIGURED, "GIT_DIR": self.inside(f"{self.root}/.git"), "GIT_WORK_TREE": self.root}
        names = git(self.root, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all", environment=copy)
        before = set(git(self.root, "ls-files", "-z", environment=copy).split("\0"))
        now = set(git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))
        found = [os.path.join(self.root, name) for name in sorted({*names.split("\0"), *(now - before)}) if name]
        for folder in _submodules(self.inside(self.root)):
            if os.path.exists(self.inside(f"{self.root}/{folder}/.git")):
                found += Checkout(self.prefix, f"{self.root}/{folder}").changed_files()
            else:
                found.append(f"{self.root}/{folder}")
        return [file for path in found for file in _files_at(path)]


@contextlib.contextmanager
def checked_out(root: str, ref: str) -> Iterator[Checkout]:
    """The commit that `ref` names in the git repository at the absolute path `root`. Raises `InputError`."""
    commit = _find_commit(root, ref)
    with tempfile.TemporaryDirectory(prefix="admit-") as temporary:
        checkout = Checkout(os.path.realpath(temporary), root)
        _check_out(root, commit, checkout.inside(root))
        yield checkout


def _find_commit(root: str, ref: str) -> str:
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == "true"
    if ref and not ref.startswith(("-", "^")):
        with contextlib.suppress(GitError):
            named = git(root, "rev-parse", "--verify", "--end-of-options", ref).strip()
            return git(root, "rev-parse", "--verify", f"{named}^{{commit}}").strip()
    help = "name one branch, tag or commit, such as origin/main"
    if is_shallow:
        help = "this clone is shallow: fetch that commit, or all history (fetch-depth: 0 in GitHub Actions)"
    raise InputError(Problem(f'--since: the repository has no commit "{ref}"', help))


def _check_out(root: str, commit: str, folder: str) -> None:
    """Makes `folder` a repository that borrows the objects and remotes of `root`, with the files of `commit`."""
    facts = git(root, "rev-parse", "--show-object-format", "--git-path", "objects").rstrip("\n")
    object_format, objects = facts.split("\n", 1)
    os.makedirs(folder, exist_ok=True)
    git(folder, "init", "--template=", f"--object-format={object_format}", environment=_UNCONFIGURED)
    with open(f"{folder}/.git/objects/info/alternates", "wb") as alternates:
        alternates.write(os.fsencode(os.path.join(root, objects)))
    for number, url in enumerate(remote_urls(root)):
        git(folder, "config", "--", f"remote.r{number}.url", url, environment=_UNCONFIGURED)
    try:
        git(folder, "read-tree", "--reset", "-u", commit, environment=_UNCONFIGURED)
    except GitError as error:
        help = "a partial clone may lack its files: clone without --filter"
        raise InputError(Problem(f"--since: cannot read {commit[:12]}: {error.problems[0].message}", help)) from None
    for name, pinned in _submodules(folder).items():
        if os.path.exists(f"{root}/{name}/.git"):
            # If that commit was never fetched, the submodule's objects count as new.
            with contextlib.suppress(InputError):
                _check_out(f"{root}/{name}", pinned, f"{folder}/{name}")


def _submodules(folder: str) -> dict[str, str]:
    """The commit of each submodule in a repository's index, by path."""
    if not os.path.exists(f"{folder}/.gitmodules"):
        return {}
    entries = (line.partition("\t") for line in git(folder, "ls-files", "-z", "--stage").split("\0"))
    return {path: head.split()[1] for head, _, path in entries if head.startswith("160000 ")}


def _files_at(path: str) -> list[str]:
    """A path, and the files below it if it is a folder, as git lists a submodule."""
    below = () if os.path.islink(path) else os.walk(path)
    return [path, *(os.path.join(folder, name) for folder, _, names in below for name in names)]
