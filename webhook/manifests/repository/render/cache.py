"""Where fetched things are kept: pinned ones in the user's cache, and the others until the run ends."""

import functools
import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable

from webhook.base.errors import InputError

_home_lock = threading.Lock()
#: By folder, so that two builds do not fetch one thing.
_locks: dict[str, threading.Lock] = {}
#: So that a server that does not answer is waited for once, however many builds need it.
_failures: dict[str, InputError] = {}


def cached(key: tuple[str, ...], pinned: bool, fill: Callable[[str, str], None]) -> str:
    """The folder for `key`. If there is none, `fill` is given an empty one, and another for scratch.

    A folder appears whole or not at all, so runs can share the cache.
    """
    with _home_lock:
        home = _cache_home() if pinned else _for_this_run().name
    entry = os.path.join(home, hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32])
    with _locks.setdefault(entry, threading.Lock()):
        if entry not in _failures and not os.path.isdir(entry):
            try:
                _add(entry, fill)
            except InputError as error:
                _failures[entry] = error
            except OSError as error:
                _failures[entry] = InputError(f"{home} cannot be written ({error.strerror}); set XDG_CACHE_HOME")
        if entry in _failures:
            raise InputError(*_failures[entry].problems)
    return entry


def _add(entry: str, fill: Callable[[str, str], None]) -> None:
    os.makedirs(os.path.dirname(entry), mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=os.path.dirname(entry)) as scratch:
        os.mkdir(content := os.path.join(scratch, "content"))
        fill(content, scratch)
        try:
            os.rename(content, entry)
        except OSError:
            if not os.path.isdir(entry):  # Otherwise another run was quicker.
                raise


def _cache_home() -> str:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "admit", "fetched")


@functools.cache
def _for_this_run() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="admit-fetched-")
