"""Calls to the API server, in and out as plain dicts. Every failure is a `ClusterError`."""

import asyncio
import contextlib
import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Final, Self, TypeAlias

import httpx2
import msgspec
from lightkube import ConfigError, SingleConfig

from webhook.base.data import JSON, Object
from webhook.base.errors import ClusterError
from webhook.base.text import shorten
from webhook.cluster import kubeconfig
from webhook.cluster.discovery import Discovery, Resource, read_discovery

#: Turns the bytes of a JSON answer into its value. A caller's own decoder can leave out what it does not need.
Decode: TypeAlias = Callable[[bytearray], JSON]

_AS_ADMIT: Final = {"fieldManager": "admit"}
_JSON: Final = "application/json"
_DISCOVERY: Final = ",".join(f"{_JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1"))
_METADATA: Final = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"
# The server is asked to end a watch sooner than this, as bookmarks may not come. So silence means a dead connection.
_TIMEOUT: Final = httpx2.Timeout(90, connect=10)


class Page(msgspec.Struct):
    #: Each item has `apiVersion` and `kind`, which the API server leaves out for built-in kinds.
    items: list[Object]
    resource_version: str
    #: How many items are still to come, if the server says.
    remaining: int | None


class Client:
    """A connection to one API server. Use it as an async context manager."""

    def __init__(self, config: SingleConfig) -> None:
        self.server = config.cluster.server
        #: The namespace of the context, or of the pod.
        self.namespace = config.namespace.strip()
        # Each watch holds a connection, so a cap on them would starve other calls.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=30)
        self._http = kubeconfig.http_client(config, timeout=_TIMEOUT, limits=limits)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def request(
        self,
        method: str,
        path: str,
        body: JSON = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
        max_bytes: int | None = None,
        attempts: int = 8,
        decode: Decode = msgspec.json.decode,
    ) -> JSON:
        """Make one call. It is retried when the server asks for that, and once if a GET loses its connection."""
        headers = {"Accept": accept, "Content-Type": content_type}
        content = None if body is None else msgspec.json.encode(body)
        attempt = 0
        while True:
            attempt += 1
            try:
                async with self._open(method, path, params, headers, content) as response:
                    data = await _read(response, max_bytes)
            except ClusterError as error:
                lost_connection = isinstance(error.__cause__, httpx2.TransportError)
                if lost_connection and method == "GET" and attempt == 1 and attempts > 1:
                    continue
                raise
            if response.is_success:
                return _decode(data, decode)
            wait = response.headers.get("Retry-After", "")
            if attempt >= attempts or not (response.status_code == 429 or (wait and response.is_server_error)):
                raise _refusal(response.status_code, data)
            await asyncio.sleep(min(int(wait) if wait.isdecimal() else attempt, 30) * random.uniform(1, 1.25))

    async def get(self, path: str) -> Object | None:
        """The object, or None if there is none."""
        try:
            found: Object = await self.request("GET", path)
        except ClusterError as error:
            if error.status == 404:
                return None
            raise
        return found

    async def merge(self, path: str, patch: Object) -> JSON:
        """A JSON merge patch. With `metadata.resourceVersion` in it, a 409 if the object has changed since."""
        return await self.request("PATCH", path, patch, params=_AS_ADMIT, content_type="application/merge-patch+json")

    async def replace(self, path: str, obj: Object) -> JSON:
        """A PUT, which gives a 409 if the object has changed since the `metadata.resourceVersion` in `obj`."""
        return await self.request("PUT", path, obj, params=_AS_ADMIT)

    async def ensure(self, resource: Resource, namespace: str, name: str, before: Object) -> None:
        """Create an empty object unless there is one. RBAC can limit this by name, which it cannot do for a POST.

        If the object that was there `before` was Helm's, so is this one, or Helm would neither delete nor reuse it.
        """
        metadata: Object = {"name": name}
        for field, mark in (("labels", "app.kubernetes.io/managed-by"), ("annotations", "meta.helm.sh/")):
            found = before.get("metadata", {}).get(field, {})
            metadata[field] = {key: value for key, value in found.items() if key.startswith(mark)}
        empty = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        path, params = resource.path(namespace, name), {**_AS_ADMIT, "force": "true"}
        await self.request("PATCH", path, empty, params=params, content_type="application/apply-patch+yaml")

    async def discover(self) -> Discovery:
        lists = [await self.request("GET", root, accept=_DISCOVERY) for root in ("/api", "/apis")]
        if any(found.get("kind") != "APIGroupDiscoveryList" for found in lists):
            raise ClusterError(f"{self.server} has no aggregated discovery: Admit needs Kubernetes 1.28 or newer")
        return read_discovery(group for found in lists for group in found.get("items") or ())

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        size: int = 500,
        params: Mapping[str, str] | None = None,
        metadata_only: bool = False,
        decode: Decode = msgspec.json.decode,
    ) -> AsyncIterator[Page]:
        """List a collection, one page in memory at a time. `params` may hold a labelSelector or a fieldSelector.

        If the list outlives its snapshot it goes on from the same key in a newer one, so no object comes twice.
        """
        query = {**(params or {}), "limit": str(size)}
        types = {"apiVersion": resource.api_version, "kind": resource.kind}
        accept = _METADATA if metadata_only else _JSON
        while True:
            try:
                found = await self.request("GET", resource.path(namespace), params=query, accept=accept, decode=decode)
            except ClusterError as error:
                token = error.body.get("metadata", {}).get("continue")
                if error.status != 410 or not token or token == query.get("continue"):
                    raise
                query["continue"] = token
                continue
            metadata, items = found.get("metadata") or {}, found.pop("items", None) or []
            for item in items:
                item.update(types)
            yield Page(items, metadata.get("resourceVersion", ""), metadata.get("remainingItemCount"))
            del items
            if not metadata.get("continue"):
                return
            query["continue"] = metadata["continue"]

    async def watch(self, path: str, version: str, params: Mapping[str, str]) -> AsyncGenerator[tuple[str, Object]]:
        """Yield each event's type and object, until the server ends the watch. An ERROR event is raised."""
        query = {**params, "watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = str(random.randint(60, 80))
        async with self._open("GET", path, query, {"Accept": _JSON}, None) as response:
            if not response.is_success:
                raise _refusal(response.status_code, await response.aread())
            # Not aiter_lines(), which also breaks at characters that JSON strings may hold, such as U+0085.
            pending = bytearray()
            async for chunk in response.aiter_bytes():
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    event = _decode(pending + end)
                    pending.clear()
                    obj = event["object"]
                    if event["type"] == "ERROR":
                        raise ClusterError(obj.get("message", "the watch failed"), obj.get("code", 0), obj)
                    yield event["type"], obj
                pending += rest

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, path: str, params: Mapping[str, str] | None, headers: dict[str, str], content: bytes | None
    ) -> AsyncIterator[httpx2.Response]:
        # A full URL would override the server's, and take the credentials with it.
        if not path.startswith("/") or path.startswith("//"):
            raise ClusterError(f"{shorten(path, 200)!r} is not a path on the API server")
        try:
            async with self._http.stream(method, path, params=params, headers=headers, content=content) as response:
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ClusterError(f"cannot reach {self.server}: {str(error) or type(error).__name__}") from error
        except (ConfigError, OSError, KeyError, ValueError) as error:  # From a credential plugin or a token file.
            raise ClusterError(f"cannot sign in to {self.server}: {type(error).__name__}: {error}") from error


async def _read(response: httpx2.Response, max_bytes: int | None) -> bytearray:
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if max_bytes is not None and len(data) > max_bytes:
            raise ClusterError(f"the answer is larger than the limit of {max_bytes:,} bytes")
    return data


def _decode(data: bytearray, decode: Decode = msgspec.json.decode) -> JSON:
    try:
        return decode(data)
    except (ValueError, RecursionError) as error:
        raise ClusterError(f"the answer is not usable JSON: {error}") from None


def _refusal(status: int, data: bytes | bytearray) -> ClusterError:
    try:
        body = msgspec.json.decode(data, type=dict)
    except ValueError:  # A group that is not installed, or a proxy, answers in plain text.
        return ClusterError(f"HTTP {status}: {shorten(data.decode(errors='replace').strip(), 200)}", status)
    return ClusterError(str(body.get("message") or f"HTTP {status}"), status, body)
