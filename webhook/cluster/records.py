"""What the webhook's replicas store, in three ConfigMaps that are named after the webhook configuration.

`NAME-replicas` has each replica's `Claim`, `NAME-in-force` their `Setup`, and `NAME-last-good` a `Version` of each
policy resource. Other releases read these too, so fields may be added but not changed.
"""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Final, Self, TypeVar

import msgspec
from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.documents import Document
from webhook.policy.bundled import FOLDER

T = TypeVar("T")

SETUP, LAST_GOOD, CLAIMS = "-in-force", "-last-good", "-replicas"
#: The key of a packed record in a ConfigMap's `binaryData`.
KEY: Final = "record.json.gz"
#: As the version of a `Want` that stands by for a kind whose CRD may come later. It is registered as `*`.
UNDISCOVERED: Final = ""
_MAX_UNPACKED: Final = 64 * 2**20


class Want(Struct, frozen=True, order=True, array_like=True):
    """Requests that a replica wants the API server to send. The group, resource, subresource and version may be `*`."""

    group: str
    resource: str
    subresource: str
    operation: str
    version: str = "*"
    labels_only: bool = False

    @property
    def path(self) -> str:
        """The resource and any subresource, as a webhook rule writes them."""
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    @property
    def pinned(self) -> bool:
        return self.version not in ("*", UNDISCOVERED)

    def covers(self, group: str, resource: str) -> bool:
        return self.group in ("*", group) and self.resource in ("*", resource)

    def __str__(self) -> str:
        return f"{self.path}.{self.group}" if self.group else self.path


class Claim(Struct):
    """What one replica needs of the webhook configuration."""

    #: Each a group, a resource with any subresource, and an operation. None until the replica can answer reviews.
    rules: list[tuple[str, str, str]] | None = None
    #: The CAs that the caBundle must hold, as PEM.
    authorities: str = ""
    #: The number of the replica's latest heartbeat.
    beat: int = 0
    #: The digest of the replica's `Setup`. Empty until that is loaded, and None from a release that records none.
    policies: str | None = None
    #: `rules` with their versions, and the writes that change labels. None from a release that knows only `rules`.
    wants: list[Want] | None = None

    @classmethod
    def of(cls, wanted: Iterable[Want] | None, authorities: str = "", policies: str = "") -> Self:
        listed = sorted(wanted or ())
        rules = sorted({(want.group, want.path, want.operation) for want in listed if not want.labels_only})
        return cls(None if wanted is None else rules, authorities, policies=policies, wants=listed)

    @classmethod
    def read(cls, text: str) -> Self:
        """A damaged claim is read as one that asks for nothing."""
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return cls(wants=[])


class Setup(Struct, kw_only=True):
    """A replica's settings and policy files."""

    mode: str
    skip_unsupported: bool
    watch: tuple[str, ...]
    kyverno_exceptions: tuple[str, ...]
    #: The values of `-p`.
    sources: tuple[str, ...]
    #: Each policy and exception that those led to, as the name of its file and its value.
    files: list[tuple[str, Object]]
    #: The `digest_of` each of those files.
    contents: tuple[str, ...]
    #: The `bundled_digest` of the replica, on which the meaning of `extends` depends.
    bundled: str
    #: The digest of all the above. A replica's claim has the digest of the setup that it runs with.
    digest: str = ""

    def documents(self) -> list[Document]:
        return [Document.of(value, file) for file, value in self.files]


class Version(Struct, array_like=True):
    """A policy resource as it was written. The record has them by uid, so none outlives its resource."""

    generation: int
    value: Object


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def bundled_digest() -> str:
    files = sorted(
        file for file in Path(FOLDER).rglob("*") if file.suffix in (".yaml", ".txt") and ".test." not in file.name
    )
    return digest_of(b"".join(file.read_bytes() for file in files))


def pack(record: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(record), 6, mtime=0)).decode()


def unpack(config_map: Object | None, model: type[T]) -> T | None:
    """The record in a ConfigMap, or None if it is missing or damaged."""
    try:
        packed = base64.b64decode(dig(config_map, ("binaryData", KEY)) or "")
        return msgspec.json.decode(zlib.decompressobj(wbits=31).decompress(packed, _MAX_UNPACKED), type=model)
    except (ValueError, RecursionError, zlib.error):
        return None


def announced(claims: Object | None) -> set[str | None]:
    """The digests of the running replicas' setups, with None for a replica that is too old to record its own."""
    return {Claim.read(text).policies for text in (claims or {}).get("data", {}).values()} - {""}
