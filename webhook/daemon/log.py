"""JSON lines on standard output, written in batches by a thread, so that a blocked pipe delays no review."""

import os
import threading
from collections import deque
from datetime import UTC, datetime
from typing import Final

from msgspec import json

#: Lines that arrive while this much is waiting are dropped, and counted.
MAX_WAITING_BYTES: Final = 8 * 1024 * 1024
_BATCH_SECONDS: Final = 0.02
_encode: Final = json.Encoder(enc_hook=str).encode


class Log:
    def __init__(self, descriptor: int = 1) -> None:
        self.dropped = 0
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._queued = self._written = 0
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def event(self, name: str, /, **fields: object) -> None:
        if self._queued - self._written > MAX_WAITING_BYTES:
            self.dropped += 1
            return
        line = _encode({"time": datetime.now(UTC), "event": name, **fields})
        self._queued += len(line) + 1
        self._lines.append(line)
        if not self._wake.is_set():
            self._wake.set()

    def close(self) -> None:
        """Write what is waiting, unless the pipe is blocked."""
        self._closing.set()
        self._wake.set()
        self._thread.join(2)

    def _write(self) -> None:
        while self._lines or not self._closing.is_set():
            if not self._closing.is_set():
                self._wake.wait()
            self._closing.wait(_BATCH_SECONDS)
            self._wake.clear()
            lines = [self._lines.popleft() for _ in range(len(self._lines))]
            batch = rest = memoryview(b"\n".join([*lines, b""]))
            try:
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
            except OSError:
                self.dropped += len(lines)
            self._written += len(batch)
