"""Fetches all the signatures and attestations of an image, in both of cosign's formats and for any signer.

The tags and the referrers are asked for side by side, so cosign 2's take two round trips and cosign 3's three.
"""

import asyncio
from collections.abc import Coroutine, Iterable
from contextlib import AsyncExitStack
from typing import Any, Final

from msgspec import Struct, structs

from webhook.kube.image import Image, parse_image
from webhook.registry.client import RegistryClient
from webhook.registry.descriptors import Descriptor, digest_tag, read_listing
from webhook.registry.errors import CorruptError, NotFoundError, RegistryError
from webhook.registry.referrers import referrers
from webhook.registry.signatures.bundles import BUNDLE
from webhook.registry.signatures.layers import holds_signatures, read_layer
from webhook.registry.signatures.model import RefusedError, Signature

MOST_SIGNATURES: Final = 256
LARGEST_LAYER: Final = 16 * 2**20
LARGEST_TOTAL: Final = 32 * 2**20
#: Evidence of more than this waits for one of a few places, which bounds the memory of a registry's searches.
ORDINARY_TOTAL: Final = 4 * 2**20
#: A body is read to its stated size, or to this if that is less.
_SMALLEST_LIMIT: Final = 2**14
_NOTARY: Final = "application/vnd.cncf.notary.signature"
_COSIGN: Final = "application/vnd.dev.cosign.artifact.sig.v1+json"
#: In the fallback index a bundle has the type of its empty config, or none.
_UNTYPED: Final = (None, "", "application/vnd.oci.empty.v1+json")


class Evidence(Struct, frozen=True):
    digest: str
    signatures: tuple[Signature, ...] = ()
    #: What was there but could not be read, each as a phrase for a denial.
    unread: tuple[str, ...] = ()
    #: The bytes that were fetched for it.
    size: int = 0


def signature_repository(text: str) -> Image:
    """Raises `ValueError`."""
    place = parse_image(text)
    if place.tag or place.digest:
        raise ValueError("a repository of signatures has no tag and no digest")
    return place


async def fetch_evidence(client: RegistryClient, image: Image, repository: str = "") -> Evidence:
    """From `repository`, or else the image's own. Raises `RegistryError` unless all that is there has been seen."""
    if not image.digest:
        raise ValueError("a tag can move, so only a digest is verified")
    home = signature_repository(repository) if repository else image
    async with client.turn(home), AsyncExitStack() as held:
        search = _Search(client, Image(home.registry, home.repository, None, None), image.digest, held)
        await _together([search.tag(".sig"), search.tag(".att"), search.referrers()])
    # In an order that does not depend on which answer came first.
    signatures = sorted(search.signatures, key=lambda signature: signature.value)
    return Evidence(image.digest, tuple(signatures), tuple(sorted(search.unread)), search.size)


class _Search:
    def __init__(self, client: RegistryClient, home: Image, digest: str, held: AsyncExitStack) -> None:
        self._client, self._home, self._digest, self._held = client, home, digest, held
        self._is_large, self._waiting = False, asyncio.Lock()
        self._listed = {"referrers": 0, "signatures and attestations": 0}
        self.signatures: list[Signature] = []
        self.unread: set[str] = set()
        self.size = 0

    async def tag(self, suffix: str) -> None:
        try:
            manifest = await self._client.manifest(structs.replace(self._home, tag=digest_tag(self._digest) + suffix))
        except NotFoundError:
            return
        await self._spend(len(manifest.content))
        await self._layers(manifest.content)

    async def referrers(self) -> None:
        wanted = {}
        for entry in await referrers(self._client, self._home, self._digest):
            if entry.artifact_type in (*_UNTYPED, _COSIGN) or (entry.artifact_type or "").startswith(BUNDLE):
                wanted[entry.digest] = entry
            elif entry.artifact_type == _NOTARY:
                self.unread.add("a Notary signature, which is not supported")
        self._count("referrers", len(wanted))
        await self._spend(sum(entry.size for entry in wanted.values()))
        await _together(map(self._referrer, wanted.values()))

    async def _referrer(self, entry: Descriptor) -> None:
        try:
            place = structs.replace(self._home, digest=entry.digest)
            manifest = await self._client.manifest(place, max(entry.size, _SMALLEST_LIMIT))
        except (NotFoundError, CorruptError):
            self.unread.add("a referrer that is missing or corrupt")
        else:
            await self._layers(manifest.content)

    async def _layers(self, manifest: bytes) -> None:
        listing = read_listing(manifest)
        if listing is None or listing.malformed:
            self.unread.add("a malformed manifest of signatures")
        by_blob: dict[str, list[Descriptor]] = {}
        for layer in listing.layers if listing else ():
            if holds_signatures(layer):
                self._count("signatures and attestations", 1)
                by_blob.setdefault(layer.digest, []).append(layer)
        for layers in by_blob.values():
            if layers[0].size > LARGEST_LAYER:
                raise self._too_much(f"a signature or attestation of more than {LARGEST_LAYER >> 20} MiB")
            # Each layer is parsed by itself, so each is counted.
            await self._spend(layers[0].size * len(layers))
        await _together(map(self._blob, by_blob.values()))

    async def _blob(self, layers: list[Descriptor]) -> None:
        """cosign 2 signs the same payload each time, so several layers may have one blob."""
        try:
            content = await self._client.blob(self._home, layers[0].digest, max(layers[0].size, _SMALLEST_LIMIT))
        except (NotFoundError, CorruptError):
            self.unread.add("a signature whose payload is missing or corrupt")
            return
        for layer in layers:
            try:
                self.signatures += [_about(self._digest, each) for each in read_layer(layer, content)]
            except RefusedError as reason:
                self.unread.add(f"a signature {reason}")
            await asyncio.sleep(0)  # Reviews go on between layers.

    def _count(self, what: str, number: int) -> None:
        self._listed[what] += number
        if self._listed[what] > MOST_SIGNATURES:
            raise self._too_much(f"more than {MOST_SIGNATURES} {what}")

    async def _spend(self, size: int) -> None:
        self.size += size
        if self.size > LARGEST_TOTAL:
            raise self._too_much(f"more than {LARGEST_TOTAL >> 20} MiB of signatures and attestations")
        async with self._waiting:
            if self.size > ORDINARY_TOTAL and not self._is_large:
                await self._held.enter_async_context(self._client.large_turn(self._home))
                self._is_large = True

    def _too_much(self, what: str) -> RegistryError:
        return RegistryError(f"{self._home.normalized().registry} has {what} for this image, which is past the limit")


def _about(digest: str, signature: Signature) -> Signature:
    """Without its other subjects, which take many times the bytes that were fetched."""
    own = signature.claim.subjects.get(digest)
    claim = structs.replace(signature.claim, subjects={} if own is None else {digest: own})
    return structs.replace(signature, claim=claim)


async def _together(steps: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure ends the others."""
    try:
        async with asyncio.TaskGroup() as group:
            for step in steps:
                group.create_task(step)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
