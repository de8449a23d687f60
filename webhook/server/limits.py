"""What keeps one request from costing the others: limits on bodies, and threads for costly work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final, TypeVar

from starlette.types import Receive

T = TypeVar("T")

MIB: Final = 1024 * 1024
#: An API server takes 3 MiB, escapes some characters to 6 bytes, and adds the old object.
MAX_BODY_BYTES: Final = 48 * MIB
#: Of `{`, `[` and `,` in one body. Decoded, each can cost 70 bytes; an API server cannot send this many.
MAX_VALUES: Final = 5_000_000
MAX_BYTES_IN_FLIGHT: Final = 96 * MIB
#: This much of each body does not count as in flight, so that large ones cannot shut out ordinary ones.
_FREE_BYTES: Final = 64 * 1024
MAX_WAITING: Final = 64

#: A review is decided on the event loop if its object is at most this long and each rule stays within this budget.
QUICK_OBJECT_BYTES: Final = 256 * 1024
QUICK_BUDGET: Final = 20_000


class Refused(Exception):
    """A limit keeps a review from being judged."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Bodies:
    """Collects the bodies that do not arrive in one piece, and keeps their total within bounds."""

    def __init__(self) -> None:
        self._in_flight = 0

    async def read(self, chunks: list[bytes], declared: int, receive: Receive) -> bytes:
        """Adds the rest of a body to its first chunk. Whatever happens, call `release` with `chunks` afterwards."""
        size, more = len(chunks[0]), True
        self._in_flight += max(0, size - _FREE_BYTES)
        while more:
            if max(size, declared) > MAX_BODY_BYTES and size:
                raise Refused(413, f"it is larger than {MAX_BODY_BYTES // MIB} MiB")
            if size > _FREE_BYTES and self._in_flight > MAX_BYTES_IN_FLIGHT:
                raise Refused(429, "too many large requests are under way; try again")
            message = await receive()
            if message["type"] != "http.request":
                raise Refused(400, "the connection closed before the body was complete")
            chunk, more = message["body"], message["more_body"]
            chunks.append(chunk)
            self._in_flight += max(0, size + len(chunk) - _FREE_BYTES) - max(0, size - _FREE_BYTES)
            size += len(chunk)
        chunks[:] = [b"".join(chunks)]
        if size > MAX_BODY_BYTES:
            raise Refused(413, f"it is larger than {MAX_BODY_BYTES // MIB} MiB")
        return chunks[0]

    def release(self, chunks: list[bytes]) -> None:
        self._in_flight -= max(0, sum(map(len, chunks)) - _FREE_BYTES)


def require_few_values(body: bytes) -> None:
    if len(body) > MAX_VALUES and sum(map(body.count, (b"{", b"[", b","))) > MAX_VALUES:
        raise Refused(413, f"it holds more than {MAX_VALUES:,} values")


class Lane:
    """One thread with a bounded queue. The interpreter shares its time with the event loop."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, name)
        self._waiting = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= MAX_WAITING:
            raise Refused(429, "too many costly requests are waiting; try again")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._waiting -= 1
