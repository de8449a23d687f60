"""JSON from a registry, a helper or a file of credentials. A decoder's error is dropped, as it may quote a secret."""

from typing import TypeVar

import msgspec

_T = TypeVar("_T")


def json_as(shape: type[_T], content: bytes | str | msgspec.Raw, *, strict: bool = True) -> _T | None:
    """None unless the content is JSON of that shape. Without `strict`, a number may be written as a string."""
    try:
        return msgspec.json.decode(content, type=shape, strict=strict)
    except (ValueError, RecursionError):
        return None
