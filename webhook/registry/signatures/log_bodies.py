"""Whether a log entry describes this very signature, payload and signer. Without that, any entry would do."""

import base64
from collections.abc import Callable
from typing import Final, TypeAlias

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from msgspec import Struct

from webhook.base.data import Object
from webhook.registry.signatures.keys import UNREADABLE, Key
from webhook.registry.signatures.model import HASH_NAMES, LogEntry, Message, RefusedError, Signature, decoded, quoted

#: Who made a signature.
Maker: TypeAlias = x509.Certificate | Key


class _Body(Struct, rename="camel"):
    kind: str
    api_version: str
    spec: Object


def check_body(entry: LogEntry, signature: Signature, maker: Maker) -> None:
    """For a key, the entry may also have a certificate of that key."""
    body = decoded(entry.body, _Body, "log entry")
    kind = body.kind, body.api_version
    if kind not in _MAKERS:
        raise RefusedError(f"with a log entry of the unsupported kind {quoted(' '.join(kind))}")
    try:
        logged = _MAKERS[kind](body.spec, signature)
        if not isinstance(maker, x509.Certificate):
            logged = [each.public_key() if isinstance(each, x509.Certificate) else each for each in logged]
    except UNREADABLE:
        raise RefusedError("whose log entry is malformed") from None
    if entry.kind not in (None, kind) or maker not in logged:
        raise RefusedError("whose log entry is for another signature")


def _of_hashed_record(spec: Object, signature: Signature) -> list[Maker]:
    logged = spec["signature"]
    if _is_hash_of(spec["data"]["hash"], signature.message) and _bytes(logged["content"]) == signature.value:
        return [_pem(logged["publicKey"]["content"])]
    return []


def _of_hashed_record_2(spec: Object, signature: Signature) -> list[Maker]:
    data, logged = spec["hashedRekordV002"]["data"], spec["hashedRekordV002"]["signature"]
    digest = signature.message.digest(HASH_NAMES[data["algorithm"]])
    if _bytes(data["digest"]) == digest and _bytes(logged["content"]) == signature.value:
        return [_der(logged["verifier"])]
    return []


def _of_dsse(spec: Object, signature: Signature) -> list[Maker]:
    if not _is_hash_of(spec["payloadHash"], Message(signature.statement)):
        return []
    return [_pem(each["verifier"]) for each in spec["signatures"] if _bytes(each["signature"]) == signature.value]


def _of_dsse_2(spec: Object, signature: Signature) -> list[Maker]:
    data, logged = spec["dsseV002"]["payloadHash"], spec["dsseV002"]["signatures"]
    if _bytes(data["digest"]) != Message(signature.statement).digest(HASH_NAMES[data["algorithm"]]):
        return []
    return [_der(each["verifier"]) for each in logged if _bytes(each["content"]) == signature.value]


def _of_in_toto(spec: Object, signature: Signature) -> list[Maker]:
    """It has no signature, but the hash of the whole envelope."""
    return [_pem(spec["publicKey"])] if _is_hash_of(spec["content"]["hash"], Message(signature.envelope)) else []


def _of_in_toto_2(spec: Object, signature: Signature) -> list[Maker]:
    """Its signatures are in base64 twice."""
    if not _is_hash_of(spec["content"]["payloadHash"], Message(signature.statement)):
        return []
    logged = spec["content"]["envelope"]["signatures"]
    return [_pem(each["publicKey"]) for each in logged if _bytes(_bytes(each["sig"])) == signature.value]


#: For each kind of entry, the makers that it gives for a signature of this value and payload.
_MAKERS: Final[dict[tuple[str, str], Callable[[Object, Signature], list[Maker]]]] = {
    ("hashedrekord", "0.0.1"): _of_hashed_record,
    ("hashedrekord", "0.0.2"): _of_hashed_record_2,
    ("dsse", "0.0.1"): _of_dsse,
    ("dsse", "0.0.2"): _of_dsse_2,
    ("intoto", "0.0.1"): _of_in_toto,
    ("intoto", "0.0.2"): _of_in_toto_2,
}


def _is_hash_of(logged: Object, message: Message) -> bool:
    algorithm = logged["algorithm"]
    return algorithm in HASH_NAMES.values() and bytes.fromhex(logged["value"]) == message.digest(algorithm)


def _bytes(text: str | bytes) -> bytes:
    return base64.b64decode(text, validate=True)


def _pem(text: str) -> Maker:
    pem = _bytes(text)
    if b"-----BEGIN CERTIFICATE-----" in pem:
        return x509.load_pem_x509_certificate(pem)
    return serialization.load_pem_public_key(pem)


def _der(verifier: Object) -> Maker:
    if "x509Certificate" in verifier:
        return x509.load_der_x509_certificate(_bytes(verifier["x509Certificate"]["rawBytes"]))
    return serialization.load_der_public_key(_bytes(verifier["publicKey"]["rawBytes"]))
