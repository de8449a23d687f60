"""The fields of a `verifyImages` rule."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from __future__ import annotations

from typing import Any, Literal

from msgspec import field

from webhook.kube.signers import HashName
from webhook.kyverno.model import Action, AnyRule, Conditions, Credentials, Deny, Model, Validate


class Rekor(Model):
    #: Never contacted: a signature brings its own log entry.
    url: str = ""
    pubkey: str = ""
    ignore_tlog: bool = False


class CtLog(Model):
    ignore_sct: bool = field(default=False, name="ignoreSCT")
    pubkey: str = ""
    tsa_cert_chain: str = ""


class Logged(Model):
    rekor: Rekor = field(default_factory=Rekor)
    ctlog: CtLog = field(default_factory=CtLog)


class Keys(Logged):
    public_keys: str = ""
    signature_algorithm: HashName = "sha256"
    # These two are refused.
    kms: str = ""
    secret: Any = None


class Certificates(Logged):
    cert: str = ""
    cert_chain: str = ""


class Keyless(Logged):
    issuer: str = ""
    issuer_reg_exp: str = ""
    subject: str = ""
    subject_reg_exp: str = ""
    roots: str = ""
    additional_extensions: dict[str, str] = {}


class Attestor(Model):
    keys: Keys | None = None
    certificates: Certificates | None = None
    keyless: Keyless | None = None
    attestor: AttestorSet | None = None
    annotations: dict[str, str] | None = None
    repository: str = ""
    signature_algorithm: HashName = "sha256"


class AttestorSet(Model):
    entries: list[Attestor]
    #: 0 for all of them.
    count: int = 0


class Attestation(Model):
    type: str = ""
    #: The older name of `type`.
    predicate_type: str = ""
    name: str = ""
    attestors: list[AttestorSet] = []
    conditions: list[Conditions] = []


class Validation(Model):
    message: str = ""
    deny: Deny | None = None


class ImageCheck(Model):
    """One item of `verifyImages`."""

    type: Literal["Cosign", "SigstoreBundle", "Notary"] = "Cosign"
    image_references: list[str] = []
    skip_image_references: list[str] = []
    attestors: list[AttestorSet] = []
    attestations: list[Attestation] = []
    validate: Validation = field(default_factory=Validation)
    annotations: dict[str, str] | None = None
    repository: str = ""
    failure_action: Action | None = None
    mutate_digest: bool = True
    verify_digest: bool = True
    cosign_oci11: bool = field(default=False, name="cosignOCI11")
    image_registry_credentials: Credentials = field(default_factory=Credentials)
    # These two concern Kyverno's annotation and its cache, and no verdict.
    required: bool = True
    use_cache: bool = True
    # The older way to write one image reference and one attestor.
    image: str = ""
    key: str = ""
    issuer: str = ""
    subject: str = ""
    roots: str = ""
    additional_extensions: dict[str, str] = {}


class Extractor(Model):
    path: str
    value: str = ""
    name: str = ""
    key: str = ""
    jmes_path: str = ""


class ImageRule(AnyRule):
    verify_images: list[ImageCheck]
    #: By kind.
    image_extractors: dict[str, list[Extractor]] = {}
    validate: Validate = field(default_factory=Validate)
