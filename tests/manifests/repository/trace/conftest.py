import os
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support import program
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import RenderOptions
from webhook.manifests.repository.render import render


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files, given as a map from name to text, into an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())

    return write


@pytest.fixture
def built(write, monkeypatch):
    """Renders a build with the real programs, and gives its traced documents."""
    folders = [str(Path(program(name)).parent) for name in ("kustomize", "helm")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))

    def built(build):
        output = render(build, Repository.around(["."]), RenderOptions())
        return [output.trace(chunk, each) for chunk in output.chunks for each in chunk.documents()]

    return built


@pytest.fixture
def shown():
    """A location as its file and the text of its line."""

    def shown(location):
        if location is None or not location.line:
            return location and location.file
        return f"{location.file}: {Path(location.file).read_text().splitlines()[location.line - 1].strip()}"

    return shown
