"""Reads the signatures in one layer of a manifest. cosign 2 keeps all but the payload in the layer's annotations."""

import base64
from typing import Final

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from msgspec import Struct, field, structs

from webhook.registry.descriptors import Descriptor
from webhook.registry.signatures.bundles import BUNDLE, read_bundle
from webhook.registry.signatures.claims import Envelope, envelope_signatures, simple_signature
from webhook.registry.signatures.model import MOST_PARTS, LogEntry, Record, RefusedError, Signature, Whole, decoded

_SIMPLE_SIGNING: Final = "application/vnd.dev.cosign.simplesigning.v1+json"
_DSSE: Final = "application/vnd.dsse.envelope.v1+json"
_SIGNATURE: Final = "dev.cosignproject.cosign/signature"
_CERTIFICATE: Final = "dev.sigstore.cosign/certificate"
_CHAIN: Final = "dev.sigstore.cosign/chain"
_LOG_ENTRY: Final = "dev.sigstore.cosign/bundle"
_TIMESTAMP: Final = "dev.sigstore.cosign/rfc3161timestamp"


class _Promised(Record, frozen=True):
    body: bytes
    integrated_time: Whole
    log_index: Whole
    log_id: str = field(name="logID")


class _Promise(Struct, rename="pascal"):
    signed_entry_timestamp: bytes
    payload: _Promised


class _Timestamp(Struct):
    response: bytes = field(name="SignedRFC3161Timestamp")


def holds_signatures(layer: Descriptor) -> bool:
    return layer.media_type in (_SIMPLE_SIGNING, _DSSE) or layer.media_type.startswith(BUNDLE)


def read_layer(layer: Descriptor, content: bytes) -> list[Signature]:
    if layer.media_type.startswith(BUNDLE):
        return [read_bundle(content)]
    notes = layer.annotations or {}
    try:
        value = base64.b64decode(notes.get(_SIGNATURE, ""), validate=True)
        certificates = _certificates(notes[_CERTIFICATE], notes.get(_CHAIN, "")) if notes.get(_CERTIFICATE) else ()
        entries = (_log_entry(notes[_LOG_ENTRY]),) if notes.get(_LOG_ENTRY) else ()
    except (ValueError, x509.InvalidVersion):
        raise RefusedError("whose annotations are malformed") from None
    timestamps = (decoded(notes[_TIMESTAMP], _Timestamp, "timestamp").response,) if notes.get(_TIMESTAMP) else ()
    if layer.media_type == _DSSE:
        envelope, signatures = content, envelope_signatures(decoded(content, Envelope, "envelope"))
    else:
        envelope, signatures = None, [simple_signature(content, value)]
    return [
        structs.replace(each, envelope=envelope, certificates=certificates, entries=entries, timestamps=timestamps)
        for each in signatures
    ]


def _certificates(own: str, chain: str) -> tuple[bytes, ...]:
    found = [x509.load_pem_x509_certificate(own.encode())]
    if chain.strip():
        found += x509.load_pem_x509_certificates(chain.encode())
    if len(found) > MOST_PARTS:
        raise RefusedError(f"with more than {MOST_PARTS} certificates")
    return tuple(certificate.public_bytes(Encoding.DER) for certificate in found)


def _log_entry(text: str) -> LogEntry:
    promise = decoded(text, _Promise, "log entry")
    said = promise.payload
    log_id = bytes.fromhex(said.log_id)
    return LogEntry(log_id, said.log_index, said.body, said.integrated_time, promise.signed_entry_timestamp)
