"""Finds the source of an object that kustomize printed, and takes it through its kustomizations again."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Path, dig
from webhook.base.errors import InputError
from webhook.documents import Chunk, Document, Location
from webhook.documents.place import Place
from webhook.manifests.repository.files.real_paths import without_links
from webhook.manifests.repository.model import Output, Trace
from webhook.manifests.repository.packages.fields import GENERATORS
from webhook.manifests.repository.packages.kustomization import Kustomization, read_kustomization
from webhook.manifests.repository.trace.kustomize.generators import generate, regenerate
from webhook.manifests.repository.trace.kustomize.resource import Replayed
from webhook.manifests.repository.trace.kustomize.stage import Stage
from webhook.manifests.repository.trace.placed import OPAQUE, Placed
from webhook.manifests.repository.trace.sources import documents_in, parse
from webhook.manifests.repository.trace.traced import Traced

_VARIABLES: Final = re.compile(r"\$\{.*\}")
_HASH_LENGTH: Final = len("-0123456789")


class _Route(Struct):
    """Objects that enter a build together, and the kustomizations that they then go through."""

    #: What the output gives as their file.
    file: str
    #: Makes the objects anew, at least all those of the kind that it is given.
    load: Callable[[str], Iterator[Replayed]]
    stages: list[Stage]
    is_generator: bool = False


class _Tracer:
    def __init__(self, find_routes: Callable[[], list[_Route]]) -> None:
        self._find_routes = find_routes
        self._replayed: dict[tuple[str, str], dict[str, list[Replayed]]] = {}

    def trace(self, chunk: Chunk, document: Document) -> Document:
        actual, file = document.value, chunk.file
        source = cache(lambda: self._source(file, actual))

        def locate(path: Path) -> Location:
            resource = source()
            return (resource and resource.node.locate(actual, path)) or Location(file)

        return Traced(actual, file, locate)

    @cached_property
    def _routes(self) -> dict[str, list[_Route]]:
        """By file. The key "" has every generator."""
        routes: dict[str, list[_Route]] = {}
        for route in self._find_routes():
            for key in (os.path.realpath(route.file), *([""] if route.is_generator else [])):
                routes.setdefault(key, []).append(route)
        return routes

    def _source(self, file: str, actual: JSON) -> Replayed | None:
        """The one object that ends up with the kind, name and namespace of `actual`."""
        kind, name = str(dig(actual, ("kind",))), str(dig(actual, ("metadata", "name")))
        file = os.path.realpath(file)
        # A patch may have changed the kind, and a generator that merges may be given as the file.
        for key in ((file, kind), (file, ""), *([("", kind)] if kind in GENERATORS else [])):
            by_name = self._replay(*key)
            hashed = by_name.get(name[:-_HASH_LENGTH]) if kind in GENERATORS else None
            named = by_name.get(name) or hashed or _loosely_named(by_name, name)
            found = [each for each in named if each.kind == kind]
            if len(found) > 1:
                namespace = dig(actual, ("metadata", "namespace")) or "default"
                found = [each for each in found if each.id[1] == namespace]
            if found:
                return found[0] if len(found) == 1 else None
        return None

    def _replay(self, file: str, kind: str) -> dict[str, list[Replayed]]:
        """What becomes of a file's objects, by their last name."""
        if (file, kind) not in self._replayed:
            by_name: dict[str, list[Replayed]] = {}
            for route in self._routes.get(file, ()):
                for resource in route.load(kind):
                    for stage in route.stages:
                        regenerate(stage, resource)
                        stage.apply(resource)
                    by_name.setdefault(resource.name, []).append(resource)
            self._replayed[file, kind] = by_name
        return self._replayed[file, kind]


def _loosely_named(by_name: dict[str, list[Replayed]], name: str) -> list[Replayed]:
    """The objects whose name could be `name` once a variable or a replacement has been filled in."""
    found = []
    for written, resources in by_name.items():
        start, *rest = _VARIABLES.split(written)
        if not written or (rest and name.startswith(start) and name.endswith(rest[-1])):
            found += [each for each in resources if written or each.node["metadata"]["name"].value is OPAQUE]
    return found


def trace_kustomization(top: Kustomization, inflated: Mapping[str, Sequence[Output]]) -> Trace:
    """`inflated` has, by the folder of a kustomization, what helm gave for its `helmCharts`."""

    def routes_of(stage: Stage, inherited: Sequence[_Route] = ()) -> list[_Route]:
        """The routes that a kustomization adds. A Component also changes the `inherited` ones of its parent."""
        routes = []
        for entry in (*stage.settings["resources"].items, *stage.settings["bases"].items):
            routes += follow(stage.path_of(entry.text), ())
        routes += [route for output in inflated.get(stage.folder, ()) for route in _output_routes(output)]
        routes.append(_Route(stage.file, lambda kind: generate(stage, kind), [], is_generator=True))
        for entry in stage.settings["components"].items:
            routes += follow(stage.path_of(entry.text), [*inherited, *routes])
        for route in (*inherited, *routes):
            route.stages.append(stage)
        return routes

    def follow(path: str, inherited: Sequence[_Route]) -> list[_Route]:
        if os.path.isdir(path):
            return routes_of(Stage(read_kustomization(path)), inherited)
        return [_file_route(without_links(path))] if os.path.isfile(path) else []

    def find_routes() -> list[_Route]:
        try:
            return routes_of(Stage(top))
        except InputError:  # A file has changed since it was built.
            return []

    return _Tracer(find_routes).trace


def trace_post_renderer(top: Kustomization, before: Output) -> Trace:
    """For a kustomization whose only resources are `before`."""

    def find_routes() -> list[_Route]:
        stage = Stage(top)
        return [_Route(route.file, route.load, [stage]) for route in _output_routes(before)]

    return _Tracer(find_routes).trace


def _resources(documents: Sequence[Document], kind: str) -> Iterator[Replayed]:
    for document in documents:
        for item in document.items():
            if type(item.value) is dict and kind in ("", item.value.get("kind")):
                yield Replayed(Placed(item.value, Place(item)))


def _file_route(file: str) -> _Route:
    return _Route(file, lambda kind: _resources(documents_in(file, mentioning=kind), kind), [])


def _output_routes(output: Output) -> list[_Route]:
    def route(chunk: Chunk) -> _Route:
        def load(kind: str) -> Iterator[Replayed]:
            documents = parse(chunk.text, chunk.file, chunk.line) if kind in chunk.text else []
            return _resources([output.trace(chunk, each) for each in documents], kind)

        return _Route(chunk.file, load, [])

    return [route(chunk) for chunk in output.chunks]
