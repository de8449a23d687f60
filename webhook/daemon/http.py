"""uvicorn, set up to serve on our listeners and to drain when it is told to stop."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from webhook.daemon.listener import KEEP_ALIVE_SECONDS, Connection
from webhook.daemon.monitor import Monitor


def uvicorn_config(app: ASGIApp, drain: int) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        # While it lasts every answer closes its connection, so the API server moves to another replica unprompted.
        timeout_lame_duck=drain,
        timeout_graceful_shutdown=30,
    )
    config.load()
    return config


class Server(uvicorn.Server):
    """uvicorn's main loop and shutdown, over listeners of our own."""

    def __init__(self, config: uvicorn.Config, monitor: Monitor) -> None:
        super().__init__(config)
        self._monitor = monitor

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
