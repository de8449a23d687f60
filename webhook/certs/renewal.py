"""Renewing a CA and its leaf. A folder and the certificate Secret hold the same four entries:

ca.crt    the CA that signs, followed by earlier CAs whose leaves may still be served
ca.key    the key of the CA that signs
tls.crt   the leaf
tls.key   its key
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Final, TypeAlias

from cryptography import x509

from webhook.certs import issue
from webhook.certs.issue import Pair

Entries: TypeAlias = Mapping[str, bytes]
NAMES: Final = ("ca.key", "ca.crt", "tls.key", "tls.crt")
#: How often a running server asks whether anything is due.
CHECK_SECONDS: Final = 600


def pair(entries: Entries, stem: str) -> Pair:
    return Pair(entries.get(f"{stem}.crt", b""), entries.get(f"{stem}.key", b""))


def renew(
    entries: Entries, names: Sequence[str], now: datetime, leaf_lifetime: timedelta = issue.LEAF_LIFETIME
) -> Entries:
    """`entries`, with whatever is missing, damaged or two thirds through its life replaced.

    A CA that is replaced stays in the bundle, behind the new one, until it expires.
    """
    authority, leaf = pair(entries, "ca"), pair(entries, "tls")
    signer = _fresh(authority, now)
    if signer is None or not _can_sign(signer):
        earlier = issue.certificates(authority.cert)
        made = issue.new_authority(now)
        authority = Pair(made.cert + issue.to_pem(c for c in earlier if c.not_valid_after_utc > now), made.key)
        signer = made.check()
    cert = _fresh(leaf, now)
    if cert is None or not issue.issued_by(cert, [signer]) or not issue.covers(cert, names):
        leaf = issue.new_leaf(authority, names, now, leaf_lifetime)
    return {"ca.key": authority.key, "ca.crt": authority.cert, "tls.key": leaf.key, "tls.crt": leaf.cert}


def without_earlier_authorities(entries: Entries) -> Entries:
    return {**entries, "ca.crt": issue.to_pem(issue.certificates(entries["ca.crt"])[:1])}


def _can_sign(cert: x509.Certificate) -> bool:
    return cert.public_key_algorithm_oid == x509.PublicKeyAlgorithmOID.EC_PUBLIC_KEY and any(
        isinstance(extension.value, x509.BasicConstraints) and extension.value.ca for extension in cert.extensions
    )


def _fresh(candidate: Pair, now: datetime) -> x509.Certificate | None:
    """The pair's certificate, if it is usable and in the first two thirds of its life."""
    try:
        cert = candidate.check()
    except ValueError:
        return None
    made, end = cert.not_valid_before_utc + issue.BACKDATE, cert.not_valid_after_utc
    return cert if cert.not_valid_before_utc <= now < end - (end - made) / 3 else None
