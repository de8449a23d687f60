"""A kustomization file as kustomize reads it, and every file, folder and address that it names."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from webhook.base.data import Object, Path, children, dig, expand
from webhook.base.errors import InputError, Problem
from webhook.documents import Document, read_bytes
from webhook.documents.files import KUSTOMIZATIONS
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake, parse_unquoted
from webhook.manifests.repository.files.real_paths import without_links
from webhook.manifests.repository.model import Edit
from webhook.manifests.repository.packages.fields import BASES, LISTS, PATHS, PLUGINS, SHAPE, in_usual_case

#: `paths` is of a PatchStrategicMergeTransformer.
_MAY_BE_INLINE: Final = (*PLUGINS, "patchesStrategicMerge", "paths")
_IS_URL = re.compile(r"(?i)(git::)?[a-z][a-z0-9+.-]*://").match
_IS_SHORT_GIT = re.compile(r"(?i)(git::)?([a-z][a-z0-9-]*@[^/:]+[:/]|github\.com[:/])").match
_IS_YAML = re.compile(r"\n|: |^\s*\{").search


class Reference(Struct):
    """A file, folder or address that a kustomization names."""

    #: Where it stands in the value that names it.
    path: Path
    text: str
    #: The file or folder, from the working folder. Empty for an address.
    target: str
    place: Place
    #: For one of a generator's `files`, its key in the ConfigMap or Secret.
    key: str = ""


class Kustomization(Struct, dict=True):
    folder: str
    file: str
    document: Document
    #: kustomize's keys ignore case. Here they are in their usual one.
    value: Object
    #: The fields and items that a deployer put there.
    edited: dict[Path, Place] = {}

    @property
    def is_component(self) -> bool:
        return bool(self.value.get("kind") == "Component")

    @property
    def images(self) -> dict[str, Object]:
        """The items of `images`, by name."""
        items = (item for _, item in children(self.value.get("images")))
        return {name: item for item in items if type(name := dig(item, ("name",))) is str}

    @cached_property
    def references(self) -> list[Reference]:
        """All that it names, except through `helmCharts` and the configurations of plugins."""
        return list(self.find_references(PATHS))

    def find_references(self, patterns: Sequence[Path]) -> Iterator[Reference]:
        for pattern in patterns:
            for path, text in expand(self.value, pattern) if pattern[0] in self.value else ():
                if type(text) is str and text and not (path[0] in _MAY_BE_INLINE and is_inline(text)):
                    yield self.reference(path, text)

    def reference(self, path: Path, text: str) -> Reference:
        key = ""
        if path[-2:-1] == ("files",):
            key, text = text.split("=", 1) if "=" in text else (os.path.basename(text), text)
        target = os.path.normpath(os.path.join(self.folder, text))
        remote = _IS_URL(text) or (path[0] in (*BASES, *PLUGINS) and _IS_SHORT_GIT(text) and not os.path.isfile(target))
        return Reference(path, text, "" if remote else target, self.place(*path), key)

    def place(self, *path: str | int) -> Place:
        """Where a path of `value` is written."""
        for length in (2, 1):
            if written := self.edited.get(path[:length]):
                return written.at(*path[length:])
        value, steps = self.document.value, []
        for step in path:
            if type(value) is dict and type(step) is str and step not in value:
                steps.append(next((key for key in value if key.casefold() == step.casefold()), step))
            else:
                steps.append(step)
            value = dig(value, steps[-1:])
        return Place(self.document, tuple(steps))

    def with_edits(self, edits: Sequence[Edit]) -> "Kustomization":
        value, edited = dict(self.value), dict(self.edited)
        for edit in edits:
            new = in_usual_case(edit.value, SHAPE.get(edit.field, {}), edit.written)
            if type(new) is dict and type(old := value.get(edit.field)) is dict:
                value[edit.field] = old | new
                edited |= {(edit.field, key): edit.written.at(key) for key in new}
                continue
            if edit.field not in LISTS:
                value[edit.field], edited[edit.field,] = new, edit.written
                continue
            items = value.get(edit.field) or []
            if type(items) is not list:
                raise mistake(self.place(edit.field), f"{edit.field} must be a list")
            names = [dig(item, ("name",)) for item in items] if edit.field in ("images", "replicas") else []
            index = names.index(name) if (name := dig(new, ("name",))) in names else len(items)
            value[edit.field], edited[edit.field, index] = [*items[:index], new, *items[index + 1 :]], edit.written
        return replace(self, value=value, edited=edited)


def kustomization_file(folder: str) -> str | None:
    paths = (os.path.normpath(os.path.join(folder, name)) for name in KUSTOMIZATIONS)
    return next((path for path in paths if os.path.lexists(path)), None)


def read_kustomization(folder: str) -> Kustomization:
    """The kustomization in a folder. Its value is shared, and must not be changed. Raises `InputError`."""
    folder = without_links(folder)
    file = kustomization_file(folder)
    if file is None or not os.path.isfile(file):
        raise InputError(Problem("this folder has no kustomization file", "", folder))
    if sum(os.path.lexists(os.path.join(folder, name)) for name in KUSTOMIZATIONS) > 1:
        raise InputError(Problem("this folder has several kustomization files", "kustomize takes only one", file))
    return _parse(folder, file, read_bytes(file))


def readable_kustomization(folder: str, contains: Callable[[str], bool]) -> Kustomization | None:
    """None if the folder has none that can be read and that `contains` allows. Its build then says why."""
    if (file := kustomization_file(folder)) and contains(file):
        with contextlib.suppress(InputError):
            return read_kustomization(folder)
    return None


def listing(folder: str, resources: Sequence[str]) -> Kustomization:
    """The kustomization that Flux writes for a folder that has none."""
    folder = without_links(folder)
    value = {"resources": [os.path.join(".", os.path.relpath(without_links(path), folder)) for path in resources]}
    return Kustomization(folder, folder, Document(value, folder), value)


@lru_cache(maxsize=4096)
def _parse(folder: str, file: str, data: bytes) -> Kustomization:
    document = next(iter(parse_unquoted(data, file)), Document({}, file))
    if type(document.value) is not dict:
        raise mistake(Place(document), "a kustomization must be a map")
    return Kustomization(folder, file, document, in_usual_case(document.value, SHAPE, Place(document)))


def is_inline(text: str) -> bool:
    """Whether an item that may be either is YAML, and not a path or an address."""
    return bool(_IS_YAML(text) and not _IS_URL(text))
