"""What a manifest or an index lists."""

from typing import Annotated, Final

import msgspec
from msgspec import Meta, Raw, Struct

from webhook.registry.errors import RegistryError

#: A digest goes into a URL's path, so nothing else may pass for one.
DIGEST: Final = r"\A(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})\Z"
_MOST_ENTRIES: Final = 10_000


class Descriptor(Struct, frozen=True, rename="camel"):
    digest: Annotated[str, Meta(pattern=DIGEST)]
    size: Annotated[int, Meta(ge=0)]
    media_type: str = ""
    artifact_type: str | None = None
    annotations: dict[str, str] | None = None


class Listing(Struct, frozen=True):
    layers: list[Descriptor]
    manifests: list[Descriptor]
    #: Whether entries were left out because they are no descriptors. They do not hide the others.
    malformed: bool


class _Lists(Struct, rename="camel"):
    schema_version: int
    layers: list[Raw] | None = None
    manifests: list[Raw] | None = None


def read_listing(content: bytes) -> Listing | None:
    """None if it is no manifest or index. Raises `RegistryError` if it is too long."""
    try:
        lists = msgspec.json.decode(content, type=_Lists)
    except (ValueError, RecursionError):
        return None
    if len(lists.layers or ()) + len(lists.manifests or ()) > _MOST_ENTRIES:
        raise RegistryError(f"a manifest has more than {_MOST_ENTRIES:,} entries, which is past the limit")
    layers, manifests = ([_descriptor(entry) for entry in each or ()] for each in (lists.layers, lists.manifests))
    return Listing(list(filter(None, layers)), list(filter(None, manifests)), None in layers or None in manifests)


def digest_tag(digest: str) -> str:
    """The tag that stands for a digest, by the distribution specification."""
    algorithm, _, value = digest.partition(":")
    return f"{algorithm}-{value[:64]}"


def _descriptor(entry: Raw) -> Descriptor | None:
    try:
        return msgspec.json.decode(entry, type=Descriptor)
    except (ValueError, RecursionError):
        return None
