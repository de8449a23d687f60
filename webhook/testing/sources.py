"""The objects and files that a test names. A mistake in one is reported at the place that names it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.manifests import Manifest, load_objects
from webhook.manifests.manifest import Form
from webhook.manifests.objects import find_objects
from webhook.testing.changes import changed
from webhook.testing.model import ObjectSource


def beside(document: Document, path: str) -> str:
    """Resolves a path from the folder of a test. The result is never `-`, which would be standard input."""
    joined = os.path.normpath(os.path.join(os.path.dirname(document.file), path.replace("\\", "/")))
    return os.path.join(".", joined) if joined == "-" else joined


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Gives `place` to each problem raised in the block that has no line of its own."""

    def placed(problem: Problem) -> Problem:
        named = f"{problem.file}: " if problem.file not in ("", place.document.file) else ""
        return problem if problem.line else place.problem(named + problem.message, problem.help)

    try:
        yield
    except InputError as error:
        raise InputError(*map(placed, error.problems)) from None


class CaseObjects:
    """Reads each file of objects once, and adds its path to `sources`."""

    def __init__(self, sources: set[str]) -> None:
        self._sources = sources
        self._files: dict[str, list[Manifest]] = {}

    def of(self, source: ObjectSource, place: Place, may_be_empty: bool = False) -> list[Manifest]:
        """The objects of the setting at `place`. Raises `InputError`."""
        if isinstance(source, str):
            path = beside(place.document, source)
            self._sources.add(path)
            if path not in self._files:
                with blaming(place):
                    self._files[path] = load_objects([path], empty_lists=True)
            manifests = [each for each in self._files[path] if each.value.get("items") != []]
        else:
            manifests = list(_objects_in(source, place))
            if [each.value for each in manifests] == [source]:
                manifests = [Manifest(source, place.document.part(place.path, source))]
        if not manifests and not may_be_empty:
            raise place.error("there is no object here")
        return manifests


def with_changes(manifest: Manifest, changes: Object, place: Place) -> Manifest:
    """The manifest after a case's `set` or `setOld`. Raises `InputError` if that leaves no single object."""
    if not changes:
        return manifest
    value = changed(manifest.value, changes, place)
    found = next(_objects_in(value, place, manifest.form), None)
    if found is None or found.value is not value:
        raise place.error("the changes turn the object into a list", key=True)
    return found


def _objects_in(value: Object, place: Place, form: Form = "manifest") -> Iterator[Manifest]:
    """The objects in a value that a test gives or makes at `place`. Raises `InputError` at one that is none."""
    with blaming(place):
        for found in find_objects(Document(value, place.document.file), form):
            if isinstance(found, InputError):
                raise found
            yield found
