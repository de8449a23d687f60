"""A signature in the one shape that every wire format is read into. Nothing in it has been verified."""

import hashlib
from typing import Annotated, Final, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from webhook.base.text import printable, shorten

_T = TypeVar("_T")
Whole: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]
#: How many log entries, timestamps, certificates or envelope signatures may come with one payload.
MOST_PARTS: Final = 10
#: The names that Sigstore's protocol buffers have for hashes.
HASH_NAMES: Final = {"SHA2_256": "sha256", "SHA2_384": "sha384", "SHA2_512": "sha512"}
NO_ANNOTATIONS: Final = Raw(b"null")


class RefusedError(Exception):
    """Why one signature does not count. The text follows a noun, as in "a signature by another key"."""


class Record(Struct, frozen=True, rename="camel"):
    """A JSON object of Sigstore's, which leaves out zero values and writes large numbers as strings."""


class Checkpoint(Record, frozen=True):
    envelope: str


class InclusionProof(Record, frozen=True):
    root_hash: bytes
    tree_size: Whole
    checkpoint: Checkpoint | None = None
    log_index: Whole = 0
    hashes: Annotated[tuple[bytes, ...], Meta(max_length=64)] = ()


class LogEntry(Struct, frozen=True):
    log_id: bytes
    index: int
    body: bytes
    integrated_time: int
    #: The signed entry timestamp (SET), by which the log promises to include the entry.
    promise: bytes = b""
    proof: InclusionProof | None = None
    #: Whether the entry's format demands `proof`.
    needs_proof: bool = False
    #: The kind and version that the body is said to have.
    kind: tuple[str, str] | None = None


class Message(Struct, frozen=True):
    """The bytes that were signed. Of a file, only a digest is at hand."""

    content: bytes | None
    file_digests: dict[str, bytes] = {}

    def digest(self, algorithm: str) -> bytes | None:
        if self.content is None:
            return self.file_digests.get(algorithm)
        return hashlib.new(algorithm, self.content).digest()


class Claim(Struct, frozen=True):
    """What the signed bytes say."""

    kind: Literal["a signature", "an attestation", "a file's signature"]
    #: Each digest that it is about, with the annotations that it gives. Those are decoded only once they are verified.
    subjects: dict[str, Raw]


class Signature(Struct, frozen=True):
    value: bytes
    message: Message
    claim: Claim
    #: The in-toto statement inside a DSSE envelope.
    statement: bytes | None = None
    #: That envelope, where it was stored by itself.
    envelope: bytes | None = None
    #: In DER. The first is the signer's.
    certificates: tuple[bytes, ...] = ()
    entries: tuple[LogEntry, ...] = ()
    #: RFC 3161 responses.
    timestamps: tuple[bytes, ...] = ()


def decoded(data: bytes | str | Raw, shape: type[_T], part: str) -> _T:
    """JSON from a registry, or a refusal that names the `part` and quotes none of it."""
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except (ValueError, RecursionError):
        raise RefusedError(f"whose {part} is malformed") from None


def quoted(text: str) -> str:
    """A registry's text, made fit for a message."""
    return '"' + shorten(printable(text[:200]), 160).replace('"', "'") + '"'
