"""The signatures and attestations that a test supplies, in place of a registry."""

from collections.abc import Sequence

from webhook.documents.place import Place
from webhook.engine.lookups import CallFailed, ImageLookups
from webhook.kube.image import Image, parse_image
from webhook.kube.signers import Attestation, Signer, Verification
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
