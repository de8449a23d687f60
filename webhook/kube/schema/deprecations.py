"""Reads deprecations.json: the API versions of built-in kinds that are deprecated or removed, up to Kubernetes 1.37.

Policies read it through `deprecation()`.
"""

import os
from functools import cache
from typing import Final

import msgspec
from msgspec import Struct

_NEWEST_MINOR: Final = 37


class Deprecation(Struct, rename="camel"):
    api_version: str
    kinds: list[str]
    #: The release of Kubernetes that deprecated the version, and the first that does not serve it, if there is one.
    deprecated: str
    removed: str | None
    #: What takes its place, which is most often an apiVersion.
    use: str

    @property
    def is_gone(self) -> bool:
        """Whether the newest Kubernetes that Admit knows has stopped serving it."""
        return self.removed is not None and int(self.removed.partition(".")[2]) <= _NEWEST_MINOR


@cache
def deprecations() -> dict[tuple[str, str], Deprecation]:
    """Every deprecation, by apiVersion and kind."""
    with open(os.path.join(os.path.dirname(__file__), "deprecations.json"), "rb") as stream:
        listed = msgspec.json.decode(stream.read(), type=list[Deprecation])
    return {(each.api_version, kind): each for each in listed for kind in each.kinds}
