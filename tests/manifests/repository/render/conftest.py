import os
import tempfile

import pytest

from tests.support.file_server import FileServer
from tests.support.programs import program


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """An empty working folder, with the programs on PATH and a home of its own."""
    folders = [os.path.dirname(program(name)) for name in ("helm", "kustomize")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    for name in [name for name in os.environ if name.startswith(("XDG_", "HELM_", "GIT_", "DOCKER_"))]:
        monkeypatch.delenv(name)
    for name in ("repository", "home", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path / "repository")
    return tmp_path / "repository"


@pytest.fixture(params=["helm", "helm3"])
def each_helm(request, repository, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(program(request.param)) + os.pathsep + os.environ["PATH"])


@pytest.fixture
def server(tmp_path):
    with FileServer(tmp_path / "served") as running:
        yield running
