"""Refuses a key with no value, as an empty template variable leaves it, where ignoring it would widen a match."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import DecodeError, json

from webhook.base.data import JSON, Path, children, dig
from webhook.base.errors import raise_all
from webhook.documents import Document
from webhook.kube.kinds import LAST_APPLIED


def refuse_blanks(document: Document, widens: Callable[[Path], bool]) -> None:
    """Raises `InputError` for each blank key at a path for which `widens` is true.

    `kubectl apply` removes blank keys from what it sends, so its own copy of what was written is searched too.
    """
    versions = [document.value]
    if type(applied := dig(document.value, LAST_APPLIED)) is str:
        with suppress(DecodeError, RecursionError):
            versions.append(json.decode(applied))
    blank = dict.fromkeys(path for version in versions for path in _blanks(dig(version, ("spec",)), ("spec",)))
    help = "give it a value, or remove the key if it is meant to narrow nothing"
    refused = (path for path in blank if widens(path) and dig(document.value, path) is None)
    raise_all(document.problem(path, f'"{path[-1]}" is blank', help, key=True) for path in refused)


def _blanks(value: JSON, path: Path) -> Iterator[Path]:
    if value is None and type(path[-1]) is str:
        yield path
    for step, child in children(value):
        yield from _blanks(child, (*path, step))
