"""Making and examining X.509 certificates. Keys enter and leave this module only as PEM."""

import ipaddress
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Final

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

from webhook.base.errors import InputError, Problem

CA_LIFETIME: Final = timedelta(days=3650)
LEAF_LIFETIME: Final = timedelta(days=365)
#: Certificates start this long before they are made, for peers whose clocks are behind.
BACKDATE: Final = timedelta(hours=1)

_HOST_NAME = re.compile(r"(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*").fullmatch


class Pair(Struct, frozen=True):
    """A certificate, perhaps followed by others, and the key of the first."""

    cert: bytes
    key: bytes

    def __repr__(self) -> str:
        return "Pair(...)"

    def check(self) -> x509.Certificate:
        """The first certificate. A ValueError says why the two cannot be used together."""
        found = certificates(self.cert)
        if not found:
            raise ValueError("the certificate is not PEM, or is cut short")
        try:
            key = serialization.load_pem_private_key(self.key, None)
        except TypeError:
            raise ValueError("the key is protected by a password") from None
        except (ValueError, UnsupportedAlgorithm):
            raise ValueError("the key is not PEM, or is cut short") from None
        if key.public_key() != found[0].public_key():
            raise ValueError("the key does not belong to the certificate")
        return found[0]


def certificates(pem: bytes) -> list[x509.Certificate]:
    """The certificates in PEM text. Empty if the text is damaged."""
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def to_pem(chain: Iterable[x509.Certificate]) -> bytes:
    return b"".join(cert.public_bytes(serialization.Encoding.PEM) for cert in dict.fromkeys(chain))


def issued_by(cert: x509.Certificate, authorities: Iterable[x509.Certificate]) -> bool:
    for authority in authorities:
        try:
            cert.verify_directly_issued_by(authority)
        except (ValueError, TypeError, InvalidSignature):
            continue
        return True
    return False


def names_of(cert: x509.Certificate) -> list[str]:
    alternatives = (e.value for e in cert.extensions if isinstance(e.value, x509.SubjectAlternativeName))
    return [str(name.value) for names in alternatives for name in names]


def covers(cert: x509.Certificate, names: Iterable[str]) -> bool:
    return {str(_general_name(name).value) for name in names} <= set(names_of(cert))


def new_authority(now: datetime) -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    return _pair(_builder(None, key, now, now + CA_LIFETIME).sign(key, hashes.SHA256()), key)


def new_leaf(authority: Pair, names: Sequence[str], now: datetime, lifetime: timedelta = LEAF_LIFETIME) -> Pair:
    issuer = authority.check()
    signer = serialization.load_pem_private_key(authority.key, None)
    if not isinstance(signer, ec.EllipticCurvePrivateKey):
        raise ValueError("the CA's key is not one that Admit made")
    key = ec.generate_private_key(ec.SECP256R1())
    end = min(now + lifetime, issuer.not_valid_after_utc)
    builder = (
        _builder(issuer.subject, key, now, end)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, dict.fromkeys(names))), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return _pair(builder.sign(signer, hashes.SHA256()), key)


def _builder(
    issuer: x509.Name | None, key: ec.EllipticCurvePrivateKey, now: datetime, end: datetime
) -> x509.CertificateBuilder:
    """The start of a leaf's certificate, or with no `issuer` of a CA's."""
    authority = issuer is None
    # Two CAs share a bundle during a rotation, and OpenSSL looks issuers up by name.
    name = f"Admit CA {secrets.token_hex(4)}" if authority else "Admit"
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    unused = dict.fromkeys(("content_commitment", "key_encipherment", "data_encipherment"), False)
    unused |= dict.fromkeys(("key_agreement", "encipher_only", "decipher_only"), False)
    usage = x509.KeyUsage(digital_signature=True, key_cert_sign=authority, crl_sign=authority, **unused)
    return (
        x509.CertificateBuilder(issuer or subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        if len(name) > 253 or not _HOST_NAME(name):
            hint = "give it without a scheme or a port, as in admit.admit-system.svc"
            raise InputError(Problem(f'"{name}" is not a host name or an IP address', hint)) from None
        return x509.DNSName(name.lower())


def _pair(cert: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Pair:
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return Pair(to_pem([cert]), key.private_bytes(encoding, form, serialization.NoEncryption()))
