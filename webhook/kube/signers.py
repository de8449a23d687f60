"""Who may sign an image, and what verifying an image against them shows. `registry/signatures/` does the verifying."""

from collections.abc import Collection, Sequence
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Object

HashName: TypeAlias = Literal["sha224", "sha256", "sha384", "sha512"]

#: The extensions of Fulcio's certificates, each with its number below the OID 1.3.6.1.4.1.57264.1.
EXTENSIONS: Final = {
    "githubWorkflowTrigger": 2,
    "githubWorkflowSha": 3,
    "githubWorkflowName": 4,
    "githubWorkflowRepository": 5,
    "githubWorkflowRef": 6,
    "issuer": 8,
    "buildSignerURI": 9,
    "buildSignerDigest": 10,
    "runnerEnvironment": 11,
    "sourceRepositoryURI": 12,
    "sourceRepositoryDigest": 13,
    "sourceRepositoryRef": 14,
    "sourceRepositoryIdentifier": 15,
    "sourceRepositoryOwnerURI": 16,
    "sourceRepositoryOwnerIdentifier": 17,
    "buildConfigURI": 18,
    "buildConfigDigest": 19,
    "buildTrigger": 20,
    "runInvocationURI": 21,
    "sourceRepositoryVisibilityAtSigning": 22,
}


class TextPattern(Struct, frozen=True):
    """What a whole text must match. A regular expression is RE2, and needs no `^` or `$`."""

    text: str
    kind: Literal["exact", "glob", "regex"] = "exact"


class Keyless(Struct, frozen=True):
    """What a signing certificate must say. One that has no issuer or no subject says the empty text."""

    issuer: TextPattern
    subject: TextPattern
    #: By their names in `EXTENSIONS`.
    extensions: tuple[tuple[str, TextPattern], ...] = ()


class Trust(Struct, frozen=True):
    """Whose word is taken. Each PEM text that is given replaces that part of the trusted root."""

    #: The JSON of a Sigstore trusted root. Without it, that of the public instance, which ships with Admit.
    root: str = ""
    #: PEM certificates of the authorities that issue signing certificates: roots, and any intermediates.
    authorities: str = ""
    #: PEM keys of transparency logs (Rekor).
    log_keys: str = ""
    #: PEM keys of certificate transparency logs.
    ct_keys: str = ""
    #: PEM certificates of timestamp authorities, with their chains.
    timestamp_authorities: str = ""


class Signer(Struct, frozen=True, cache_hash=True):
    """All the trust settings of one signer, which has either `key` or `keyless`. Equal signers verify alike."""

    #: One PEM public key, or a certificate, of which only the key counts.
    key: str = ""
    keyless: Keyless | None = None
    trust: Trust = Trust()
    #: Whether a signature must be in a transparency log.
    require_log: bool = True
    #: Whether a keyless signer's certificate must be in a certificate transparency log.
    require_sct: bool = True
    #: What a signature must have been given with `cosign sign -a`. They do not apply to attestations.
    annotations: tuple[tuple[str, str], ...] = ()
    #: The `registry/repository` that holds the signatures, if not the image's own.
    repository: str = ""
    #: What `key` signs with. Without it, SHA-256 or the hash that goes with the key's curve.
    hash: HashName | None = None


class Attestation(Struct, frozen=True):
    """A verified in-toto statement about an image."""

    predicate_type: str
    predicate: JSON
    #: As in `Verification.signed_by`.
    signed_by: str = ""
    #: The whole statement, with its `subject`.
    statement: Object = {}


class Verification(Struct, frozen=True):
    """What one signer has said of one image digest."""

    #: An attestation alone is no signature.
    signed: bool
    attestations: tuple[Attestation, ...] = ()
    #: The distinct makers of its verified signatures: `key sha256:HEX`, or `SUBJECT (ISSUER)`.
    signed_by: tuple[str, ...] = ()
    #: What else was found, to follow the word "found" in a denial. It is short and printable.
    found: str = ""
    #: Roughly the bytes that the attestations took as JSON, for bounding a cache.
    size: int = 0


def with_own_makers(makers: Sequence[Collection[str]]) -> list[int]:
    """The positions of as many signers as can each have a maker of their own, so that one party never counts twice.

    `makers` has the `Verification.signed_by` of each signer.
    """
    holders: dict[str, int] = {}

    def seat(position: int, tried: set[str]) -> bool:
        """Give a signer one of its makers, if need be by moving that maker's holder to another."""
        for maker in makers[position]:
            if maker not in tried:
                tried.add(maker)
                if maker not in holders or seat(holders[maker], tried):
                    holders[maker] = position
                    return True
        return False

    return [position for position in range(len(makers)) if seat(position, set())]
