"""One HTTP connection: uvicorn's protocol, with the limits that it lacks and less work for each request.

uvicorn reads every request. Time limits are enforced by `Connection.sweep`, so that a request pays for no timer.
"""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any, Final, cast

import uvicorn
from msgspec import Struct, field
from prometheus_client import Counter
from starlette.types import ASGIApp, Message
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from webhook.daemon.batch import Batch, DeferredWrites

#: The API server reuses a connection for 90 s, and does not retry a review that meets one being closed.
KEEP_ALIVE_SECONDS: Final = 120
STALLED_SECONDS: Final = 180
HEADER_SECONDS: Final = 10
MAX_HEADER_BYTES: Final = 64 * 1024
#: A connection's buffers grow to the most that one read has brought, and never shrink. Linux doubles this.
RECEIVE_BYTES: Final = 32 * 1024


class Port(Struct):
    """What the connections to one port share."""

    app: ASGIApp
    dropped: Counter
    #: If there are any, a client's certificate must have one of these names.
    client_names: frozenset[str] = frozenset()
    connections: "set[Connection]" = set()
    batch: Batch = field(default_factory=Batch)


class Connection(HttpToolsProtocol):
    """Serves an application whose responses each have a `content-length` and come in one piece."""

    _answering: RequestResponseCycle

    def __init__(self, config: uvicorn.Config, state: ServerState, port: Port) -> None:
        super().__init__(config, state, {})
        self.answered = False
        #: When the connection last moved on to another request, or from a request's headers to its body.
        self.since = time.monotonic()
        self._port = port
        self._header_bytes = 0
        #: The request that the last sweep saw, and whether its headers were still arriving.
        self._seen: tuple[object, bool] | None = None
        self._head = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if transport.get_extra_info("sslcontext"):
            transport.set_read_buffer_limits(RECEIVE_BYTES)  # type: ignore[attr-defined]
        self._writes = DeferredWrites(transport, self._port.batch)
        self.transport = cast("asyncio.Transport", self._writes)
        self._port.connections.add(self)
        if (names := self._port.client_names) and names.isdisjoint(_peer_names(transport)):
            self.drop("client_name")
            self.data_received = lambda data: None  # type: ignore[method-assign]

    def connection_lost(self, exc: Exception | None) -> None:
        self._port.connections.discard(self)
        self._seen = None
        super().connection_lost(exc)

    def eof_received(self) -> None:
        self._writes.flush()

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        unread = len(cycle.body) if cycle is not None and cycle.more_body else 0
        HttpToolsProtocol.data_received(self, data)
        cycle = self.cycle
        if cycle is not None and cycle.scope is self.scope and (not cycle.more_body or len(cycle.body) > unread):
            self._header_bytes = 0
        elif cycle is None or cycle.scope is not self.scope or b"transfer-encoding" in dict(self.headers):
            # httptools would collect headers, and a chunked body's trailers, without end.
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.drop("header_size")

    def sweep(self, now: float) -> None:
        """Close the connection if it has been idle or stuck for too long. Call this about once a second."""
        cycle = self.cycle
        in_headers = self.scope is not None and (cycle is None or cycle.scope is not self.scope)
        idle = not in_headers and (cycle is None or (cycle.response_complete and not cycle.more_body))
        # The list stands for the request: unlike the cycle it holds no body, and unlike an id it is not reused.
        if self._seen is None or self._seen[0] is not self.headers or self._seen[1] != in_headers:
            self._seen, self.since = (self.headers, in_headers), now
        elif in_headers and now - self.since > HEADER_SECONDS:
            self.drop("header_timeout")
        elif now - self.since > STALLED_SECONDS:
            self.drop("stalled")
        elif idle and now - self.since > KEEP_ALIVE_SECONDS:
            self.transport.close()

    def drop(self, reason: str) -> None:
        self._port.connections.discard(self)
        self._port.dropped.labels(reason).inc()
        self.transport.abort()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: object) -> None:
        self._answering = cycle
        self._port.batch.answer(self._answer)

    def _answer(self) -> Awaitable[None]:
        return self._answering.run_asgi(self._call_app)

    def _call_app(self, scope: Any, receive: Any, send: Any) -> Awaitable[None]:
        return self._port.app(scope, self._receive, self._send)

    async def _receive(self) -> Any:
        """ASGI's `receive`. uvicorn's waits on an event even for a body that has all arrived."""
        cycle = self._answering
        if cycle.more_body or not cycle.body:
            return await cycle.receive()
        body, cycle.body = bytes(cycle.body), bytearray()
        return {"type": "http.request", "body": body}

    async def _send(self, message: Message) -> None:
        """ASGI's `send`. uvicorn's would check our constant headers, write twice and set a timer for each response."""
        if message["type"] == "http.response.start":
            head = STATUS_LINE[message["status"]]
            for header in message["headers"]:
                head += b"%b: %b\r\n" % header
            self._head = head
            return
        assert not message.get("more_body"), "a response cannot be streamed"
        if self.flow.write_paused:
            await self.flow.drain()
        cycle = self._answering
        cycle.response_started = cycle.response_complete = self.answered = True
        body = b"" if cycle.scope["method"] == "HEAD" else message["body"]
        if not cycle.keep_alive:
            self._writes.write(b"%bconnection: close\r\n\r\n%b" % (self._head, body))
            self._writes.close()
            return
        self._writes.write(b"%b\r\n%b" % (self._head, body))
        if self.pipeline or self.flow.read_paused:
            # In the next turn, so that pipelined requests do not keep other connections waiting.
            self.loop.call_soon(self.on_response_complete)


def _peer_names(transport: asyncio.Transport) -> list[str]:
    peer = transport.get_extra_info("peercert") or {}
    fields = [*(field for part in peer.get("subject", ()) for field in part), *peer.get("subjectAltName", ())]
    return [value for key, value in fields if key in ("commonName", "DNS")]
