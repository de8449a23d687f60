"""Calls the Argo CD followers on files in the working folder."""

import textwrap
from pathlib import Path

from webhook.base.errors import InputError
from webhook.documents import dump_yaml, read_file
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.argo import FOLLOWERS
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import EntryPoint, RenderOptions

URL = "https://git.example/team/fleet.git"
CHART = {"apiVersion": "v2", "name": "web", "version": "1.0.0"}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(content).lstrip("\n") if type(content) is str else dump_yaml(content))


def argo(kind, name="web", **spec):
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def application(**source):
    return argo("Application", source={"repoURL": URL, **source}, destination={"namespace": "shop"})


class Followed:
    """What a deployer in `app.yaml` asks for. It is also the `Deployed` that the follower sees."""

    options = RenderOptions()

    def __init__(self, deployer, secrets=()):
        write({"app.yaml": deployer})
        self.repository = Repository.around(["."])
        [document] = read_file("app.yaml")
        self._secrets = [Manifest(secret, document) for secret in secrets]
        try:
            found = FOLLOWERS["argoproj.io", document.value["kind"]](Manifest(document.value, document), self)
        except InputError as error:
            found = [error]
        self.entries = [each for each in found if isinstance(each, EntryPoint)]
        self.errors = [each for each in found if not isinstance(each, EntryPoint)]
        self.names = [entry.name.removeprefix("Application ") for entry in self.entries]

    def of_kind(self, group, kind):
        return self._secrets

    @property
    def build(self):
        assert not self.errors
        [entry] = self.entries
        return entry.build

    @property
    def error(self):
        """The only error: its class's name, and its text."""
        [error] = self.errors
        return f"{type(error).__name__}: {error}"


def line_at(place):
    location = place.locate()
    return f"{location.file}: {Path(location.file).read_text().splitlines()[location.line - 1].strip()}"
