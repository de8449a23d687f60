"""Signed-in reads from one registry. Each has its own connections and queue, so a slow one delays no other."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Container
from typing import Final

import httpx2

from webhook.base.proxy import is_local
from webhook.kube.image import DEFAULT_REGISTRY
from webhook.registry.authorization import Grant, sign_in
from webhook.registry.connections import MOST_CONNECTIONS, Answer, Connections, NoConnectionError, host_of
from webhook.registry.credentials import Login, logins_for
from webhook.registry.errors import NotAllowedError, RegistryError
from webhook.registry.fetch import fetch
from webhook.registry.settings import Settings
from webhook.registry.shared import Shared
from webhook.registry.turns import Turns

#: How many reads are under way together.
AT_ONCE: Final = MOST_CONNECTIONS
#: For how many images signatures are searched together.
IMAGES_AT_ONCE: Final = 16
#: How many of those images may have megabytes of attestations.
LARGE_AT_ONCE: Final = 2
#: How soon Docker's config is read again, and a helper asked again.
LOGIN_SECONDS: Final = 10
_REFUSED: Final = (401, 403)
_HUB_HOST: Final = "registry-1.docker.io"


class Session:
    def __init__(self, registry: str, settings: Settings) -> None:
        self._registry, self._settings = registry, settings
        self._home = _home_url(registry)
        self._connections = Connections(registry, self._home, settings)
        self._logins = Shared[str, list[Login]]()
        self._grants = Shared[str, Grant]()
        self._reads = Turns(registry, AT_ONCE, settings.seconds)
        self.images = Turns(registry, IMAGES_AT_ONCE, settings.seconds)
        self.large_images = asyncio.Semaphore(LARGE_AT_ONCE)
        #: Whether it has answered a request for referrers with a list.
        self.has_referrers_api = False

    async def close(self) -> None:
        await self._grants.close()
        await self._logins.close()
        await self._connections.close()

    async def read(
        self, repository: str, path: str, accept: str, limit: int, absent: Container[int] = (404,)
    ) -> Answer:
        """The answer for a path and query below `/v2/REPOSITORY/`: a 200, or one of `absent`. All else raises."""
        async with self._reads.take():
            return await self._signed_read(repository, path, accept, limit, absent)

    async def _signed_read(self, repository: str, path: str, accept: str, limit: int, absent: Container[int]) -> Answer:
        grant = self._grants.kept(repository)
        answer = await self._first_try(f"/v2/{repository}/{path}", accept, limit, grant)
        signed_for = None
        for _ in range(2):  # A redirect carries no credentials, so the registry may ask again at its other path.
            if answer.status != 401 or answer.url == signed_for or not self._connections.is_home(answer.url):
                break
            self._grants.forget(repository, grant)
            again = functools.partial(fetch, self._connections, answer.url, limit, accept=accept)
            grant = await self._grants.get(repository, functools.partial(self._sign_in, answer, repository, again))
            signed_for = answer.url
            if grant.header:
                answer = await again(authorization=grant.header)
        if answer.status == 200 or answer.status in absent:
            return answer
        if answer.status not in _REFUSED:
            raise RegistryError(f"{host_of(answer.url)} answered with status {answer.status}")
        if not self._connections.is_home(answer.url):
            reason = f"it redirects to {host_of(answer.url)}, which gets no credentials"
        else:
            reason = grant.note if grant else f"status {answer.status}"
        raise NotAllowedError(f"{self._registry}/{repository}", reason)

    async def _first_try(self, path: str, accept: str, limit: int, grant: Grant | None) -> Answer:
        """As with Docker, a registry on loopback that does not speak HTTPS is read over plain HTTP."""
        get = functools.partial(fetch, self._connections, limit=limit, accept=accept)
        url, header = self._home.copy_with(raw_path=path.encode()), grant.header if grant else ""
        try:
            answer = await get(url, authorization=header)
        except NoConnectionError:
            if url.scheme == "http" or not is_local(url) or self._connections.home_has_tls:
                raise
            answer = await get(url.copy_with(scheme="http"), authorization=header)
            self._home = self._home.copy_with(scheme="http")
        return answer

    async def _sign_in(
        self, refusal: Answer, repository: str, again: Callable[..., Awaitable[Answer]]
    ) -> tuple[Grant, float]:
        """The first login that may pull, or else the last. A realm may give a useless token, so `again` tries each."""
        async with asyncio.timeout(self._settings.seconds):  # It is shared, so no caller's time-out ends it.
            *others, last = await self._logins.get(self._registry, self._read_logins)
            for login in others:
                grant, seconds = await sign_in(self._connections, refusal, repository, login)
                answer = await again(authorization=grant.header) if grant.header else refusal
                # A refusal after a redirect says nothing of the login, which was not sent there.
                if answer.status not in _REFUSED or answer.url != refusal.url:
                    return grant, seconds
            return await sign_in(self._connections, refusal, repository, last)

    async def _read_logins(self) -> tuple[list[Login], float]:
        return await logins_for(self._registry, *self._settings.credential_files()), LOGIN_SECONDS


def _home_url(registry: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(f"https://{_HUB_HOST if registry == DEFAULT_REGISTRY else registry}")
        if url.host and (url.port or 0) < 2**16:
            return url
    raise RegistryError("the image's registry is not a valid host and port")
