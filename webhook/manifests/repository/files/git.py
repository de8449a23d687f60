"""Runs git, so that it neither writes to a repository, nor starts its hooks, nor reaches the network."""

import os
import re
import subprocess
from collections.abc import Mapping
from typing import Final

from webhook.base.errors import InputError, Problem

_TIMEOUT_SECONDS: Final = 300
#: A commit hook is started with these, and they would lead git to that repository from any folder.
_OF_ONE_REPOSITORY: Final = r"GIT_(?:\w*DIR\w*|WORK_TREE|PREFIX|NAMESPACE|\w+_FILE|QUARANTINE_PATH)"
#: git with no hooks and no file monitor, which are programs that a repository can name.
GIT: Final = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_READ_ONLY: Final = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class GitError(InputError):
    """Git ran, and failed."""


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not re.fullmatch(_OF_ONE_REPOSITORY, name)}


def git(folder: str, *arguments: str, environment: Mapping[str, str] | None = None) -> str:
    """What a git command prints in `folder`. Raises `InputError`."""
    try:
        done = subprocess.run(
            [*GIT, "-C", folder, *arguments],
            env={**git_environment(), **_READ_ONLY, **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise InputError(Problem("git is not on PATH", "install it")) from None
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise InputError(Problem(f"git {arguments[0]} did not finish: {error}")) from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise GitError(Problem(f"git {arguments[0]} failed: {said}"))
    return os.fsdecode(done.stdout)


def remote_urls(folder: str) -> list[str]:
    """The addresses of a repository's remotes."""
    lines = git(folder, "remote", "--verbose").splitlines()
    return list(dict.fromkeys(words[1] for line in lines if len(words := line.split()) > 2))
