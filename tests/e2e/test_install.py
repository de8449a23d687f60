"""Admit as users get it: from a wheel, from a git URL, and with `make run` in a fresh copy."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import ROOT, Process, free_port, program
from tests.support.admit import environment
from tests.support.objects import pod


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment(), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the files that this one tracks, as they are now."""
    folder = tmp_path / "source"
    for name in run(program("git"), "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=folder)
    return folder


def shows_a_denial(command, folder):
    """Start a server, and paste the command that it prints."""
    program("curl")
    server = Process(command, folder.with_name("server.log"), cwd=folder, env=environment(), start_new_session=True)
    try:
        pasted = server.wait_until(lambda: re.search(r"curl .*\n", server.output()), timeout=600)[0]
        response = json.loads(run("sh", "-c", pasted))["response"]
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.stop()
    assert (folder / "certs" / "tls.key").stat().st_mode & 0o777 == 0o600
    return not response["allowed"] and "require-image-digest" in response["status"]["message"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(origin, source, tmp_path):
    work, binaries = tmp_path / "work", tmp_path / "venv" / "bin"
    work.mkdir()
    run(sys.executable, "-m", "venv", binaries.parent)
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        run(binaries / "pip", "wheel", "--no-deps", "-w", tmp_path, source)
        (requirement,) = tmp_path.glob("admit-*.whl")
    run(binaries / "pip", "install", requirement)
    shutil.rmtree(source)

    (work / "pod.json").write_text(json.dumps(pod()))
    assert "1 allowed" in run(binaries / "admit", "check", "pod.json", cwd=work)
    assert "<!doctype html>" in run(binaries / "admit", "audit", "--from", "pod.json", "-o", "html", cwd=work)
    assert "no-host-ports" in run(binaries / "admit", "policies", "builtin:pod-security/restricted", cwd=work)
    assert shows_a_denial([binaries / "admit", "serve", "--port", free_port()], work)


def test_make_run_in_a_fresh_clone(source):
    assert shows_a_denial([program("make"), "run", f"PYTHON={sys.executable}", f"ARGS=--port {free_port()}"], source)
    assert run("git", "status", "--porcelain", cwd=source) == "", "keys or build products would be committed"
