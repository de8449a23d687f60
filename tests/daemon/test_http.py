"""Where `Connection` differs from uvicorn's own protocol, a client sees the same HTTP."""

import asyncio
import contextlib
import socket

import pytest
import uvloop
from prometheus_client import Counter
from starlette.requests import Request
from starlette.responses import Response
from uvicorn import Config
from uvicorn.server import ServerState

from webhook.daemon.http import KEEP_ALIVE_SECONDS, STALLED_SECONDS, Connection, Port

GET = b"GET / HTTP/1.1\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


class Client:
    """One end of a socket pair whose other end is a `Connection` to an application that echoes, or says "ok"."""

    async def open(self, reply=b"ok"):
        async def app(scope, receive, send):
            self.calls += 1
            await Response(await Request(scope, receive).body() or reply)(scope, receive, send)

        self.calls = 0
        ours, theirs = socket.socketpair()
        config = Config(app, ws="none", log_config=None)
        port = Port(app, Counter("dropped", "", ["reason"], registry=None))
        _, self.connection = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: Connection(config, ServerState(), port), theirs
        )
        self.reader, self.writer = await asyncio.open_connection(sock=ours)
        return self


def run(scenario, **options):
    async def main():
        client = await Client().open(**options)
        with contextlib.closing(client.writer):
            await asyncio.wait_for(scenario(client), 20)
        # Apart from this one, at most the port's idle worker is left.
        await asyncio.sleep(0.01)
        assert len(asyncio.all_tasks()) <= 2

    uvloop.run(main())


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        pytest.param(GET, OK, id="get"),
        pytest.param(b"HEAD / HTTP/1.1\r\n\r\n", OK.removesuffix(b"ok"), id="head"),
        pytest.param(b"GET / HTTP/1.0\r\n\r\n", OK.replace(b"\r\n\r\n", b"\r\nconnection: close\r\n\r\n"), id="1.0"),
    ],
)
def test_a_client_that_has_finished_sending_still_gets_its_answer(sent, expected):
    async def scenario(client):
        client.writer.write(sent)
        client.writer.write_eof()
        assert await client.reader.read() == expected

    run(scenario)


def test_a_client_that_asks_is_told_to_continue():
    async def scenario(client):
        client.writer.write(b"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert await client.reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.writer.write(b"hi")
        assert await client.reader.readuntil(b"hi") == OK.replace(b"ok", b"hi")

    run(scenario)


def test_pipelined_requests_wait_for_a_client_that_does_not_read():
    reply = b"a" * 100_000

    async def scenario(client):
        client.writer.write(GET * 200)
        await asyncio.sleep(0.3)
        assert 0 < client.calls < 50
        for _ in range(200):
            await client.reader.readuntil(b"\r\n\r\n")
            assert await client.reader.readexactly(len(reply)) == reply

    run(scenario, reply=reply)


@pytest.mark.parametrize(
    ("sent", "seconds"),
    [
        pytest.param(b"", KEEP_ALIVE_SECONDS, id="never-used"),
        pytest.param(GET, KEEP_ALIVE_SECONDS, id="idle"),
        pytest.param(b"POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na", STALLED_SECONDS, id="in-a-body"),
    ],
)
def test_the_sweep_closes_a_quiet_connection_when_its_time_is_up(sent, seconds):
    async def scenario(client):
        client.writer.write(sent)
        while sent and not client.calls:
            await asyncio.sleep(0.01)
        for now in (0, seconds):
            client.connection.sweep(now)
        assert not client.connection.transport.is_closing()
        client.connection.sweep(seconds + 1)
        assert await client.reader.read() == (OK if sent == GET else b"")

    run(scenario)
