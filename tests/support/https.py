"""A small HTTPS client for loopback servers: one kept-alive connection per thread, and no retries."""

import http.client
import json
import select
import threading
from typing import NamedTuple


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def ok(self):
        return self.status < 300

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def warnings(self):
        """The API server's Warning headers."""
        return self.headers.get_all("Warning") or []


class Https:
    def __init__(self, port, context):
        self.port = port
        self.context = context
        self._local = threading.local()

    def request(self, method, path, body=None, headers=None):
        """`body` is bytes, or anything to send as JSON."""
        connection = getattr(self._local, "connection", None)
        if connection is None:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.context, timeout=60)
            self._local.connection = connection
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # An idle connection is readable only if the server has closed it.
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        try:
            connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ConnectionError(f"{method} {path}: {error!r}") from error
