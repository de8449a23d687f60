"""Git repositories for tests, untouched by the configuration of whoever runs them."""

import os
import subprocess

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_{what}": "test@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def git(*arguments):
    """Runs git in the working folder."""
    return subprocess.run(["git", *arguments], env=_ENVIRONMENT, check=True, capture_output=True, text=True).stdout


def commit():
    """Commits all that is in the working folder, which becomes a repository if it is none."""
    git("init", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--allow-empty", "--message=change")
