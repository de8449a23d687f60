"""Reads Sigstore bundles, which cosign 3 attaches to an image as referrers."""

from typing import Annotated, Final

from msgspec import Meta, structs

from webhook.registry.signatures.claims import Envelope, envelope_signatures
from webhook.registry.signatures.model import (
    HASH_NAMES,
    MOST_PARTS,
    NO_ANNOTATIONS,
    Claim,
    InclusionProof,
    LogEntry,
    Message,
    Record,
    RefusedError,
    Signature,
    Whole,
    decoded,
    quoted,
)

#: How the media type of every version begins.
BUNDLE: Final = "application/vnd.dev.sigstore.bundle"
_FIRST_VERSION: Final = f"{BUNDLE}+json;version=0.1"
_VERSIONS: Final = (_FIRST_VERSION, f"{BUNDLE}+json;version=0.2", f"{BUNDLE}+json;version=0.3", f"{BUNDLE}.v0.3+json")
_FEW: Final = Meta(max_length=MOST_PARTS)


class Certificate(Record, frozen=True):
    raw_bytes: bytes


class Chain(Record, frozen=True):
    certificates: Annotated[tuple[Certificate, ...], _FEW] = ()


class LogId(Record, frozen=True):
    key_id: bytes


class _KindVersion(Record, frozen=True):
    kind: str
    version: str


class _Promise(Record, frozen=True):
    signed_entry_timestamp: Annotated[bytes, Meta(min_length=1)]


class _Entry(Record, frozen=True):
    log_id: LogId
    kind_version: _KindVersion
    canonicalized_body: bytes
    log_index: Whole = 0
    integrated_time: Whole = 0
    inclusion_promise: _Promise | None = None
    inclusion_proof: InclusionProof | None = None


class _Timestamp(Record, frozen=True):
    signed_timestamp: bytes


class _Timestamps(Record, frozen=True):
    rfc3161_timestamps: Annotated[tuple[_Timestamp, ...], _FEW] = ()


class _Material(Record, frozen=True):
    certificate: Certificate | None = None
    x509_certificate_chain: Chain | None = None
    tlog_entries: Annotated[tuple[_Entry, ...], _FEW] = ()
    timestamp_verification_data: _Timestamps | None = None


class _Digest(Record, frozen=True):
    algorithm: str
    digest: bytes


class _MessageSignature(Record, frozen=True):
    message_digest: _Digest
    signature: bytes


class _Bundle(Record, frozen=True):
    media_type: str
    verification_material: _Material
    dsse_envelope: Envelope | None = None
    message_signature: _MessageSignature | None = None


def read_bundle(content: bytes) -> Signature:
    bundle = decoded(content, _Bundle, "bundle")
    if bundle.media_type not in _VERSIONS:
        raise RefusedError(f"in a bundle of the unsupported version {quoted(bundle.media_type)}")
    material = bundle.verification_material
    chain = (
        (material.certificate,) if material.certificate else (material.x509_certificate_chain or Chain()).certificates
    )
    timestamps = (material.timestamp_verification_data or _Timestamps()).rfc3161_timestamps
    return structs.replace(
        _only_signature(bundle),
        certificates=tuple(certificate.raw_bytes for certificate in chain),
        entries=tuple(_log_entry(entry, bundle.media_type != _FIRST_VERSION) for entry in material.tlog_entries),
        timestamps=tuple(timestamp.signed_timestamp for timestamp in timestamps),
    )


def _only_signature(bundle: _Bundle) -> Signature:
    signatures = envelope_signatures(bundle.dsse_envelope) if bundle.dsse_envelope else []
    if bundle.message_signature:
        signatures.append(_file_signature(bundle.message_signature))
    if len(signatures) != 1:
        raise RefusedError("whose bundle does not have exactly one signature")
    return signatures[0]


def _file_signature(signed: _MessageSignature) -> Signature:
    digest = signed.message_digest.digest
    if not (algorithm := HASH_NAMES.get(signed.message_digest.algorithm)):
        raise RefusedError(f"with the unsupported hash {quoted(signed.message_digest.algorithm)}")
    claim = Claim("a file's signature", {f"{algorithm}:{digest.hex()}": NO_ANNOTATIONS})
    return Signature(signed.signature, Message(None, {algorithm: digest}), claim)


def _log_entry(entry: _Entry, needs_proof: bool) -> LogEntry:
    return LogEntry(
        entry.log_id.key_id,
        entry.log_index,
        entry.canonicalized_body,
        entry.integrated_time,
        promise=entry.inclusion_promise.signed_entry_timestamp if entry.inclusion_promise else b"",
        proof=entry.inclusion_proof,
        needs_proof=needs_proof,
        kind=(entry.kind_version.kind, entry.kind_version.version),
    )
