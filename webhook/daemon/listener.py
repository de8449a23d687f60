"""Listening on ports: accepting connections, within limits on handshakes and on their number, and draining them."""

import asyncio
import contextlib
import errno
import logging
import signal
import socket
import ssl
import time
from collections.abc import Callable, Collection, Iterator
from typing import Final, TypeAlias, cast

import uvicorn
from starlette.applications import Starlette
from starlette.types import ASGIApp

from webhook.base.errors import InputError, Problem
from webhook.daemon.http import KEEP_ALIVE_SECONDS, RECEIVE_BYTES, Connection, Port
from webhook.daemon.log import Log
from webhook.daemon.monitor import Monitor

HANDSHAKE_SECONDS: Final = 10
MAX_CONNECTIONS: Final = 1000
MAX_MONITOR_CONNECTIONS: Final = 100

#: Gives the context for the next connection, which is how certificates change without a restart.
ContextSource: TypeAlias = Callable[[], ssl.SSLContext | None]


def bind(host: str, port: int) -> socket.socket:
    """A listening socket. A host of `*` is every IPv4 and IPv6 address."""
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
        reason, hint = getattr(error, "strerror", error), ""
        if getattr(error, "errno", 0) == errno.EADDRINUSE:
            reason, hint = "the port is in use", "choose another"
        raise InputError(Problem(f"cannot listen on {host}:{port}: {reason}", hint)) from None
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BYTES)
    sock.setblocking(False)
    return sock


class Server(uvicorn.Server):
    """uvicorn's main loop and shutdown, over listeners of our own."""

    def __init__(self, monitor: Monitor, drain: int = 0) -> None:
        """After a signal it goes on serving for `drain` seconds."""
        self._monitoring = Starlette(routes=monitor.routes())
        config = uvicorn.Config(
            self._monitoring,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            # While it lasts every answer closes its connection, so the API server moves to another replica unprompted.
            timeout_lame_duck=drain,
            timeout_graceful_shutdown=30,
        )
        super().__init__(config)
        self.servers = []
        self._monitor = monitor
        logger = logging.getLogger("uvicorn")
        logger.handlers, logger.propagate = [_ToLog(monitor.log)], False

    def listen(self, sock: socket.socket, app: ASGIApp, tls: ContextSource, client_names: Collection[str]) -> None:
        """Serve `app` over TLS. With `client_names`, only to clients whose certificate has one of them."""
        port = Port(app, self._monitor.dropped, frozenset(client_names))
        self._monitor.connections.set_function(lambda: len(port.connections))
        self.servers.append(cast("asyncio.Server", _Listener(self, sock, port, MAX_CONNECTIONS, tls)))

    def listen_for_monitoring(self, sock: socket.socket) -> None:
        """Serve health, readiness and metrics over plain HTTP."""
        port = Port(self._monitoring, self._monitor.dropped)
        self.servers.append(cast("asyncio.Server", _Listener(self, sock, port, MAX_MONITOR_CONNECTIONS)))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.started = True

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's own raises the signal again when it is done, which would make a clean stop look like a crash.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        yield

    def _stop(self) -> None:
        self.force_exit, self.should_exit = self.should_exit, True
        self._monitor.draining = True
        self._monitor.log.event("draining", seconds=self.config.timeout_lame_duck)


class _ToLog(logging.Handler):
    """Sends uvicorn's errors to our log, so that a blocked pipe cannot stall the server."""

    def __init__(self, log: Log) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.event("server_error", error=self.format(record))


class _Listener:
    """Accepts the connections of one socket. It has the two methods of `asyncio.Server` that uvicorn calls."""

    def __init__(
        self, server: Server, sock: socket.socket, port: Port, capacity: int, tls: ContextSource | None = None
    ) -> None:
        self._socket, self._capacity, self._tls = sock, capacity, tls
        self._connections, self._dropped = port.connections, port.dropped
        self._connection = lambda: Connection(server.config, server.server_state, port)
        #: When each handshake began, oldest first.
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
            if len(self._connections) + len(self._handshakes) >= self._capacity:
                self._make_room()
            self._handshakes[asyncio.create_task(self._open(sock))] = time.monotonic()

    def _make_room(self) -> None:
        """Close the longest idle connection. Turning newcomers away would let idle clients lock the API server out.

        Connections that never had an answer go first, once they are more than a tenth of the capacity.
        """
        unanswered = [connection for connection in self._connections if not connection.answered]
        crowded = len(unanswered) + len(self._handshakes) > self._capacity // 10
        connection = min(unanswered if crowded else self._connections, key=lambda c: c.since, default=None)
        task, began = next(iter(self._handshakes.items()), (None, 0.0))
        if task and (connection is None or began < connection.since):
            del self._handshakes[task]
            task.cancel()
            self._dropped.labels("capacity").inc()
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
            self._dropped.labels("handshake").inc()
            sock.close()
        finally:
            self._handshakes.pop(cast("asyncio.Task[None]", asyncio.current_task()), None)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for connection in list(self._connections):
                connection.sweep(now)
