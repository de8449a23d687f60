"""The tutorial, followed to the letter: every file that it shows is saved, and every command's output compared."""

import re
import shlex

import pytest

from tests.support import ROOT, run_admit

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run_session(session, folder):
    """Returns how many commands it held. One that fails must be followed by `echo $?`."""
    status = 0
    steps = [step.partition("\n") for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
    for command, _, shown in steps:
        if command == "echo $?":
            assert shown == f"{status}\n"
            status = 0
            continue
        assert status == 0
        program, *arguments = shlex.split(command)
        assert program == "admit"
        result = run_admit(*arguments, cwd=folder)
        assert result.stderr + result.stdout == shown, command
        status = result.returncode
    assert status == 0
    return len(steps)


@pytest.mark.slow
def test_tutorial(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    commands = 0
    for language, title, body in BLOCK.findall(text):
        if language == "yaml":
            (tmp_path / title).write_text(body)
        elif language == "diff":
            old, new = ("".join(line[1:] for line in body.splitlines(True) if line[0] == sign) for sign in "-+")
            before = (tmp_path / title).read_text()
            assert before.count(old) == 1
            (tmp_path / title).write_text(before.replace(old, new))
        else:
            commands += run_session(body, tmp_path)
    assert commands == text.count("\n$ ") > 0
