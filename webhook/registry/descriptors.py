"""What a manifest or an index lists."""

from typing import Annotated, Final

from msgspec import Meta, Raw, Struct

from webhook.registry.decoding import json_as
from webhook.registry.errors import RegistryError

#: A digest goes into a URL's path, so nothing else may pass for one.
DIGEST: Final = r"\A(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})\Z"
_MOST_ENTRIES: Final = 10_000


class Platform(Struct, frozen=True):
    os: str = ""
    architecture: str = ""


class Descriptor(Struct, frozen=True, rename="camel"):
    digest: Annotated[str, Meta(pattern=DIGEST)]
    size: Annotated[int, Meta(ge=0)]
    media_type: str = ""
    artifact_type: str | None = None
    annotations: dict[str, str] | None = None
    platform: Platform | None = None


class Listing(Struct, frozen=True):
    layers: list[Descriptor]
    manifests: list[Descriptor]
    config: Descriptor | None
    #: Whether entries were left out because they are no descriptors. They do not hide the others.
    malformed: bool


class _Lists(Struct, rename="camel"):
    schema_version: int
    layers: list[Raw] | None = None
    manifests: list[Raw] | None = None
    config: Raw = Raw()


def read_listing(content: bytes) -> Listing | None:
    """None if it is no manifest or index. Raises `RegistryError` if it is too long."""
    if (lists := json_as(_Lists, content)) is None:
        return None
    if len(lists.layers or ()) + len(lists.manifests or ()) > _MOST_ENTRIES:
        raise RegistryError(f"a manifest has more than {_MOST_ENTRIES:,} entries, which is past the limit")
    layers = [json_as(Descriptor, entry) for entry in lists.layers or ()]
    manifests = [json_as(Descriptor, entry) for entry in lists.manifests or ()]
    config, malformed = json_as(Descriptor, lists.config), None in layers or None in manifests
    return Listing(list(filter(None, layers)), list(filter(None, manifests)), config, malformed)


def digest_tag(digest: str) -> str:
    """The tag that stands for a digest, by the distribution specification."""
    algorithm, _, value = digest.partition(":")
    return f"{algorithm}-{value[:64]}"
