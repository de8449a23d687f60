"""The keys and authorities that a policy trusts, parsed. Each fault is a `ValueError` that quotes no key.

`trusted_root.json` is that of Sigstore's public instance, by the Sigstore Authors (Apache-2.0), as their `sigstore`
package has it. `tools/trusted_root.py` refreshes it.
"""

import functools
import re
from datetime import datetime
from importlib import resources
from typing import Annotated, Final

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from msgspec import Meta, Struct

from webhook.kube.signers import Trust
from webhook.registry.signatures.bundles import Chain, LogId
from webhook.registry.signatures.keys import SUPPORTED, UNREADABLE, Key, is_supported, key_id, read_certificate
from webhook.registry.signatures.model import Record, RefusedError

_ROOT_TYPE: Final = "application/vnd.dev.sigstore.trustedroot"
_VERSIONS: Final = (f"{_ROOT_TYPE}+json;version=0.1", f"{_ROOT_TYPE}.v0.1+json", f"{_ROOT_TYPE}.v0.2+json")
_PEM_BLOCK: Final = re.compile(r"-----BEGIN ([A-Z0-9 ]++)-----([^-]*+)-----END \1-----")


class Period(Record, frozen=True):
    """It includes both its ends."""

    start: Annotated[datetime, Meta(tz=True)] | None = None
    end: Annotated[datetime, Meta(tz=True)] | None = None

    def __contains__(self, time: datetime) -> bool:
        return (self.start or time) <= time <= (self.end or time)


class Log(Struct, frozen=True):
    id: bytes
    key: Key
    #: The four bytes that mark its signature on a checkpoint.
    hint: bytes
    period: Period = Period()


class Authority(Struct, frozen=True):
    roots: list[x509.Certificate]
    #: Those below the roots.
    others: list[x509.Certificate]
    period: Period = Period()
    #: Whether a signature may bring intermediates of its own. A trusted root lists them all, each with its period.
    takes_intermediates: bool = False


class TrustedRoot(Struct, frozen=True):
    authorities: list[Authority]
    logs: list[Log]
    ct_logs: list[Log]
    timestamp_authorities: list[Authority]


class _PublicKey(Record, frozen=True):
    raw_bytes: bytes
    valid_for: Period = Period()


class _Log(Record, frozen=True):
    public_key: _PublicKey
    log_id: LogId
    checkpoint_key_id: LogId | None = None


class _Authority(Record, frozen=True):
    cert_chain: Chain
    valid_for: Period = Period()


class _Root(Record, frozen=True):
    media_type: str
    certificate_authorities: tuple[_Authority, ...] = ()
    tlogs: tuple[_Log, ...] = ()
    ctlogs: tuple[_Log, ...] = ()
    timestamp_authorities: tuple[_Authority, ...] = ()


@functools.lru_cache(64)
def trusted_root(trust: Trust) -> TrustedRoot:
    root = _read_root(trust.root or (resources.files(__package__) / "trusted_root.json").read_text())
    return TrustedRoot(
        [_pem_authority(trust.authorities)] if trust.authorities else root.authorities,
        _pem_logs(trust.log_keys) if trust.log_keys else root.logs,
        _pem_logs(trust.ct_keys) if trust.ct_keys else root.ct_logs,
        [_pem_authority(trust.timestamp_authorities)] if trust.timestamp_authorities else root.timestamp_authorities,
    )


@functools.lru_cache(256)
def signing_key(pem: str) -> Key:
    first, *others = _pem_keys(pem)
    if others:
        raise ValueError("a signer has one key, but there are several")
    return first


def _read_root(text: str) -> TrustedRoot:
    try:
        root = msgspec.json.decode(text.removeprefix("\ufeff"), type=_Root)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not a Sigstore trusted root: {error}") from None
    if root.media_type not in _VERSIONS:
        raise ValueError(f"a trusted root's mediaType must be one of: {', '.join(_VERSIONS)}")
    try:
        return TrustedRoot(
            [_authority(each) for each in root.certificate_authorities],
            [_log(each) for each in root.tlogs],
            [_log(each) for each in root.ctlogs],
            [_authority(each) for each in root.timestamp_authorities],
        )
    except (*UNREADABLE, RefusedError):
        raise ValueError("the trusted root has a key or a certificate chain that cannot be read") from None


def _authority(listed: _Authority) -> Authority:
    *others, root = (read_certificate(each.raw_bytes) for each in listed.cert_chain.certificates)
    return Authority([root], others, listed.valid_for)


def _log(listed: _Log) -> Log:
    key = serialization.load_der_public_key(listed.public_key.raw_bytes)
    hint = (listed.checkpoint_key_id or listed.log_id).key_id[:4]
    return Log(listed.log_id.key_id, key, hint, listed.public_key.valid_for)


def _pem_authority(pem: str) -> Authority:
    """As with cosign, each certificate that is given is trusted, whether or not it is self-signed."""
    try:
        found = [each for block in _pem_blocks(pem) for each in x509.load_pem_x509_certificates(block)]
        roots = [read_certificate(each.public_bytes(serialization.Encoding.DER)) for each in found]
    except (*UNREADABLE, RefusedError):
        raise ValueError("expected PEM certificates, which begin with -----BEGIN CERTIFICATE-----") from None
    return Authority(roots, [], takes_intermediates=True)


def _pem_logs(pem: str) -> list[Log]:
    return [Log(key_id(key), key, key_id(key)[:4]) for key in _pem_keys(pem)]


def _pem_keys(pem: str) -> list[Key]:
    if "PRIVATE KEY-----" in pem:
        raise ValueError("this is a private key: give the public one, such as cosign.pub")
    if "://" in pem and "-----BEGIN" not in pem:
        raise ValueError("KMS keys and other references to keys are not supported: give the PEM public key")
    try:
        keys = [_pem_key(block) for block in _pem_blocks(pem)]
    except UNREADABLE:
        raise ValueError("expected a PEM public key, which begins with -----BEGIN PUBLIC KEY-----") from None
    if not all(map(is_supported, keys)):
        raise ValueError(f"a key must be {SUPPORTED}")
    return keys


def _pem_key(block: bytes) -> Key:
    if block.startswith(b"-----BEGIN CERTIFICATE"):
        return x509.load_pem_x509_certificate(block).public_key()
    return serialization.load_pem_public_key(block)


def _pem_blocks(pem: str) -> list[bytes]:
    blocks = [block[0].encode() for block in _PEM_BLOCK.finditer(pem)]
    if not blocks or len(blocks) != pem.count("-----BEGIN"):
        raise ValueError("not PEM")
    return blocks
