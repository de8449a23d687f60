"""What keeps one request from costing the others: limits on bodies, and threads for costly work."""

import asyncio
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Final, TypeVar

from msgspec import Struct
from starlette.types import Message, Receive, Scope

from webhook.documents.limits import decoded_size

T = TypeVar("T")

MIB: Final = 1024 * 1024
#: An API server takes 3 MiB, escapes some characters to 6 bytes, and adds the old object.
MAX_BODY_BYTES: Final = 48 * MIB
#: As `decoded_size` estimates it. An update of any object of 1.5 MiB, the most that etcd stores, stays within this.
MAX_DECODED_BYTES: Final = 160 * MIB
#: Names are kept, and logged, as text. Those of most kinds have at most 253 characters.
MAX_NAME_LENGTH: Final = 4096
#: The total of the bodies that are arriving, or whose reviews wait for a lane or a look-up.
MAX_BYTES_IN_FLIGHT: Final = 64 * MIB
#: Bodies up to `_ORDINARY_BYTES` have this much more, so that large ones cannot shut them out.
_RESERVED_BYTES: Final = 16 * MIB
_ORDINARY_BYTES: Final = 64 * 1024
#: What a review that waits takes besides its body. The limit on connections misses one whose client has gone.
_BYTES_PER_REVIEW: Final = 8 * 1024
#: A body's first piece grows to at least this length, so that it holds the uid.
_START_BYTES: Final = 1024
#: Reviews in the queue of one lane.
MAX_WAITING: Final = 64

#: A review is decided on the event loop if its object and body are at most this long, and no rule exceeds this budget.
QUICK_OBJECT_BYTES: Final = 256 * 1024
QUICK_BODY_BYTES: Final = 2 * QUICK_OBJECT_BYTES
QUICK_BUDGET: Final = 20_000
#: A review that decodes to more waits with the costly ones, so that only one such is decoded at a time.
QUICK_DECODED_BYTES: Final = 24 * MIB


class Refused(Exception):
    """A limit keeps a review from being decided. `code` is an HTTP status."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class BodyPool(Struct):
    """The limits on the bodies of one endpoint, each and together, and how much they hold now."""

    max_body: int
    max_total: float = math.inf
    total: int = 0


class Body:
    """The body of one HTTP request. Call `release` afterwards if its pool is shared."""

    def __init__(self, pool: BodyPool, first: Message) -> None:
        chunk: bytes = first.get("body", b"")
        #: The body, if all of it came with the first message.
        self.whole = None if first.get("more_body") else chunk
        self._pool, self._chunks, self._size, self._held = pool, [chunk], len(chunk), 0

    async def read(self, scope: Scope, receive: Receive) -> bytes:
        """Wait for the rest of the body, and return all of it. Raises `Refused`."""
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        chunks, more = self._chunks, self.whole is None
        self.hold(declared)
        while more:
            message = await receive()
            if message["type"] != "http.request":
                raise Refused(400, "the connection closed before the body was complete")
            chunk, more = message["body"], message.get("more_body", False)
            # Short pieces are joined, since each would cost more than its bytes.
            chunks.append(chunks.pop() + chunk if len(chunks[-1]) < _START_BYTES else chunk)
            self._size += len(chunk)
            self.hold(declared)
        chunks[:] = [b"".join(chunks)]
        return chunks[0]

    def hold(self, declared: int = 0) -> None:
        """Count the body against its pool, as it must be while its request waits. Raises `Refused` past a limit."""
        pool, size = self._pool, self._size
        self.release()
        self._held = _BYTES_PER_REVIEW + size
        pool.total += self._held
        if not size:
            return  # A refusal needs the uid, so it waits for the first bytes.
        if max(size, declared) > pool.max_body:
            raise Refused(413, f"it is larger than {pool.max_body // MIB} MiB")
        if pool.total > pool.max_total + (_RESERVED_BYTES if size <= _ORDINARY_BYTES else 0):
            raise Refused(429, "too many large requests are under way; try again")

    def release(self) -> None:
        self._pool.total -= self._held
        self._held = 0

    def find_uid(self) -> str | None:
        """The uid of a review that cannot be decoded, from its first bytes, where the API server puts it."""
        match = re.search(rb'"request"\s*:\s*\{\s*"uid"\s*:\s*"([\w.:-]{1,128})"', self._chunks[0][:_START_BYTES])
        return match[1].decode() if match else None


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


class Capacity:
    """The memory and the threads that all of a server's reviews share."""

    def __init__(self) -> None:
        self.bodies = BodyPool(MAX_BODY_BYTES, MAX_BYTES_IN_FLIGHT)
        # Apart, so that a review that is only large does not wait behind those that use up their budget.
        self.large, self.costly = Lane("large"), Lane("costly")
