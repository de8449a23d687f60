"""HTTP to the API server of one context, with credentials and a CA that are kept current."""

import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from typing import Final
from urllib.parse import quote

import httpx2

from webhook.base.errors import InputError
from webhook.base.proxy import is_local, proxy_for
from webhook.cluster.credentials import CredentialError, Credentials, read_authority, read_credentials, tls_context
from webhook.cluster.kubeconfig import Context, User
from webhook.cluster.plugin import PluginCredentials

#: How often token, certificate and CA files are read. The kubelet replaces a token minutes before it expires.
REREAD_SECONDS: Final = 60
#: How long the server may say nothing.
SILENCE_SECONDS: Final = 90
# Each watch holds a connection, so a cap on them would starve other calls.
_LIMITS: Final = httpx2.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=30)


class Session:
    def __init__(self, context: Context) -> None:
        self._cluster = cluster = context.cluster
        try:
            self._url = _server_url(cluster.server)
            self._proxy = proxy_for(self._url, cluster.proxy_url)
            self._headers = [("User-Agent", "admit"), *_impersonation(context.user)]
            in_the_clear = self._url.scheme == "http" and (self._proxy or not is_local(self._url))
            self._user = User() if in_the_clear else context.user
            #: The CA and the client certificate with which `_http` connects.
            self._tls: tuple[bytes, bytes] | None = None
            #: How many calls are using each pool of connections, past pools included.
            self._calls = Counter[httpx2.AsyncClient]()
            self._use(read_authority(cluster), read_credentials(self._user))
        except (CredentialError, ValueError) as error:
            raise InputError(f'cannot use the context "{context.name}": {error}') from None
        self._read_at = time.monotonic()
        self._plugin: PluginCredentials | None = None
        if self._user.exec and not self._credentials:  # As in kubectl, any other credentials come first.
            self._plugin = PluginCredentials(self._user.exec, cluster)
        if cluster.disable_compression:
            self._headers.append(("Accept-Encoding", "identity"))
        self.server = str(self._url.copy_with(userinfo=b"")).rstrip("/")

    async def close(self) -> None:
        if self._plugin:
            await self._plugin.close()
        while self._calls:
            await self._calls.popitem()[0].aclose()

    @contextlib.asynccontextmanager
    async def open(
        self, method: str, path: str, params: Mapping[str, str] | None, headers: dict[str, str], content: bytes | None
    ) -> AsyncIterator[httpx2.Response]:
        """Start a call. After a 401 it is made once more, if there are then other credentials."""
        credentials = await self._current()
        for last in (False, True):
            signed = [*self._headers, *headers.items()]
            signed += [("Authorization", credentials.authorization)] if credentials.authorization else []
            async with (
                self._pool() as http,
                http.stream(
                    method,
                    path,
                    params=params,
                    headers=httpx2.Headers(signed, encoding="utf-8"),
                    content=content,
                    extensions={"sni_hostname": self._cluster.tls_server_name or None},
                ) as response,
            ):
                refused = credentials
                if response.status_code == 401 and not last:
                    credentials = await self._instead_of(refused)
                if credentials == refused:
                    yield response
                    return

    async def _current(self) -> Credentials:
        if time.monotonic() - self._read_at >= REREAD_SECONDS:
            self._reread_files()
        if not self._plugin:
            return self._credentials
        credentials = await self._plugin.current()
        try:
            self._use(self._authority, credentials)
        except CredentialError:
            self._plugin.refused(credentials)
            raise
        return credentials

    async def _instead_of(self, refused: Credentials) -> Credentials:
        self._reread_files()
        if self._plugin:
            self._plugin.refused(refused)
        return await self._current()

    def _reread_files(self) -> None:
        """A file may be caught while it is replaced, so what was last good stays."""
        self._read_at = time.monotonic()
        with contextlib.suppress(CredentialError):
            self._use(read_authority(self._cluster), self._credentials)
        if not self._plugin:
            with contextlib.suppress(CredentialError):
                self._use(self._authority, read_credentials(self._user))

    def _use(self, authority: bytes, credentials: Credentials) -> None:
        """A connection keeps the certificates that it began with, so new ones need a new pool."""
        if (tls := (authority, credentials.certificate)) != self._tls:
            context = tls_context(*tls, insecure=self._cluster.insecure_skip_tls_verify)
            # kubectl checks a proxy's certificate as it does the server's.
            proxy_context = context if self._proxy and self._proxy.scheme == "https" else None
            self._http = httpx2.AsyncClient(
                base_url=self._url,
                verify=context,
                proxy=self._proxy and httpx2.Proxy(self._proxy, ssl_context=proxy_context),
                trust_env=False,
                timeout=httpx2.Timeout(SILENCE_SECONDS, connect=10),
                limits=_LIMITS,
            )
            self._tls, self._calls[self._http] = tls, 0
        self._authority, self._credentials = authority, credentials

    @contextlib.asynccontextmanager
    async def _pool(self) -> AsyncIterator[httpx2.AsyncClient]:
        """The current pool of connections. Past ones are closed once their calls, such as watches, have ended."""
        http = self._http
        self._calls[http] += 1
        try:
            while idle := next(
                (old for old, calls in self._calls.items() if not calls and old is not self._http), None
            ):
                del self._calls[idle]
                await idle.aclose()
            yield http
        except httpx2.ConnectError:
            self._reread_files()  # The server may have a certificate from a new CA.
            raise
        finally:
            self._calls[http] -= 1


def _server_url(server: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL):
        url = httpx2.URL(server if "://" in server else f"http://{server}")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url.copy_with(query=None, fragment=None)
    raise ValueError("its server is not an https:// or http:// URL")


def _impersonation(user: User) -> list[tuple[str, str]]:
    """The headers with which the API server swaps the credentials' identity for the one in `as`."""
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.as_user:
        return [("Impersonate-User", user.as_user), *headers]
    if user.as_uid or user.as_groups or user.as_user_extra:
        raise ValueError('"as-uid", "as-groups" and "as-user-extra" need "as"')
    return []
