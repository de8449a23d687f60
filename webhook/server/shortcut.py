"""Answers an ordinary review straight from the connection's read callback.

uvicorn's way to an ASGI application costs a scope, a task, a timer and two TLS writes, which is more than judging
the review. Here a second parser watches for one whole POST to /validate. Anything else, and any review that cannot
be answered at once, is replayed to uvicorn byte for byte, so that this changes nothing but speed.
"""

import math
from collections.abc import Callable
from typing import Any, Final

import httptools

from webhook.daemon.listener import KEEP_ALIVE_SECONDS, Connection

#: What is held here is outside the limits on bodies, and each connection may hold it twice.
_MAX_BYTES: Final = 64 * 1024
_START: Final = (b"POST /validate?", b"POST /validate ")
_OK: Final = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class _Watcher:
    """Has no callbacks for the URL or headers, which spares httptools from building them."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        #: For each message that has begun, whether it has ended and leaves the connection open.
        self.messages: list[bool] = []
        self.on_body = self.parts.append
        self.parser = httptools.HttpRequestParser(self)

    def on_message_begin(self) -> None:
        self.messages.append(False)

    def on_message_complete(self) -> None:
        if self.parser.should_keep_alive() and self.parser.get_http_version() == "1.1":
            self.messages[-1] = True
        else:
            self.messages.append(False)


class ShortcutConnection(Connection):
    def __init__(self, answer_at_once: Callable[[bytes], bytes | None], *arguments: Any) -> None:
        """`answer_at_once` gives the body of the answer to a review, or None if that takes waiting or is no 200."""
        super().__init__(*arguments)
        self._answer_at_once = answer_at_once
        self._watcher: _Watcher | None = None
        #: What has come of the current request, and is not yet known to uvicorn.
        self._held = b""

    def _idle(self) -> bool:
        """Whether uvicorn is between requests."""
        cycle = self.cycle
        return self.scope is None or (
            cycle is not None and cycle.scope is self.scope and cycle.response_complete and not cycle.more_body
        )

    def data_received(self, data: bytes) -> None:
        if not (self._held or (data.startswith(_START) and self._idle())):
            return super().data_received(data)
        self._held += data
        watcher = self._watcher
        if watcher is None:
            watcher = self._watcher = _Watcher()
        try:
            watcher.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            return self._replay()
        parts, messages = watcher.parts, watcher.messages
        if not parts or len(messages) != 1 or len(self._held) > _MAX_BYTES:
            return self._replay()
        if not messages[0]:
            return None
        # A deadline is set while the server drains, and uvicorn then closes the connection after its answer.
        if self.deadline != math.inf or self.flow.write_paused:
            return self._replay()
        answer = self._answer_at_once(b"".join(parts))
        if answer is None:
            return self._replay()
        self.transport.write(_OK % (len(answer), answer))
        parts.clear()
        messages.clear()
        # A new list of headers is how the sweep sees that the connection has moved on.
        self._held, self.headers, self.answered = b"", [], True
        if self.timeout_keep_alive_task is not None:
            self._unset_keepalive_if_required()
        return None

    def _replay(self) -> None:
        held = self._held
        self._forget()
        if held and not self.transport.is_closing():
            super().data_received(held)

    def _forget(self) -> None:
        if self._watcher:
            # The two refer to each other, and a busy server makes so little garbage that it seldom collects any.
            del self._watcher.parser
        self._held, self._watcher = b"", None

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def sweep(self, now: float) -> None:
        if self._held:
            self._replay()
        super().sweep(now)
        # uvicorn's own timer starts only after one of its answers.
        if now - self.since > KEEP_ALIVE_SECONDS and self._idle():
            self.transport.close()

    def shutdown(self) -> None:
        self._replay()
        super().shutdown()
