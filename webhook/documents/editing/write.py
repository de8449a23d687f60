"""Puts an edited file in the place of the one that was read."""

import os
import stat

from webhook.base.atomic import write_atomically
from webhook.documents.editing.file import EditError
from webhook.documents.files import read_bytes


def rewrite(file: str, before: bytes, after: bytes) -> None:
    """Replace a file's content in one step, keeping its mode and owner. Raises `InputError`.

    A symbolic link is refused: the caller knows where it may write, and can resolve the link first.
    """
    try:
        status = os.lstat(file)
        reason = _obstacle(file, status, before)
        if not reason:
            write_atomically(file, after, stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid))
            return
    except OSError as error:
        reason = _reason(error)
    raise EditError(reason, file, None)


def obstacle(file: str, before: bytes | None = None) -> str:
    """Why a file cannot be rewritten, or nothing. `before` is the content that it must still have."""
    try:
        return _obstacle(file, os.lstat(file), before)
    except FileNotFoundError:
        return "it no longer exists"
    except OSError as error:
        return _reason(error)


def _reason(error: OSError) -> str:
    return (error.strerror or "it cannot be written").lower()


def _obstacle(file: str, status: os.stat_result, before: bytes | None) -> str:
    if stat.S_ISLNK(status.st_mode):
        return "it is a symbolic link"
    if not stat.S_ISREG(status.st_mode):
        return "it is not a regular file"
    if status.st_nlink > 1:
        return "it has another hard link, which would keep the old text"
    if not (status.st_mode & 0o222 and os.access(file, os.W_OK)):
        return "it is read-only"
    if not os.access(os.path.dirname(file) or ".", os.W_OK):
        return "its folder is read-only"
    return "it has changed since it was read" if before is not None and read_bytes(file) != before else ""
