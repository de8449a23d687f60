"""The signatures and attestations that a test supplies, in place of a registry."""

from collections.abc import Collection, Sequence

from webhook.base.text import suggest
from webhook.documents.place import Place
from webhook.engine.lookups import CallFailed, ImageLookups
from webhook.kube.image import Image, parse_image
from webhook.kube.signers import Attestation, Signer, Verification
from webhook.loading.loaded import DocumentStatus
from webhook.testing.model import SuppliedImage


class SuppliedImages(ImageLookups):
    """An image that is not listed has no signature and no attestation. Raises `InputError`."""

    def __init__(self, images: Sequence[SuppliedImage], place: Place) -> None:
        self._images: dict[tuple[str, str | None], SuppliedImage] = {}
        for index, each in enumerate(images):
            at = place.at(index, "image")
            try:
                image = parse_image(each.image).normalized()
            except ValueError as error:
                raise at.error(str(error)) from None
            if not image.digest:
                raise at.error("only an image with a digest can be signed", "add @sha256: and 64 hex digits")
            if self._images.setdefault((image.name.lower(), image.digest), each) is not each:
                raise at.error("this image is listed already")

    def verification(
        self, image: Image, signer: Signer, named: bool, label: str = "", types: frozenset[str] | None = None
    ) -> Verification:
        supplied = self._images.get((image.name.lower(), image.digest))
        if supplied is None:
            return Verification(False)
        if supplied.unreachable:
            raise CallFailed(f"could not reach {image.registry}: the test says so")
        own = (each for each in supplied.attestations if each.signer == label)
        attestations = tuple(Attestation(each.predicate_type, each.predicate, label) for each in own)
        signed = label in supplied.signed_by
        return Verification(signed, attestations, (label,) if signed else ())


def signers_of(statuses: Sequence[DocumentStatus]) -> set[str] | None:
    """The names of the policies' signers, their overrides' included. None if there are Kyverno's, which have none."""
    if any(rule.asks_registries for status in statuses if status.kyverno for rule in status.rules):
        return None
    policies = [policy for status in statuses for policy in status.native]
    names = [policy.names for policy in policies]
    names += [override.names for policy in policies for override in policy.overrides.members]
    return {signer.name for each in names for signer in each.signers.members}


def require_signers(images: Sequence[SuppliedImage], known: Collection[str], place: Place) -> None:
    """Raises `InputError` for a signer that is not `known`, which would let a case that expects `fail` pass wrongly."""
    for index, image in enumerate(images):
        at = place.at(index)
        named = [(name, at.at("signedBy", number)) for number, name in enumerate(image.signed_by)]
        named += [(each.signer, at.at("attestations", n, "signer")) for n, each in enumerate(image.attestations)]
        for name, where in named:
            if name not in known:
                help = suggest(name, known) if known else "the policies have no signers"
                raise where.error(f'unknown signer "{name}"', help)
