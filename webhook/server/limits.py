"""What keeps one request from costing the others: limits on bodies, and threads for costly work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final, TypeVar

from starlette.types import Receive

from webhook.documents.limits import decoded_size

T = TypeVar("T")

MIB: Final = 1024 * 1024
#: An API server takes 3 MiB, escapes some characters to 6 bytes, and adds the old object.
MAX_BODY_BYTES: Final = 48 * MIB
#: By `decoded_size`. An update of the 1.5 MiB that etcd stores stays within this in any shape.
MAX_DECODED_BYTES: Final = 160 * MIB
#: Names are kept, and logged, as text. Those of most kinds have at most 253 characters.
MAX_NAME_LENGTH: Final = 4096
#: Of all the bodies that are arriving, waiting or being judged.
MAX_BYTES_IN_FLIGHT: Final = 64 * MIB
#: Bodies up to `_ORDINARY_BYTES` have this much more, so that large ones cannot shut them out.
_RESERVED_BYTES: Final = 16 * MIB
_ORDINARY_BYTES: Final = 64 * 1024
#: What a review that waits takes besides its body. Its connection may be gone, so their limit does not bound it.
_BYTES_PER_REVIEW: Final = 8 * 1024
MAX_WAITING: Final = 64

#: A review is decided on the event loop if its object and body are at most this long, and no rule exceeds this budget.
QUICK_OBJECT_BYTES: Final = 256 * 1024
QUICK_BODY_BYTES: Final = 2 * QUICK_OBJECT_BYTES
QUICK_BUDGET: Final = 20_000
#: A review that decodes to more waits with the costly ones, so that only one such is decoded at a time.
QUICK_DECODED_BYTES: Final = 24 * MIB


class Refused(Exception):
    """A limit keeps a review from being judged."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Bodies:
    """Collects the bodies of reviews, and keeps their total within bounds."""

    def __init__(self) -> None:
        self._in_flight = 0

    async def read(self, chunks: list[bytes], more: bool, declared: int, receive: Receive) -> bytes:
        """Adds the rest of a body to its first chunk. Whatever happens, call `release` with `chunks` afterwards."""
        size = len(chunks[0])
        self._in_flight += _BYTES_PER_REVIEW + size
        while True:
            # A refusal needs the uid, so it waits for the first bytes.
            if size and max(size, declared) > MAX_BODY_BYTES:
                raise Refused(413, f"it is larger than {MAX_BODY_BYTES // MIB} MiB")
            if size and self._in_flight > MAX_BYTES_IN_FLIGHT + (_RESERVED_BYTES if size <= _ORDINARY_BYTES else 0):
                raise Refused(429, "too many large requests are under way; try again")
            if not more:
                chunks[:] = [b"".join(chunks)]
                return chunks[0]
            message = await receive()
            if message["type"] != "http.request":
                raise Refused(400, "the connection closed before the body was complete")
            chunk, more = message["body"], message["more_body"]
            # Short pieces are joined, since each would cost more than its bytes.
            chunks.append(chunks.pop() + chunk if len(chunks[-1]) < 1024 else chunk)
            self._in_flight += len(chunk)
            size += len(chunk)

    def release(self, chunks: list[bytes]) -> None:
        self._in_flight -= _BYTES_PER_REVIEW + sum(map(len, chunks))


def weigh_body(body: bytes, limit: int = MAX_DECODED_BYTES) -> int:
    """The bytes that a body may take once decoded. Raises `Refused` past the limit."""
    size = decoded_size(body)
    if size > limit:
        raise Refused(413, f"it would take more than {limit // MIB} MiB once decoded")
    return size


class Lane:
    """One thread with a bounded queue. The interpreter shares its time with the event loop."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, name)
        self._waiting = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= MAX_WAITING:
            raise Refused(429, "too many costly requests are waiting; try again")
        self._waiting += 1
        # The executor keeps cancelled work in its queue until its turn, and would keep the body with it.
        held = [work]
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, lambda: held[0]())
        finally:
            self._waiting -= 1
            held.clear()
