"""Accepting connections for uvicorn, with the limits that it lacks: on handshakes, headers and their number.

The limits are enforced by a sweep once a second, so that a well-behaved request pays for no timer.
"""

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Callable, Collection
from typing import Final, cast

from prometheus_client import Counter
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from webhook.base.errors import InputError, Problem

#: The API server reuses a connection for 90 s, and does not retry a review that meets one being closed.
KEEP_ALIVE_SECONDS: Final = 120
HANDSHAKE_SECONDS: Final = 10
HEADER_SECONDS: Final = 10
MAX_HEADER_BYTES: Final = 64 * 1024
MAX_CONNECTIONS: Final = 1000
#: A connection's buffers grow to the most that one read has brought, and never shrink. Linux doubles this.
_RECEIVE_BYTES: Final = 32 * 1024


def bind(host: str, port: int) -> socket.socket:
    """A host of `*` is every IPv4 and IPv6 address."""
    try:
        if host == "*":
            both = socket.has_dualstack_ipv6()
            family = socket.AF_INET6 if both else socket.AF_INET
            sock = socket.create_server(("", port), family=family, backlog=2048, dualstack_ipv6=both)
        else:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
            sock = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        taken = getattr(error, "errno", 0) == errno.EADDRINUSE
        reason = "the port is in use" if taken else getattr(error, "strerror", error)
        raise InputError(Problem(f"cannot listen on {host}:{port}: {reason}", "choose another" * taken)) from None
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
    sock.setblocking(False)
    return sock


class _JoinedWrites:
    """A transport that sends what was written to it in one turn of the event loop together, in the next turn.

    uvicorn writes a response's head and body apart, and each write would cost a TLS record and a system call. Under
    load it also pays to decide all the reviews of a turn first, while their code is in the processor's caches.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._unsent = b""
        self.is_closing, self.abort = transport.is_closing, transport.abort

    def write(self, data: bytes) -> None:
        if not self._unsent:
            self._call_soon(self.flush)
        self._unsent += data

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        data, self._unsent = self._unsent, b""
        if data and not self.is_closing():
            self._transport.write(data)


class Connection(HttpToolsProtocol):
    listener: "Listener"
    answered = False
    _header_bytes = 0
    #: What the last sweep saw, and since when.
    _seen: tuple[object, bool] | None = None
    since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if transport.get_extra_info("sslcontext"):
            transport.set_read_buffer_limits(_RECEIVE_BYTES)  # type: ignore[attr-defined]
        self._writes = _JoinedWrites(transport)
        self.transport = cast("asyncio.Transport", self._writes)
        self.since = time.monotonic()
        self.listener.connections.add(self)
        if (names := self.listener.client_names) and names.isdisjoint(_peer_names(transport)):
            self.drop("client_name")
            self.data_received = lambda data: None  # type: ignore[method-assign]

    def connection_lost(self, exc: Exception | None) -> None:
        self.listener.connections.discard(self)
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
        cycle = self.cycle
        in_headers = self.scope is not None and (cycle is None or cycle.scope is not self.scope)
        # The list stands for the request: unlike the cycle it holds no body, and unlike an id it is not reused.
        if self._seen is None or self._seen[0] is not self.headers or self._seen[1] != in_headers:
            self._seen, self.since = (self.headers, in_headers), now
        elif in_headers and now - self.since > HEADER_SECONDS:
            self.drop("header_timeout")
        elif not in_headers and (cycle is None or (cycle.response_complete and not cycle.more_body)):
            if now - self.since > KEEP_ALIVE_SECONDS:
                self.transport.close()
        elif now - self.since > KEEP_ALIVE_SECONDS + 60:
            self.drop("stalled")

    def on_response_complete(self) -> None:
        self.answered = True
        # Otherwise uvicorn would only set a timer for the idle connection, which the sweep makes needless.
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()

    def drop(self, reason: str) -> None:
        self.listener.connections.discard(self)
        self.listener.dropped.labels(reason).inc()
        self.transport.abort()


def _peer_names(transport: asyncio.Transport) -> list[str]:
    peer = transport.get_extra_info("peercert") or {}
    fields = [*(field for part in peer.get("subject", ()) for field in part), *peer.get("subjectAltName", ())]
    return [value for key, value in fields if key in ("commonName", "DNS")]


class Listener:
    """Has the two methods of `asyncio.Server` that uvicorn calls.

    `tls` gives the context for the next connection, which is how certificates change without a restart.
    """

    def __init__(
        self,
        sock: socket.socket,
        config: Config,
        state: ServerState,
        dropped: Counter,
        tls: Callable[[], ssl.SSLContext | None] | None = None,
        client_names: Collection[str] = (),
        capacity: int = MAX_CONNECTIONS,
    ) -> None:
        self.connections: set[Connection] = set()
        self.dropped = dropped
        self.client_names = frozenset(client_names)
        self._socket = sock
        self._config = config
        self._state = state
        self._tls = tls
        self._capacity = capacity
        #: When each began, oldest first.
        self._handshakes: dict[asyncio.Task[None], float] = {}
        self._tasks = [asyncio.create_task(self._accept()), asyncio.create_task(self._sweep())]

    def close(self) -> None:
        for task in (*self._tasks, *self._handshakes):
            task.cancel()
        self._tasks[0].add_done_callback(lambda _: self._socket.close())

    async def wait_closed(self) -> None:
        await asyncio.wait(self._tasks)

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                sock, _ = await loop.sock_accept(self._socket)
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE):
                    self._make_room()
                await asyncio.sleep(0.01)
                continue
            if len(self.connections) + len(self._handshakes) >= self._capacity:
                self._make_room()
            self._handshakes[asyncio.create_task(self._open(sock))] = time.monotonic()

    def _make_room(self) -> None:
        """Turning newcomers away would let idle clients lock the API server out, so the longest idle goes instead.

        Those that have had no answer go first, once there are more of them than ordinary use explains.
        """
        unanswered = [connection for connection in self.connections if not connection.answered]
        crowded = len(unanswered) + len(self._handshakes) > self._capacity // 10
        connection = min(unanswered if crowded else self.connections, key=lambda c: c.since, default=None)
        task, began = next(iter(self._handshakes.items()), (None, 0.0))
        if task and (connection is None or began < connection.since):
            del self._handshakes[task]
            task.cancel()
            self.dropped.labels("capacity").inc()
        elif connection:
            connection.drop("capacity")

    async def _open(self, sock: socket.socket) -> None:
        try:
            context = self._tls and self._tls()
            if self._tls and context is None:
                raise ConnectionError("there is no certificate yet")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                self._connection,
                sock,
                ssl=context,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if context else None,
                # An idle client does not answer a close, and would hold up a stop for the default 30 s.
                ssl_shutdown_timeout=1 if context else None,
            )
        except OSError:
            self.dropped.labels("handshake").inc()
            sock.close()
        finally:
            self._handshakes.pop(cast("asyncio.Task[None]", asyncio.current_task()), None)

    def _connection(self) -> Connection:
        connection = Connection(self._config, self._state, {})
        connection.listener = self
        return connection

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for connection in list(self.connections):
                connection.sweep(now)
