"""A certificate's chain to a trusted authority, and its proof of certificate transparency."""

import contextlib
import struct
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Final, TypeVar

from cryptography import x509
from cryptography.x509.certificate_transparency import SignedCertificateTimestamp
from cryptography.x509.verification import Criticality, ExtensionPolicy, PolicyBuilder, Store, VerificationError

from webhook.registry.signatures.keys import UNREADABLE, has_signed, key_id
from webhook.registry.signatures.model import Message, RefusedError
from webhook.registry.signatures.trust import Authority, Log

_E = TypeVar("_E", bound=x509.ExtensionType)
_EPOCH: Final = datetime(1970, 1, 1)
_ANY: Final = Criticality.AGNOSTIC


def extension(certificate: x509.Certificate, kind: type[_E]) -> _E | None:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)


def is_authority(certificate: x509.Certificate) -> bool:
    constraints = extension(certificate, x509.BasicConstraints)
    return constraints is not None and constraints.ca


def chain_of(
    leaf: x509.Certificate,
    brought: Sequence[x509.Certificate],
    authorities: Sequence[Authority],
    usage: x509.ObjectIdentifier,
    time: datetime,
) -> list[x509.Certificate] | None:
    """The chain from `leaf` to one of the authorities, if there is one that was valid for `usage` at `time`."""
    for authority in authorities:
        if time in authority.period and not is_authority(leaf):
            builder = _builder(usage).store(Store(authority.roots)).time(time)
            intermediates = [*authority.others, *(brought if authority.takes_intermediates else ())]
            with contextlib.suppress(VerificationError, *UNREADABLE):
                return builder.build_client_verifier().verify(leaf, intermediates).chain
    return None


def _builder(usage: x509.ObjectIdentifier) -> PolicyBuilder:
    """The default policies are those of TLS, which ask for other usages."""

    def has_usage(_policy: object, _certificate: object, usages: x509.ExtendedKeyUsage | None) -> None:
        if usages is not None and usage not in usages:
            raise ValueError("it is for another usage")

    def may_sign(_policy: object, _certificate: object, usages: x509.KeyUsage | None) -> None:
        if usages is not None and not (usages.digital_signature or usages.content_commitment):
            raise ValueError("it may not sign")

    of_authority = ExtensionPolicy.permit_all().require_present(x509.BasicConstraints, _ANY, _is_ca)
    of_authority = of_authority.may_be_present(x509.KeyUsage, _ANY, _may_issue)
    of_authority = of_authority.may_be_present(x509.ExtendedKeyUsage, _ANY, has_usage)
    of_leaf = ExtensionPolicy.permit_all().require_present(x509.ExtendedKeyUsage, _ANY, has_usage)
    of_leaf = of_leaf.may_be_present(x509.KeyUsage, _ANY, may_sign)
    return PolicyBuilder().extension_policies(ca_policy=of_authority, ee_policy=of_leaf)


def _is_ca(_policy: object, _certificate: object, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("it is no authority")


def _may_issue(_policy: object, _certificate: object, usages: x509.KeyUsage | None) -> None:
    if usages is not None and not usages.key_cert_sign:
        raise ValueError("it may not issue certificates")


def check_transparency(chain: Sequence[x509.Certificate], logs: Sequence[Log]) -> None:
    """A trusted log must have signed one of the certificate's embedded timestamps (SCTs)."""
    stamps = extension(chain[0], x509.PrecertificateSignedCertificateTimestamps)
    if not stamps or len(chain) < 2:
        raise RefusedError("whose certificate has no embedded SCT")
    for stamp in stamps:
        for log in logs:
            if log.id == stamp.log_id and stamp.timestamp.replace(tzinfo=UTC) in log.period:
                signed = Message(_stamped_bytes(stamp, chain[0], chain[1]))
                if has_signed(log.key, stamp.signature, signed):
                    return
    raise RefusedError("whose certificate has no valid SCT from a trusted log")


def _stamped_bytes(stamp: SignedCertificateTimestamp, leaf: x509.Certificate, issuer: x509.Certificate) -> bytes:
    """RFC 6962, section 3.2: version 1, a certificate's timestamp, and an entry for a precertificate."""
    milliseconds = (stamp.timestamp - _EPOCH) // timedelta(milliseconds=1)
    body, extensions = leaf.tbs_precertificate_bytes, stamp.extension_bytes
    head = struct.pack(">BBQH", 0, 0, milliseconds, 1) + key_id(issuer.public_key())
    return head + len(body).to_bytes(3) + body + len(extensions).to_bytes(2) + extensions
