"""One of Kyverno's attestors, as the signers that Admit verifies against."""

import re
from typing import Final

from msgspec import structs

from webhook.documents.place import Place
from webhook.kube.signers import EXTENSIONS, Keyless, Signer, TextPattern, Trust
from webhook.kyverno.errors import Unsupported
from webhook.kyverno.images import model
from webhook.registry.signatures.verify import check_signer

_ANYTHING: Final = TextPattern("*", "glob")
_BY_OID: Final = {f"1.3.6.1.4.1.57264.1.{number}": name for name, number in (*EXTENSIONS.items(), ("issuer", 1))}
_AFTER_A_KEY: Final = re.compile(r"(?<=-----END PUBLIC KEY-----)(?=\s*+-----BEGIN)")
_KEY_REFERENCE: Final = re.compile(r"\s*+([a-z0-9]++)://").match


def refuse_unsupported(attestor: model.Attestor, place: Place) -> None:
    """Raises `Unsupported` for a key that Admit cannot get, and for trust that it cannot check soundly."""
    if keys := attestor.keys:
        reference = _KEY_REFERENCE(keys.public_keys)
        if (keys.secret and not keys.public_keys) or (reference and reference[1] == "k8s"):
            raise Unsupported(place.at("keys"), "a key in a Secret")
        if (keys.kms and not keys.public_keys) or reference:
            raise Unsupported(place.at("keys"), "a KMS key")
    elif keyless := attestor.keyless:
        for name in ("issuer", "subject"):
            given = getattr(keyless, name), getattr(keyless, f"{name}_reg_exp")
            if all(given):
                raise Unsupported(place.at("keyless"), f"keyless with both {name} and {name}RegExp")
            if not any(given) and not keyless.roots:
                raise Unsupported(place.at("keyless"), f"keyless with no {name} and no roots")
    elif (
        (chain := attestor.certificates) and chain.rekor.ignore_tlog and not (chain.cert or chain.ctlog.tsa_cert_chain)
    ):
        # Nothing would say when the signature was made, and so whether its certificate was valid.
        raise Unsupported(place.at("certificates"), "certChain with ignoreTlog, and no cert or tsaCertChain")


def signers_of(attestor: model.Attestor) -> list[Signer]:
    """One for each key, or else one. Raises `ValueError` for settings that cannot be used."""
    logged = attestor.keys or attestor.certificates or attestor.keyless or model.Logged()
    rekor, ctlog = logged.rekor, logged.ctlog
    algorithm = attestor.keys.signature_algorithm if attestor.keys else "sha256"
    algorithm = attestor.signature_algorithm if algorithm == "sha256" else algorithm
    base = Signer(
        trust=Trust(log_keys=rekor.pubkey, ct_keys=ctlog.pubkey, timestamp_authorities=ctlog.tsa_cert_chain),
        require_log=not rekor.ignore_tlog,
        require_sct=not ctlog.ignore_sct,
        annotations=tuple(sorted((attestor.annotations or {}).items())),
        repository=attestor.repository,
        # The API server writes sha256 where none was given.
        hash=None if algorithm == "sha256" else algorithm,
    )

    def issued(wanted: Keyless, authorities: str) -> Signer:
        return structs.replace(base, keyless=wanted, trust=structs.replace(base.trust, authorities=authorities))

    if isinstance(logged, model.Keyless):
        signers = [issued(_identity(logged), logged.roots)]
    elif isinstance(logged, model.Keys) and logged.public_keys:
        signers = [structs.replace(base, key=key.strip()) for key in _AFTER_A_KEY.split(logged.public_keys)]
    elif isinstance(logged, model.Certificates) and logged.cert:
        signers = [structs.replace(base, key=logged.cert)]
    elif isinstance(logged, model.Certificates) and logged.cert_chain:
        signers = [issued(Keyless(_ANYTHING, _ANYTHING), logged.cert_chain)]
    else:
        raise ValueError("keys needs publicKeys, and certificates needs a cert or a certChain")
    for signer in signers:
        check_signer(signer)
    return signers


def _identity(keyless: model.Keyless) -> Keyless:
    extensions = sorted(keyless.additional_extensions.items())
    return Keyless(
        _pattern(keyless.issuer, keyless.issuer_reg_exp),
        _pattern(keyless.subject, keyless.subject_reg_exp),
        tuple((_BY_OID.get(name, name), TextPattern(glob, "glob")) for name, glob in extensions),
    )


def _pattern(glob: str, regex: str) -> TextPattern:
    """Kyverno searches for a regular expression. Here one with no anchor of its own must match the whole text."""
    if not regex:
        return TextPattern(glob, "glob") if glob else _ANYTHING
    before = ".*" if regex.endswith("$") and not regex.startswith("^") else ""
    after = ".*" if regex.startswith("^") and not regex.endswith("$") else ""
    return TextPattern(f"{before}(?:{regex}){after}" if before or after else regex, "regex")
