"""A chart's metadata and dependencies, from a folder or a package, and the files of values that it is given."""

import os
import re
from typing import Final

from msgspec import Struct

from webhook.base.data import dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Document, read_bytes, read_documents
from webhook.documents.files import CHART
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.model import Values
from webhook.manifests.repository.packages.chart_files import unpack

#: One key and its value in the text of helm's `--set`.
ASSIGNMENT: Final = re.compile(r"((?:\\.|[^=,\\])+)=(\{[^}]*\}|(?:\\.|[^,\\])*)")
_METADATA: Final = (CHART, "requirements.yaml", "Chart.lock", "requirements.lock")


class Dependency(Struct):
    name: str
    #: That of the lock file, if there is one.
    version: str
    repository: str
    alias: str
    place: Place


class Chart(Struct):
    #: The folder or package.
    path: str
    name: str
    is_library: bool
    dependencies: list[Dependency]

    def folder_of(self, dependency: Dependency) -> str | None:
        """Where a `file://` dependency lies."""
        if not dependency.repository.startswith("file://"):
            return None
        return os.path.normpath(os.path.join(self.path, dependency.repository.removeprefix("file://")))


def read_chart(path: str) -> Chart:
    """The metadata of a folder or a package. Raises `InputError`."""
    if not os.path.isdir(path):
        return parse_chart(path, unpack(read_bytes(path), path))
    paths = {name: os.path.join(path, name) for name in _METADATA}
    return parse_chart(path, {name: read_bytes(file) for name, file in paths.items() if os.path.isfile(file)})


def parse_chart(path: str, files: dict[str, bytes]) -> Chart:
    if CHART not in files:
        raise InputError(Problem(f"this is not a chart: it has no {CHART}", "", path))
    metadata, requirements, *locks = (_document(path, name, files) for name in _METADATA)
    locked = [each for lock in locks for each in _dependencies(lock)]
    dependencies = _dependencies(requirements) or _dependencies(metadata)
    if [(each.name, each.repository) for each in locked] == [(each.name, each.repository) for each in dependencies]:
        for dependency, lock in zip(dependencies, locked, strict=True):
            dependency.version = lock.version
    name = str(dig(metadata.value, ("name",)) or "")
    return Chart(path, name, dig(metadata.value, ("type",)) == "library", dependencies)


def _document(path: str, name: str, files: dict[str, bytes]) -> Document:
    file = os.path.normpath(os.path.join(path, name)) if os.path.isdir(path) else path
    return next(iter(read_documents(files.get(name, b""), file)), Document({}, file))


def _dependencies(document: Document) -> list[Dependency]:
    items, place = dig(document.value, ("dependencies",)) or [], Place(document, ("dependencies",))
    if type(items) is not list or any(type(item) is not dict for item in items):
        raise place.error("dependencies must be a list of maps")
    found = []
    for index, item in enumerate(items):
        name, version, repository, alias = (str(item.get(k) or "") for k in ("name", "version", "repository", "alias"))
        found.append(Dependency(name, version, repository, alias, place.at(index)))
    return found


def values_of(document: Document, named_at: Place | None = None) -> Values:
    """A document of a values file, as a layer. `named_at` stands for a remote file. Raises `InputError`."""
    place = named_at or Place(document)
    if type(document.value) is not dict:
        raise mistake(place, "a values file must hold a map")
    return Values(document.value, place)
