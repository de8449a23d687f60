"""The formats of two ConfigMaps: `NAME-in-force` has a `Setup`, and `NAME-last-good` each policy resource's `Version`.

Other releases read them too, so fields may be added but not changed.
"""

import base64
import gzip
import hashlib
import zlib
from pathlib import Path
from typing import Final, TypeVar

import msgspec
from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.documents import Document
from webhook.policy.bundled import FOLDER

T = TypeVar("T")
#: What follows the name of the webhook configuration in those of the ConfigMaps.
SETUP, LAST_GOOD = "-in-force", "-last-good"
#: The key of a packed record in a ConfigMap's `binaryData`.
KEY: Final = "record.json.gz"
_MAX_UNPACKED: Final = 64 * 2**20


class Setup(Struct, kw_only=True):
    """A replica's settings and policy files."""

    mode: str
    mutate: bool = False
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
        return [Document(value, file) for file, value in self.files]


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
