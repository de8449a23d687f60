"""Reading input files and standard input, within the size limit, or the drafts that stand in for them."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from typing import BinaryIO, Final

from webhook.base.errors import InputError, Problem
from webhook.base.text import closest
from webhook.documents.limits import MAX_FILE_BYTES

#: The files that make a folder a chart or a kustomization.
CHART: Final = "Chart.yaml"
KUSTOMIZATIONS: Final = ("kustomization.yaml", "kustomization.yml", "Kustomization")
STDIN: Final = "<stdin>"
_TO_READ: Final = os.O_RDONLY | getattr(os, "O_BINARY", 0)

#: What `drafted` puts in the place of files.
_drafts: dict[tuple[int, int] | str, bytes] = {}


@contextlib.contextmanager
def drafted(contents: Mapping[str, bytes]) -> Iterator[None]:
    """While it lasts, these files read as if they had these contents, by whatever name or link they are reached.

    That shows what edits would lead to before any is written. `STDIN` stands for standard input.
    """
    global _drafts
    outer = _drafts
    _drafts = outer | {_draft_key(file): data for file, data in contents.items()}
    try:
        yield
    finally:
        _drafts = outer


def _draft_key(path: str | os.PathLike[str]) -> tuple[int, int] | str:
    if path == STDIN:
        return STDIN
    status = os.stat(path)
    return status.st_dev, status.st_ino


def read_stdin() -> bytes:
    return _drafts[STDIN] if STDIN in _drafts else read_stream(sys.stdin.buffer, STDIN)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        if _drafts and (draft := _drafts.get(_draft_key(path))) is not None:
            return draft
        descriptor = os.open(path, _TO_READ)
        try:
            return _read_open(descriptor, os.fspath(path))
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:
        raise unreadable(os.fspath(path), error) from None


def _read_open(descriptor: int, file: str) -> bytes:
    """A regular file takes one read and no file object, which for a small one would cost as much again."""
    status = os.fstat(descriptor)
    check_size(status.st_size, file)
    if stat.S_ISREG(status.st_mode) and status.st_size:
        if len(data := os.read(descriptor, status.st_size + 1)) == status.st_size:
            return data
        os.lseek(descriptor, 0, os.SEEK_SET)  # It is changing, or its file system gives less at a time.
    with open(descriptor, "rb", buffering=0, closefd=False) as stream:
        return read_stream(stream, file)


def read_stream(stream: BinaryIO, file: str) -> bytes:
    """Read a stream to its end, but no further than the size limit: a pipe may never end."""
    blocks, size = [], 0
    while block := stream.read(2**16):
        blocks.append(block)
        check_size(size := size + len(block), file)
    return b"".join(blocks)


def check_size(size: int, file: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(Problem(f"larger than {MAX_FILE_BYTES >> 20} MiB", "split it into several files", file))


def unreadable(path: str, error: OSError | ValueError) -> InputError:
    if not isinstance(error, OSError):
        return InputError(Problem("no file can have this name", "it holds a NUL or an invalid character", path))
    folder, name = os.path.split(path)
    help = ""
    if isinstance(error, FileNotFoundError):
        if os.path.islink(path):
            help = "it is a link to something that does not exist"
        elif os.access(folder or ".", os.R_OK) and (match := closest(name, os.listdir(folder or "."), 0.8)):
            help = f'did you mean "{os.path.join(folder, match)}"?'
    return InputError(Problem((error.strerror or "cannot be read").lower(), help, path))
