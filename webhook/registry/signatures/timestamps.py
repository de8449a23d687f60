"""RFC 3161 timestamps, by which an authority says that a signature existed at some time."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Final

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ObjectIdentifier
from cryptography.x509.oid import ExtendedKeyUsageOID

from webhook.registry.signatures.chains import chain_of, is_authority
from webhook.registry.signatures.keys import UNREADABLE, has_signed, read_certificate
from webhook.registry.signatures.model import MOST_PARTS, Message, RefusedError, Signature
from webhook.registry.signatures.trust import Authority

_LARGEST: Final = 2**16
_GRANTED: Final = (0, 1)
_SIGNED_DATA: Final = ObjectIdentifier("1.2.840.113549.1.7.2")
_TST_INFO: Final = ObjectIdentifier("1.2.840.113549.1.9.16.1.4")
_CONTENT_TYPE: Final = ObjectIdentifier("1.2.840.113549.1.9.3")
_MESSAGE_DIGEST: Final = ObjectIdentifier("1.2.840.113549.1.9.4")
_HASHES: Final = {
    ObjectIdentifier("2.16.840.1.101.3.4.2.1"): "sha256",
    ObjectIdentifier("2.16.840.1.101.3.4.2.2"): "sha384",
    ObjectIdentifier("2.16.840.1.101.3.4.2.3"): "sha512",
}


@asn1.sequence
class _Hash:
    algorithm: ObjectIdentifier
    parameters: asn1.Null | None


@asn1.sequence
class _Attribute:
    type: ObjectIdentifier
    values: asn1.SetOf[asn1.TLV]


@asn1.sequence
class _SignerInfo:
    version: int
    signer: asn1.TLV
    hash: _Hash
    attributes: Annotated[list[_Attribute], asn1.Implicit(0)]
    signature_algorithm: asn1.TLV
    signature: bytes
    unsigned_attributes: Annotated[list[asn1.TLV] | None, asn1.Implicit(1)]


@asn1.sequence
class _Content:
    type: ObjectIdentifier
    data: Annotated[bytes, asn1.Explicit(0)]


@asn1.sequence
class _SignedData:
    version: int
    hashes: asn1.TLV
    content: _Content
    certificates: Annotated[list[x509.Certificate] | None, asn1.Implicit(0)]
    revocations: Annotated[list[asn1.TLV] | None, asn1.Implicit(1)]
    signers: asn1.SetOf[_SignerInfo]


@asn1.sequence
class _Token:
    type: ObjectIdentifier
    signed: Annotated[_SignedData, asn1.Explicit(0)]


@asn1.sequence
class _Status:
    status: int
    texts: list[str] | None


@asn1.sequence
class _Response:
    status: _Status
    token: _Token


@asn1.sequence
class _Imprint:
    hash: _Hash
    digest: bytes


@asn1.sequence
class _Info:
    version: int
    policy: ObjectIdentifier
    imprint: _Imprint
    serial: int
    time: asn1.GeneralizedTime
    accuracy: list[asn1.TLV] | None
    ordering: bool | None
    nonce: int | None
    authority: Annotated[list[asn1.TLV] | None, asn1.Implicit(0)]
    extensions: Annotated[list[asn1.TLV] | None, asn1.Implicit(1)]


def stamped_times(signature: Signature, authorities: Sequence[Authority]) -> list[datetime]:
    """The times that trusted authorities vouch for. Anyone can add a timestamp, so a bad one is only left out."""
    # cosign 2 has an attestation's whole envelope stamped.
    covered = Message(signature.value), Message(signature.envelope)
    times = []
    for response in signature.timestamps:
        try:
            time = _stamped_time(response, covered, authorities) if len(response) <= _LARGEST else None
        except (*UNREADABLE, RefusedError):
            continue
        if time:
            times.append(time)
    return times


def _stamped_time(der: bytes, covered: Sequence[Message], authorities: Sequence[Authority]) -> datetime | None:
    response = asn1.decode_der(_Response, der)
    signed = response.token.signed
    types = response.token.type, signed.content.type
    if response.status.status not in _GRANTED or types != (_SIGNED_DATA, _TST_INFO):
        return None
    info = asn1.decode_der(_Info, signed.content.data)
    if all(message.digest(_HASHES[info.imprint.hash.algorithm]) != info.imprint.digest for message in covered):
        return None
    (signer,) = signed.signers.as_list()
    hash_name = _HASHES[signer.hash.algorithm]
    said = {attribute.type: attribute.values.as_list() for attribute in signer.attributes}
    (content_type,), (digest,) = said[_CONTENT_TYPE], said[_MESSAGE_DIGEST]
    if content_type.parse(ObjectIdentifier) != _TST_INFO:
        return None
    if digest.parse(bytes) != Message(signed.content.data).digest(hash_name):
        return None
    attributes = Message(asn1.encode_der(asn1.SetOf(signer.attributes)))  # They are signed as a SET (RFC 5652, 5.4).
    brought = [read_certificate(each.public_bytes(Encoding.DER)) for each in (signed.certificates or [])[:MOST_PARTS]]
    time = info.time.as_datetime()
    for authority in authorities:
        for leaf in _own_leaves(authority) or brought:
            if has_signed(leaf.public_key(), signer.signature, attributes, hash_name) and chain_of(
                leaf, brought, [authority], ExtendedKeyUsageOID.TIME_STAMPING, time
            ):
                return time
    return None


def _own_leaves(authority: Authority) -> list[x509.Certificate]:
    return [each for each in (*authority.others, *authority.roots) if not is_authority(each)]
