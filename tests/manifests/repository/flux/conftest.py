from pathlib import Path

import pytest

from webhook.base.errors import InputError
from webhook.documents import dump_yaml, read_file
from webhook.kube.kinds import split_api_version
from webhook.manifests.forms.placeholders import with_placeholders
from webhook.manifests.objects import find_objects
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.flux import FOLLOWERS
from webhook.manifests.repository.model import RenderOptions


class Objects:
    """The objects of one file, as all that goes to a cluster."""

    def __init__(self, file):
        self.repository, self.options = Repository.around(["."]), RenderOptions()
        found = (each for document in read_file(file) for each in find_objects(document))
        self.all = [with_placeholders(each, everywhere=True) for each in found]

    def of_kind(self, group, kind):
        return [each for each in self.all if type_of(each) == (group, kind)]

    def has(self, *question):
        return self.find(*question) is not None

    def find(self, group, kind, namespace, name):
        wanted = ({"name": name, "namespace": namespace}, {"name": name})
        return next((each for each in self.of_kind(group, kind) if each.value["metadata"] in wanted), None)


def type_of(manifest):
    return split_api_version(manifest.value["apiVersion"])[0], manifest.value["kind"]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Writes files and objects, and gives the last thing that the first object asks for."""
    monkeypatch.chdir(tmp_path)

    def follow(*objects, files=()):
        texts = dict(files) if isinstance(files, dict) else dict.fromkeys(files, "")
        for name, text in (texts | {"objects.yaml": "---\n".join(map(dump_yaml, objects))}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        deployed = Objects("objects.yaml")
        try:
            return FOLLOWERS[type_of(deployed.all[0])](deployed.all[0], deployed)[-1]
        except InputError as error:
            return error

    return follow
