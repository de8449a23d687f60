"""Judges an image's evidence for one signer. It does no I/O and reads no clock, so a result can be kept."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

from cryptography.x509.oid import ExtendedKeyUsageOID
from msgspec import Raw

from webhook.base.data import Object, dig
from webhook.base.text import some_of, suggest
from webhook.kube.signers import EXTENSIONS, Attestation, Keyless, Signer, Verification
from webhook.registry.signatures.chains import chain_of, check_transparency
from webhook.registry.signatures.evidence import Evidence, signature_repository
from webhook.registry.signatures.identity import matches, wanted_identity
from webhook.registry.signatures.keys import SUPPORTED, has_signed, is_supported, key_id, read_certificate
from webhook.registry.signatures.log import logged_time
from webhook.registry.signatures.log_bodies import Maker, check_body
from webhook.registry.signatures.model import RefusedError, Signature, decoded, quoted
from webhook.registry.signatures.timestamps import stamped_times
from webhook.registry.signatures.trust import TrustedRoot, signing_key, trusted_root

_MOST_REASONS: Final = 3


def check_signer(signer: Signer) -> None:
    """Raises `ValueError` for settings that cannot be used."""
    if bool(signer.key) == bool(signer.keyless):
        raise ValueError("a signer has either a key, or a keyless issuer and subject")
    trusted_root(signer.trust)
    if signer.repository:
        signature_repository(signer.repository)
    if not signer.keyless:
        signing_key(signer.key)
        return
    for name, _ in signer.keyless.extensions:
        if name not in EXTENSIONS:
            raise ValueError(f"unknown certificate extension {quoted(name)}. {suggest(name, EXTENSIONS)}".strip())
    for pattern in (signer.keyless.issuer, signer.keyless.subject, *(each for _, each in signer.keyless.extensions)):
        matches(pattern, "")


def verify(evidence: Evidence, signer: Signer) -> Verification:
    """Each signature is judged by itself, so a bad one hides no good one. Raises as `check_signer` does."""
    check_signer(signer)
    signed_by: dict[str, None] = {}
    attestations: dict[tuple[str, bytes], Attestation] = {}
    refused = []
    for signature in evidence.signatures:
        try:
            _check_claim(signature, evidence.digest)
            name = authenticate(signature, signer)
            if signature.claim.kind == "a signature":
                _check_annotations(signature.claim.subjects[evidence.digest], signer)
                signed_by[name] = None
            elif signature.statement:
                statement = decoded(signature.statement, Object, "statement")
                attested = Attestation(statement["predicateType"], statement.get("predicate"), name, statement)
                attestations[name, signature.statement] = attested
            else:
                raise RefusedError("from cosign sign-blob, which does not count for an image")
        except RefusedError as reason:
            refused.append(f"{signature.claim.kind} {reason}")
    # What is said of signatures comes first.
    found = sorted({*refused, *evidence.unread})
    if attestations and not signed_by:
        found.insert(0, "an attestation by this signer, which is no signature")
    text = some_of(found, _MOST_REASONS) or ("" if signed_by else "no signature")
    size = sum(len(statement) for _, statement in attestations)
    return Verification(bool(signed_by), tuple(attestations.values()), tuple(signed_by), text, size)


def authenticate(signature: Signature, signer: Signer) -> str:
    """The name of the signer, if it made the signature as the policy demands. Else raises `RefusedError`."""
    root = trusted_root(signer.trust)
    if signer.keyless:
        return _authenticate_keyless(signature, signer, signer.keyless, root)
    key = signing_key(signer.key)
    if not has_signed(key, signature.value, signature.message, signer.hash):
        raise RefusedError("by a certificate, not by this key" if signature.certificates else "by another key")
    if signer.require_log:
        _logged_times(signature, key, root, stamped_times(signature, root.timestamp_authorities))
    return f"key sha256:{key_id(key).hex()}"


def _authenticate_keyless(signature: Signature, signer: Signer, wanted: Keyless, root: TrustedRoot) -> str:
    if not signature.certificates:
        raise RefusedError("by a key, with no certificate")
    leaf, *brought = map(read_certificate, signature.certificates)
    if not is_supported(leaf.public_key()):
        raise RefusedError(f"whose key is not {SUPPORTED}")
    if not has_signed(leaf.public_key(), signature.value, signature.message, signer.hash):
        raise RefusedError("that does not match its certificate")
    times = stamped_times(signature, root.timestamp_authorities)
    try:
        times += _logged_times(signature, leaf, root, times)
    except RefusedError:
        if signer.require_log:
            raise
    if not times:
        raise RefusedError("with no trusted time of signing, from a log or a timestamp authority")
    for time in set(times):
        if not leaf.not_valid_before_utc <= time <= leaf.not_valid_after_utc:
            raise RefusedError("that was made outside its certificate's time")
        if not (chain := chain_of(leaf, brought, root.authorities, ExtendedKeyUsageOID.CODE_SIGNING, time)):
            raise RefusedError("whose certificate is not one for code signing from a trusted authority")
    if signer.require_sct:
        check_transparency(chain or [], root.ct_logs)
    # Last, so that a denial names only identities that are real.
    return wanted_identity(leaf, wanted)


def _logged_times(signature: Signature, maker: Maker, root: TrustedRoot, stamped: Sequence[datetime]) -> list[datetime]:
    """The signed times of the valid log entries, of which there must be one."""
    times, refusal = [], RefusedError("that is in no transparency log")
    for entry in signature.entries:
        try:
            time = logged_time(entry, root.logs, stamped)
            check_body(entry, signature, maker)
        except RefusedError as error:
            refusal = error
        else:
            times.append(time)
    if not times:
        raise refusal
    return [time for time in times if time]


def _check_claim(signature: Signature, digest: str) -> None:
    if digest not in signature.claim.subjects:
        raise RefusedError("of another image")


def _check_annotations(given: Raw, signer: Signer) -> None:
    for name, value in signer.annotations:
        if dig(decoded(given, object, "payload"), (name,)) != value:
            raise RefusedError(f"without the annotation {quoted(f'{name}={value}')}")
