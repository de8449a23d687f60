import gc
import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import program
from webhook.cli import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes text, bytes or an object into the working folder, which is empty at first."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def check():
    """Runs the command in this process. With JSON output, `verdicts` has each result that is not a pass, by policy."""

    def check(*args, output="json", **options):
        done = CliRunner().invoke(main, ["check", "-o", output, *map(str, args)], catch_exceptions=False, **options)
        gc.unfreeze()
        gc.enable()
        if output == "json" and done.stdout:
            done.json = json.loads(done.stdout)
            done.results = done.json["results"]
            done.verdicts = {}
            for result in sorted(done.results, key=lambda result: result["result"] == "fail"):
                done.verdicts[result["policy"]] = result["result"]
        return done

    return check


@pytest.fixture
def renderers(monkeypatch):
    """Puts helm and kustomize on PATH."""
    folders = [os.path.dirname(program(name)) for name in ("helm", "kustomize")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
