"""Single HTTP exchanges on behalf of one registry, and the rules for where they may go.

The caller named the registry, but the registry names its token realm and its redirects. So a host is looked up here,
its addresses are checked, and the connection is made to one of those: a second look-up could give another answer.
"""

import contextlib
import ssl
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Final

import httpx2
from msgspec import Struct

from webhook.base.proxy import is_local, proxy_for
from webhook.registry.addresses import Address, addresses_of, is_public
from webhook.registry.errors import RegistryError, UnreachableError
from webhook.registry.settings import Settings
from webhook.registry.shared import Shared
from webhook.registry.tls import tls_context

_HEADERS: Final = {"User-Agent": "admit", "Accept-Encoding": "identity"}
_CONNECT_SECONDS: Final = 5
_ADDRESS_SECONDS: Final = 30
_LOOK_UPS_AT_ONCE: Final = 4
#: To how many hosts connections are kept open. A registry could name any number.
_KEPT_POOLS: Final = 8
#: To one host. The search for an image's signatures begins with four requests.
MOST_CONNECTIONS: Final = 64
_LIMITS: Final = httpx2.Limits(max_connections=None, max_keepalive_connections=MOST_CONNECTIONS, keepalive_expiry=30)


class Answer(Struct, frozen=True):
    url: httpx2.URL
    status: int
    headers: httpx2.Headers
    #: Empty unless the status is 200.
    body: bytes

    def __repr__(self) -> str:
        return f"Answer({self.status})"


class NoConnectionError(UnreachableError):
    """No address of the host took a connection and spoke the URL's protocol."""


class DroppedError(UnreachableError):
    """The connection broke, as one does that was kept open for too long."""


def host_of(url: httpx2.URL) -> str:
    """The host with any port, which is all of a URL that a message may show."""
    return url.netloc.decode()


class Connections:
    def __init__(self, registry: str, home: httpx2.URL, settings: Settings) -> None:
        self._registry, self._home, self._settings = registry, home, settings
        self._tls = tls_context(registry, settings.certificate_folders)
        self._addresses = Shared[str, list[Address]]()
        # A look-up that stalls cannot be cancelled, so it must not hold a thread that other registries need.
        self._look_ups = ThreadPoolExecutor(_LOOK_UPS_AT_ONCE, "dns")
        self._pools: dict[tuple[str, str], httpx2.AsyncBaseTransport] = {}
        #: Where the registry itself last answered.
        self._home_address: Address | None = None
        #: Whether the registry has answered over HTTPS or names that port, so that plain HTTP is not to be tried.
        self.home_has_tls = registry.endswith(":443")

    async def close(self) -> None:
        await self._addresses.close()
        self._look_ups.shutdown(wait=False)
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def is_home(self, url: httpx2.URL) -> bool:
        return url.netloc == self._home.netloc

    async def exchange(
        self, url: httpx2.URL, headers: Mapping[str, str], limit: int, form: Mapping[str, str] | None = None
    ) -> Answer:
        """One GET, or with a `form` one POST. The body of the answer may have `limit` bytes."""
        host = host_of(url)
        may_be_plain = is_local(url) and is_local(self._home) and not self.home_has_tls
        if url.scheme != "https" and not (url.scheme == "http" and may_be_plain):
            raise RegistryError(f"{self._registry} points to {host} without HTTPS, which Admit does not follow")
        try:
            proxy = proxy_for(url)
        except ValueError as error:
            raise RegistryError(str(error)) from None
        failure = NoConnectionError(host, "it has no usable address")
        for address in await (self._through_proxy(url) if proxy else self._allowed_addresses(url)):
            request = httpx2.Request(
                "GET" if form is None else "POST",
                url.copy_with(host=str(address)) if address else url,
                headers={**_HEADERS, **headers, "Host": host},
                data=form,
                extensions={
                    "sni_hostname": url.raw_host.decode() if address else None,
                    "timeout": {"connect": _CONNECT_SECONDS},
                },
            )
            try:
                async with self._pool(url, proxy) as pool:
                    answer = await _read(url, await pool.handle_async_request(request), limit)
            except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, UnicodeError) as error:
                if reason := _certificate_fault(error):
                    raise UnreachableError(host, f"its certificate is not trusted ({reason})") from None
                failure = NoConnectionError(host, "no connection could be made" + (" by the proxy" if proxy else ""))
            except httpx2.TransportError:  # Its text may quote what was sent or received.
                raise DroppedError(host, "the connection broke, or the answer was not HTTP") from None
            else:
                if self.is_home(url):
                    self._home_address = address
                    self.home_has_tls |= url.scheme == "https"
                return answer
        raise failure

    async def _allowed_addresses(self, url: httpx2.URL) -> list[Address]:
        name = url.raw_host.decode()

        async def look_up() -> tuple[list[Address], float]:
            try:
                return await addresses_of(name, self._look_ups), _ADDRESS_SECONDS
            except (OSError, UnicodeError):
                raise UnreachableError(host_of(url), "the name has no address") from None

        addresses = await self._addresses.get(name, look_up)
        if url.scheme == "http":
            addresses = [address for address in addresses if address.is_loopback]
        if self.is_home(url) or self._settings.internal_hosts & {name, host_of(url), f"{name}:{url.port or 443}"}:
            return addresses
        if allowed := [address for address in addresses if is_public(address) or address == self._home_address]:
            return allowed
        raise RegistryError(
            f"{self._registry} points to {host_of(url)}, whose address is internal. "
            "If that is meant, add it to ADMIT_REGISTRY_INTERNAL_HOSTS"
        )

    async def _through_proxy(self, url: httpx2.URL) -> list[None]:
        """A proxy looks names up itself, and may be alone in knowing them. One that is known here is still checked."""
        if url.raw_host != self._home.raw_host:
            with contextlib.suppress(UnreachableError):
                await self._allowed_addresses(url)
        return [None]

    @contextlib.asynccontextmanager
    async def _pool(self, url: httpx2.URL, proxy: httpx2.URL | None) -> AsyncIterator[httpx2.AsyncBaseTransport]:
        """Hosts that share an address share no pool, since a connection's certificate was checked for one name."""
        key = (url.scheme, host_of(url))
        pool = self._pools.get(key) or httpx2.AsyncHTTPTransport(self._tls, proxy=proxy, limits=_LIMITS)
        if key in self._pools or len(self._pools) < _KEPT_POOLS:
            yield self._pools.setdefault(key, pool)
        else:
            async with pool:
                yield pool


async def _read(url: httpx2.URL, response: httpx2.Response, limit: int) -> Answer:
    """The body is never decompressed. That of a failure is read only so that the connection can be used again."""
    body = bytearray()
    async with contextlib.aclosing(response):
        async for block in response.aiter_raw():
            body += block
            if len(body) > limit:
                if response.status_code == 200:
                    raise RegistryError(f"the answer of {host_of(url)} is larger than {limit >> 10:,} KiB")
                break
    return Answer(url, response.status_code, response.headers, bytes(body) if response.status_code == 200 else b"")


def _certificate_fault(error: BaseException | None) -> str:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error.verify_message.rstrip(".") if isinstance(error, ssl.SSLCertVerificationError) else ""
