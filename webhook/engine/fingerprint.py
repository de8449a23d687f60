"""Fingerprints: what the update rule compares to tell whether the old object already had a violation."""

from typing import Final

from msgspec import Struct, json

from webhook.base.data import JSON, Path
from webhook.engine.request import Request
from webhook.expr.functions.standard import weigh

_LONGEST_UNHASHED: Final = 256
_encode = json.Encoder(order="sorted", enc_hook=id).encode


class Fingerprint(Struct):
    """Tells a violation from other violations of the same rule."""

    #: The `digest` of each thing that is wrong. The violation is an old one if the old object had them all.
    faults: list[bytes]
    #: The paths of the list items that the violation is about, where they have no name to be known by.
    unnamed: list[Path] = []
    #: The faults lie in the finding's container, or else in the pod as a whole. False if they may lie in any
    #: containers, and tell those apart themselves.
    by_container: bool = True


def digest(request: Request, values: list[JSON]) -> bytes:
    """A short key that is equal for equal values. An `Unknown` is equal only to itself."""
    for value in values:
        if type(value) in (list, dict):
            weigh(request, value)
    text = _encode(_keyed_by_text(values) if request.partial else values)
    request.spend(len(text) // 256)
    if len(text) < _LONGEST_UNHASHED:
        return text
    from hashlib import blake2b  # Imported late to save start-up time.

    return blake2b(text).digest()


def outline(item: JSON) -> bytes:
    """A key for a list item that has no name, such as an Ingress rule: its fields, leaving out nested maps."""
    if type(item) is dict:
        item = {
            key: value
            for key, value in item.items()
            if type(value[0] if type(value) is list and value else value) is not dict
        }
    return _encode(_keyed_by_text(item))


def _keyed_by_text(value: JSON) -> JSON:
    """Turn `Wildcard` keys into plain strings, since the encoder refuses them."""
    if type(value) is dict:
        return {"".join(key): _keyed_by_text(child) for key, child in value.items()}
    return list(map(_keyed_by_text, value)) if type(value) is list else value
