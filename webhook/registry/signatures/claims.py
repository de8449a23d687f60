"""The two payloads that name an image: cosign 2's simple signing, and an in-toto statement in a DSSE envelope."""

from typing import Annotated, Final

from msgspec import Meta, Raw, Struct, field

from webhook.registry.signatures.model import (
    MOST_PARTS,
    NO_ANNOTATIONS,
    Claim,
    Message,
    Record,
    RefusedError,
    Signature,
    decoded,
    quoted,
)

_SIMPLE_SIGNING: Final = "cosign container image signature"
_IN_TOTO: Final = "application/vnd.in-toto+json"
_STATEMENTS: Final = ("https://in-toto.io/Statement/v0.1", "https://in-toto.io/Statement/v1")
#: The predicate type by which cosign 3 marks a statement as a signature.
_SIGNATURE: Final = "https://sigstore.dev/cosign/sign/v1"
#: They are decoded before anything is verified, and can then take 50 times as much.
_LARGEST_SUBJECTS: Final = 2**19


class _Image(Struct, rename="kebab"):
    docker_manifest_digest: str


class _Critical(Struct):
    type: str
    image: _Image


class _SimpleSigning(Struct):
    critical: _Critical
    optional: Raw = NO_ANNOTATIONS


class _Subject(Struct):
    digest: dict[str, str] = {}
    annotations: Raw = NO_ANNOTATIONS


class _Statement(Struct, rename="camel"):
    predicate_type: str
    subject: Raw
    type: str = field(name="_type")


class _EnvelopeSignature(Struct):
    sig: bytes


class Envelope(Record, frozen=True):
    payload: bytes
    payload_type: str
    signatures: Annotated[list[_EnvelopeSignature], Meta(min_length=1, max_length=MOST_PARTS)]


def simple_signature(payload: bytes, value: bytes) -> Signature:
    said = decoded(payload, _SimpleSigning, "payload")
    if said.critical.type != _SIMPLE_SIGNING:
        raise RefusedError(f"of the unsupported type {quoted(said.critical.type)}")
    subjects = {said.critical.image.docker_manifest_digest: said.optional}
    return Signature(value, Message(payload), Claim("a signature", subjects))


def envelope_signatures(envelope: Envelope) -> list[Signature]:
    if envelope.payload_type != _IN_TOTO:
        raise RefusedError(f"with the unsupported payload type {quoted(envelope.payload_type)}")
    said = decoded(envelope.payload, _Statement, "statement")
    if said.type not in _STATEMENTS:
        raise RefusedError(f"with the unsupported statement type {quoted(said.type)}")
    if len(said.subject) > _LARGEST_SUBJECTS:
        raise RefusedError(f"with more than {_LARGEST_SUBJECTS >> 10} KiB of subjects")
    subjects = {
        f"{algorithm}:{value}": subject.annotations
        for subject in decoded(said.subject, list[_Subject], "statement")
        for algorithm, value in subject.digest.items()
    }
    claim = Claim("a signature" if said.predicate_type == _SIGNATURE else "an attestation", subjects)
    signed = b"DSSEv1 %d %b %d %b" % (len(_IN_TOTO), _IN_TOTO.encode(), len(envelope.payload), envelope.payload)
    return [Signature(each.sig, Message(signed), claim, envelope.payload) for each in envelope.signatures]
