"""The git repositories that deployers name in files as they are written, with nothing built."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Final, NamedTuple

from webhook.base.data import JSON, children, dig
from webhook.base.errors import InputError
from webhook.documents import split
from webhook.manifests.repository.files.addresses import address_of
from webhook.manifests.repository.files.reading import text_or_empty

_URLS: Final = re.compile(r"""(?:URL|url)["']?:(?:\s+[|>]-?)?\s*["']?([^\s"',}]+)""").findall
_FLUX_PATHS: Final = {"Kustomization": ((), "path"), "HelmRelease": (("chart", "spec"), "chart")}


class Mention(NamedTuple):
    address: str
    file: str
    #: What a deployer in that file takes from there, if it says.
    path: str = ""
    #: The name of the GitRepository, if this is its definition.
    source: str = ""


class Mentions:
    """What some files say. They are parsed only if their text leaves a doubt."""

    def __init__(self, files: Iterable[str]) -> None:
        self._texts = {file: text for file in files if _has_group(text := text_or_empty(file))}
        #: The addresses of `all`, among others such as those of charts and links.
        self.spelled = set(map(address_of, {url for text in self._texts.values() for url in _URLS(text)}))

    @cached_property
    def all(self) -> list[Mention]:
        found: list[Mention] = []
        paths: dict[str, list[tuple[str, str]]] = {}
        for file, value in self._objects():
            kind, spec = _text(value, "kind"), dig(value, ("spec",))
            if kind in ("Application", "ApplicationSet"):
                found += (Mention(address_of(url), file, path) for url, path in _argo_sources(spec))
            elif kind == "GitRepository" and (url := _text(spec, "url")):
                found.append(Mention(address_of(url), file, source=_text(value, "metadata", "name")))
            elif kind in _FLUX_PATHS:
                above, key = _FLUX_PATHS[kind]
                if _text(spec, *above, "sourceRef", "kind") == "GitRepository":
                    source = _text(spec, *above, "sourceRef", "name")
                    paths.setdefault(source, []).append((file, _text(spec, *above, key)))
        defined = {(each.address, each.source) for each in found if each.source}
        return found + [Mention(address, *use) for address, source in defined for use in paths.get(source, ())]

    def _objects(self) -> Iterator[tuple[str, JSON]]:
        for file, text in self._texts.items():
            for chunk in split(text, file):
                if _has_group(chunk.text) and "openAPIV3Schema" not in chunk.text:
                    with contextlib.suppress(InputError):  # A chart's template counts once it is rendered.
                        yield from [(file, item.value) for each in chunk.documents() for item in each.items()]


def _has_group(text: str) -> bool:
    return "toolkit.fluxcd.io" in text or "argoproj.io" in text


def _text(value: JSON, *path: str) -> str:
    """A string, unless a template or a variable has a part in it."""
    found = dig(value, path)
    return found if type(found) is str and "{" not in found else ""


def _argo_sources(value: JSON) -> Iterator[tuple[str, str]]:
    """The URL and the path of each source and git generator. A chart's values may have a `repoURL` of their own."""
    if (url := _text(value, "repoURL")) and not dig(value, ("chart",)):
        yield url, _text(value, "path")
    for key, child in children(value):
        if key != "helm":
            yield from _argo_sources(child)
