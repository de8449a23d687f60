"""Answers one question about an image from its registry. It keeps nothing, but concurrent questions share fetches."""

import asyncio
from functools import cache, partial
from typing import Final, Self

import msgspec
from msgspec import structs

from webhook.base.data import Object
from webhook.engine.lookups import ImageContents, ImageQuestion
from webhook.kube.image import Image, parse_image
from webhook.kube.signers import Attestation, Signer, Verification
from webhook.registry.client import RegistryClient
from webhook.registry.decoding import json_as
from webhook.registry.descriptors import Listing, Platform, read_listing
from webhook.registry.errors import RegistryError
from webhook.registry.settings import Settings
from webhook.registry.shared import Shared
from webhook.registry.signatures.evidence import Evidence, fetch_evidence
from webhook.registry.signatures.verify import verify

_LARGEST_CONFIG: Final = 4 * 2**20
_USUAL_PLATFORMS: Final = (None, Platform("linux", "amd64"))


def host_for(question: ImageQuestion) -> str:
    """The registry that has the answer."""
    elsewhere = question.signer and question.signer.repository
    return ((parse_image(elsewhere).normalized() if elsewhere else question.image).registry or "").lower()


class ImageReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._root = cache(settings.read_trusted_root)
        self._client = RegistryClient(settings)
        self._evidence = Shared[tuple[Image, str], Evidence]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._evidence.close()
        await self._client.__aexit__()

    async def answer(self, question: ImageQuestion) -> object:
        """What the question's method of `ImageLookups` returns, or else a `RegistryError`."""
        try:
            host = host_for(question)
            if not (question.named or host in self._settings.hosts):
                help = "spell it out in a cluster-wide policy, or add it to ADMIT_REGISTRY_HOSTS"
                return RegistryError(f"the policy does not name the registry {host}, so it is not contacted: {help}")
            if question.signer:
                return await self._verification(question.image, question.signer, question.types)
            if question.about == "digest":
                return (await self._client.manifest(question.image)).digest
            return await self._contents(question.image)
        except RegistryError as error:
            error.__context__ = None
            return error.with_traceback(None)  # Its frames hold the answer's body.
        except ValueError as error:
            return RegistryError(str(error))

    async def _verification(self, image: Image, signer: Signer, types: frozenset[str] | None) -> Verification:
        if not image.digest:
            raise RegistryError(f"{image.name} has no digest, and a tag is never taken as verified")
        if not signer.trust.root and (root := self._root()):
            signer = structs.replace(signer, trust=structs.replace(signer.trust, root=root))
        place = structs.replace(image, tag=None), signer.repository
        evidence = await self._evidence.get(place, partial(self._fetch_evidence, *place))
        return await asyncio.to_thread(_verify_for, types, evidence, signer)

    async def _fetch_evidence(self, image: Image, repository: str) -> tuple[Evidence, float]:
        return await fetch_evidence(self._client, image, repository), 0

    async def _contents(self, image: Image) -> ImageContents:
        top = await self._client.manifest(image)
        index, (manifest, listing) = None, _decoded(image, top.content)
        if listing.manifests:
            chosen = next((each for each in listing.manifests if each.platform in _USUAL_PLATFORMS), None)
            if chosen is None:
                raise RegistryError(f"{image.name} has no image for linux/amd64")
            below = await self._client.manifest(structs.replace(image, digest=chosen.digest))
            index, (manifest, listing) = manifest, _decoded(image, below.content)
        if listing.config is None:
            raise RegistryError(f"the manifest of {image.name} has no config")
        blob = await self._client.blob(image, listing.config.digest, _LARGEST_CONFIG)
        if (config := json_as(object, blob)) is None:
            raise RegistryError(f"the config of {image.name} is not JSON")
        return ImageContents(top.digest, index, manifest, config)


def _verify_for(types: frozenset[str] | None, evidence: Evidence, signer: Signer) -> Verification:
    found = verify(evidence, signer)
    if types is None:
        return found
    kept = [each for each in found.attestations if each.predicate_type in types]
    others = sorted({each.predicate_type for each in found.attestations} - types)
    size = len(msgspec.json.encode([others, *(each.statement for each in kept)]))
    return structs.replace(found, attestations=(*kept, *(Attestation(each, None) for each in others)), size=size)


def _decoded(image: Image, content: bytes) -> tuple[Object, Listing]:
    whole, listing = json_as(Object, content), read_listing(content)
    if whole is None or listing is None or listing.malformed:
        raise RegistryError(f"the manifest of {image.name} is malformed")
    return whole, listing
