"""Calls to the API server, in and out as plain dicts. Every failure is a `ClusterError`."""

import asyncio
import contextlib
import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Final, Self, TypeAlias

import httpx2
import msgspec

from webhook.base.data import JSON, Object
from webhook.base.errors import ClusterError
from webhook.base.text import shorten
from webhook.cluster.credentials import CredentialError
from webhook.cluster.discovery import Discovery, Resource, read_discovery
from webhook.cluster.kubeconfig import Context
from webhook.cluster.session import Session

#: Turns the bytes of a JSON answer into its value. A caller's own decoder can leave out what it does not need.
Decode: TypeAlias = Callable[[bytearray], JSON]

_AS_ADMIT: Final = {"fieldManager": "admit"}
_JSON: Final = "application/json"
_DISCOVERY: Final = ",".join(f"{_JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1"))
_METADATA: Final = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"
_METADATA_EVENTS: Final = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"


class Page(msgspec.Struct):
    #: Each item has `apiVersion` and `kind`, which the API server leaves out for built-in kinds.
    items: list[Object]
    resource_version: str
    #: How many items are still to come, if the server says.
    remaining: int | None


class Client:
    """A connection to one API server. Use it as an async context manager."""

    def __init__(self, context: Context) -> None:
        self._session = Session(context)
        #: Its URL, without any user name and password.
        self.server = self._session.server
        #: The namespace of the context, or of the pod.
        self.namespace = context.namespace
        #: Cleared when a call cannot connect, and set when one succeeds.
        self.reachable = asyncio.Event()
        self.reachable.set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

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
            wait = _retry_after(response)
            if attempt >= attempts or not (
                response.status_code == 429 or (wait is not None and response.is_server_error)
            ):
                raise _refusal(response, data)
            await asyncio.sleep((attempt if wait is None else wait) * random.uniform(1, 1.25))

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

    async def objects(self, resource: Resource, namespace: str = "", *, metadata_only: bool = False) -> list[Object]:
        """A whole collection at once."""
        pages = self.pages(resource, namespace, metadata_only=metadata_only)
        return [item async for page in pages for item in page.items]

    async def watch(
        self,
        path: str,
        version: str,
        params: Mapping[str, str],
        accepted: Callable[[], object] = lambda: None,
        metadata_only: bool = False,
    ) -> AsyncGenerator[tuple[str, Object]]:
        """Yield each event's type and object until the watch ends. An ERROR event is raised.

        Once `accepted`, a watch that falls silent or is cut off has just ended: bookmarks need not come, and proxies
        drop idle connections. If the server is gone, the next watch says so.
        """
        query = {**params, "watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = str(random.randint(60, 80))  # Sooner than the session gives up on silence.
        headers = {"Accept": _METADATA_EVENTS if metadata_only else _JSON}
        async with self._open("GET", path, query, headers, None) as response:
            if not response.is_success:
                raise _refusal(response, await response.aread())
            accepted()
            # Not aiter_lines(), which also breaks at characters that JSON strings may hold, such as U+0085.
            pending = bytearray()
            with contextlib.suppress(httpx2.TransportError):
                async for chunk in response.aiter_bytes():
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        yield _event(pending + end)
                        pending.clear()
                    pending += rest

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, path: str, params: Mapping[str, str] | None, headers: dict[str, str], content: bytes | None
    ) -> AsyncIterator[httpx2.Response]:
        # A full URL would override the server's, and take the credentials with it.
        if not path.startswith("/") or path.startswith("//"):
            raise ClusterError(f"{shorten(path, 200)!r} is not a path on the API server")
        try:
            async with self._session.open(method, path, params, headers, content) as response:
                if response.is_success:
                    self.reachable.set()
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                self.reachable.clear()
            raise ClusterError(f"cannot reach {self.server}: {str(error) or type(error).__name__}") from error
        except CredentialError as error:
            raise ClusterError(f"cannot sign in to {self.server}: {error}") from error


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


def _event(line: bytearray) -> tuple[str, Object]:
    match _decode(line):
        case {"type": "ERROR", "object": dict(status)}:
            raise ClusterError(status.get("message", "the watch failed"), status.get("code", 0), status)
        case {"type": str(kind), "object": dict(obj)}:
            return kind, obj
    raise ClusterError("the answer is not a watch event")


def _retry_after(response: httpx2.Response) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    return int(min(float(seconds), 30)) if seconds.isdecimal() else None


def _refusal(response: httpx2.Response, data: bytes | bytearray) -> ClusterError:
    status = response.status_code
    try:
        body = msgspec.json.decode(data, type=dict)
        message = str(body.get("message") or f"HTTP {status}")
    except ValueError:  # A group that is not installed, or a proxy, answers in plain text.
        body, message = {}, f"HTTP {status}: {shorten(data.decode(errors='replace').strip(), 200)}"
    return ClusterError(message, status, body, retry_after=(_retry_after(response) or 0) if status == 429 else 0)
