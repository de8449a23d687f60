"""Public keys and certificates, and the check of one signature by a key."""

import contextlib
import hashlib
from typing import Final, TypeAlias

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from webhook.registry.signatures.model import Message, RefusedError

Key: TypeAlias = PublicKeyTypes

#: What `cryptography` raises for a key or a certificate that it cannot read.
UNREADABLE: Final = (
    ValueError,
    TypeError,
    KeyError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
SUPPORTED: Final = "ECDSA (P-256, P-384 or P-521), RSA of 2,048 bits or more, or Ed25519"
_HASHES: Final = {each.name: each for each in (hashes.SHA224(), hashes.SHA256(), hashes.SHA384(), hashes.SHA512())}
_HASH_OF_CURVE: Final = {"secp256r1": "sha256", "secp384r1": "sha384", "secp521r1": "sha512"}


def is_supported(key: Key) -> bool:
    if isinstance(key, ec.EllipticCurvePublicKey):
        return key.curve.name in _HASH_OF_CURVE
    if isinstance(key, rsa.RSAPublicKey):
        return key.key_size >= 2048
    return isinstance(key, ed25519.Ed25519PublicKey)


def key_id(key: Key) -> bytes:
    """The SHA-256 of a key, by which logs are known."""
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    return hashlib.sha256(key.public_bytes(*form)).digest()


def read_certificate(der: bytes) -> x509.Certificate:
    """The parts that `cryptography` parses on first use are parsed here, so that no later use raises."""
    try:
        certificate = x509.load_der_x509_certificate(der)
        _ = certificate.extensions, certificate.public_key()
    except UNREADABLE:
        raise RefusedError("with a malformed certificate") from None
    return certificate


def has_signed(key: Key, signature: bytes, message: Message, hash_name: str | None = None) -> bool:
    """Without `hash_name`: SHA-256, which cosign 2 uses with every key, or the curve's own hash, as cosign 3 does."""
    if not is_supported(key):
        return False
    of_curve = _HASH_OF_CURVE[key.curve.name] if isinstance(key, ec.EllipticCurvePublicKey) else "sha256"
    for name in {hash_name} if hash_name else {"sha256", of_curve}:
        with contextlib.suppress(InvalidSignature):
            _verify(key, signature, message, _HASHES[name])
            return True
    return False


def _verify(key: Key, signature: bytes, message: Message, algorithm: hashes.HashAlgorithm) -> None:
    if isinstance(key, ed25519.Ed25519PublicKey) and message.content is not None:
        return key.verify(signature, message.content)
    digest = message.digest(algorithm.name)
    if digest and len(digest) == algorithm.digest_size:
        if isinstance(key, ec.EllipticCurvePublicKey):
            return key.verify(signature, digest, ec.ECDSA(utils.Prehashed(algorithm)))
        if isinstance(key, rsa.RSAPublicKey):
            return key.verify(signature, digest, padding.PKCS1v15(), utils.Prehashed(algorithm))
    raise InvalidSignature
