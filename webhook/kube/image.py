"""Container image references, by the grammar that container runtimes share."""

import re
from typing import Final

from msgspec import Struct

DEFAULT_REGISTRY: Final = "docker.io"
#: Every name of Docker Hub.
HUB_HOSTS: Final = (DEFAULT_REGISTRY, "index.docker.io", "registry-1.docker.io")

_LABEL: Final = r"[a-zA-Z0-9]++(?:-++[a-zA-Z0-9]++)*+"
_REGISTRY: Final = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*+|\[[a-fA-F0-9:]++\])(?::[0-9]++)?").fullmatch
_REST: Final = re.compile(
    r"([a-z0-9]++(?:(?:[./]|__?|-++)[a-z0-9]++)*+)"
    r"(?::([a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}+))?"
    r"(?:@(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?"
).fullmatch
_LONGEST_REPOSITORY: Final = 255


class Image(Struct, frozen=True):
    """The parts of a reference. Those that are not written are None."""

    registry: str | None
    repository: str
    tag: str | None
    digest: str | None

    @property
    def name(self) -> str:
        """`registry/repository`, with neither tag nor digest."""
        return f"{self.registry}/{self.repository}" if self.registry else self.repository

    def normalized(self) -> "Image":
        """The reference as a runtime pulls it: `nginx` is `library/nginx` at `docker.io`."""
        if self.registry not in (None, DEFAULT_REGISTRY, "index.docker.io"):
            return self
        repository = self.repository if "/" in self.repository else "library/" + self.repository
        return Image(DEFAULT_REGISTRY, repository, self.tag, self.digest)


def registry_named_by(glob: str) -> str | None:
    """The registry that a glob on images spells out before its first slash, in lower case. None if it does not."""
    first, slash, _ = glob.partition("/")
    if not (slash and _REGISTRY(first) and ("." in first or ":" in first or first == "localhost")):
        return None
    return DEFAULT_REGISTRY if first.lower() == "index.docker.io" else first.lower()


def parse_image(reference: str) -> Image:
    """Split a reference into its parts. Raises `ValueError`, which never quotes the text."""
    first, slash, rest = reference.partition("/")
    registry = None
    if slash and ("." in first or ":" in first or first == "localhost" or first != first.lower()):
        registry = first
    else:
        rest = reference
    parts = _REST(rest)
    if parts is None or len(parts[1]) > _LONGEST_REPOSITORY or (registry is not None and not _REGISTRY(registry)):
        raise ValueError("not an image reference: expected [registry/]repository[:tag][@digest]")
    return Image(registry, parts[1], parts[2], parts[3])
