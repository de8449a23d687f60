"""What Admit reads from registries, each thing checked against its digest."""

import functools
import hashlib
from typing import Final, Self

import msgspec
from msgspec import Struct

from webhook.kube.image import DEFAULT_REGISTRY, Image
from webhook.registry.errors import NotFoundError, RegistryError
from webhook.registry.session import Session
from webhook.registry.settings import Settings
from webhook.registry.shared import Shared

#: The size that the distribution specification asks every client to take.
_LARGEST_MANIFEST: Final = 4 * 2**20
#: A registry that is not offered the index types answers with one platform's manifest, or with 404.
_MANIFEST_TYPES: Final = (
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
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
        self._manifests = Shared[tuple[str, str, str], Manifest]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._manifests.close()
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def manifest(self, image: Image) -> Manifest:
        """By the image's digest, else by its tag. Concurrent calls share a fetch. None is kept, since a tag moves."""
        image = image.normalized()
        key = ((image.registry or DEFAULT_REGISTRY).lower(), image.repository, image.digest or image.tag or "latest")
        return await self._manifests.get(key, functools.partial(self._fetch_manifest, *key, image.digest))

    async def _fetch_manifest(
        self, registry: str, repository: str, version: str, wanted: str | None
    ) -> tuple[Manifest, float]:
        session = self._session(registry)
        answer = await session.read(repository, f"manifests/{version}", _MANIFEST_TYPES, _LARGEST_MANIFEST)
        name = f"{repository}{'@' if wanted else ':'}{version}"
        if answer.status == 404:
            raise NotFoundError(registry, name)
        # Schema 1 is signed in place, so the hash of its bytes is not its digest. Runtimes no longer pull it.
        if _schema_version(answer.body) != 2:
            raise RegistryError(f"what {registry} has for {name} is not an OCI or Docker schema 2 manifest")
        digest = _digest(answer.body, wanted.partition(":")[0] if wanted else "sha256")
        stated = wanted or answer.headers.get("Docker-Content-Digest", "")
        if stated.partition(":")[0] == digest.partition(":")[0] and stated != digest:
            raise RegistryError(f"what {registry} has for {name} does not match its digest")
        return Manifest(digest, answer.body), 0

    def _session(self, registry: str) -> Session:
        if registry not in self._sessions:
            self._sessions[registry] = Session(registry, self._settings)
        return self._sessions[registry]


def _digest(content: bytes, algorithm: str) -> str:
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"


def _schema_version(content: bytes) -> int | None:
    try:
        return msgspec.json.decode(content, type=_Versioned).schema_version
    except (ValueError, RecursionError):
        return None
