"""What Admit reads from registries, each thing checked against its digest."""

import functools
import hashlib
import re
from contextlib import AbstractAsyncContextManager
from typing import Final, Self

from msgspec import Struct

from webhook.kube.image import DEFAULT_REGISTRY, Image
from webhook.registry.connections import Answer
from webhook.registry.decoding import json_as
from webhook.registry.descriptors import DIGEST
from webhook.registry.errors import CorruptError, NotFoundError
from webhook.registry.session import Session
from webhook.registry.settings import Settings
from webhook.registry.shared import Shared

#: The size that the distribution specification asks every client to take.
_LARGEST_MANIFEST: Final = 4 * 2**20
_INDEX_TYPE: Final = "application/vnd.oci.image.index.v1+json"
#: The specification says 404, but registries that are older than it answer in other ways too.
_NO_SUCH_API: Final = (400, 404, 405, 406)
#: A registry that is not offered the index types answers with one platform's manifest, or with 404.
_MANIFEST_TYPES: Final = (
    f"{_INDEX_TYPE}, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
)


class Manifest(Struct, frozen=True):
    """An image's manifest, or for several platforms its index."""

    #: Computed from `content`.
    digest: str
    content: bytes


class _Versioned(Struct, rename="camel"):
    schema_version: int


class RegistryClient:
    """Reads from any number of registries, on one event loop. Every failure is a `RegistryError`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sessions: dict[str, Session] = {}
        self._manifests = Shared[tuple[str, str, str, int], Manifest]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._manifests.close()
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def turn(self, image: Image) -> AbstractAsyncContextManager[None]:
        """Within it, all the reads for one image share one time limit. Only so many images have a turn together."""
        return self._session(_place(image)[0]).images.take()

    def large_turn(self, image: Image) -> AbstractAsyncContextManager[None]:
        """Taken within a turn, before reading megabytes. Fewer images have one together."""
        return self._session(_place(image)[0]).large_images

    async def manifest(self, image: Image, limit: int = _LARGEST_MANIFEST) -> Manifest:
        """By the image's digest, else by its tag. Concurrent calls share a fetch. None is kept, since a tag moves."""
        key = (*_place(image), image.digest or image.tag or "latest", min(limit, _LARGEST_MANIFEST))
        return await self._manifests.get(key, functools.partial(self._fetch_manifest, *key, image.digest))

    async def blob(self, image: Image, digest: str, limit: int) -> bytes:
        """A layer or a config of at most `limit` bytes, from the image's repository."""
        registry, repository = _place(image)
        if not re.fullmatch(DIGEST, digest):
            raise CorruptError(f"{registry} names a blob of {repository} by something that is not a digest")
        answer = await self._session(registry).read(repository, f"blobs/{digest}", "*/*", limit)
        if answer.status == 404:
            raise NotFoundError(registry, f"{repository}@{digest}")
        if _digest(answer.body, digest.partition(":")[0]) != digest:
            raise CorruptError(f"what {registry} has for {repository}@{digest} does not match its digest")
        return answer.body

    async def referrers_page(self, image: Image, digest: str, query: str = "") -> Answer:
        """A status other than 200 means that the registry has no such API."""
        registry, repository = _place(image)
        session, path = self._session(registry), f"referrers/{digest}{'?' if query else ''}{query}"
        answer = await session.read(repository, path, _INDEX_TYPE, _LARGEST_MANIFEST, () if query else _NO_SUCH_API)
        session.has_referrers_api |= answer.status == 200
        return answer

    def has_referrers_api(self, image: Image) -> bool:
        """False until an answer has shown it."""
        return self._session(_place(image)[0]).has_referrers_api

    async def _fetch_manifest(
        self, registry: str, repository: str, version: str, limit: int, wanted: str | None
    ) -> tuple[Manifest, float]:
        answer = await self._session(registry).read(repository, f"manifests/{version}", _MANIFEST_TYPES, limit)
        name = f"{repository}{'@' if wanted else ':'}{version}"
        if answer.status == 404:
            raise NotFoundError(registry, name)
        # Schema 1 is signed in place, so the hash of its bytes is not its digest. Runtimes no longer pull it.
        if json_as(_Versioned, answer.body) != _Versioned(2):
            raise CorruptError(f"what {registry} has for {name} is not an OCI or Docker schema 2 manifest")
        digest = _digest(answer.body, wanted.partition(":")[0] if wanted else "sha256")
        stated = wanted or answer.headers.get("Docker-Content-Digest", "")
        if stated.partition(":")[0] == digest.partition(":")[0] and stated != digest:
            raise CorruptError(f"what {registry} has for {name} does not match its digest")
        return Manifest(digest, answer.body), 0

    def _session(self, registry: str) -> Session:
        if registry not in self._sessions:
            self._sessions[registry] = Session(registry, self._settings)
        return self._sessions[registry]


def _place(image: Image) -> tuple[str, str]:
    image = image.normalized()
    return (image.registry or DEFAULT_REGISTRY).lower(), image.repository


def _digest(content: bytes, algorithm: str) -> str:
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"
