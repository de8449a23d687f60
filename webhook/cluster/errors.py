"""A failed call to the API server, apart from the client so that catching it imports nothing."""

from webhook.data import Object


class ClusterError(Exception):
    def __init__(self, message: str, status: int = 0, body: Object | None = None) -> None:
        super().__init__(message)
        #: The HTTP status, or 0 if no usable answer came.
        self.status = status
        #: The server's Status object, if it sent one.
        self.body = body or {}
