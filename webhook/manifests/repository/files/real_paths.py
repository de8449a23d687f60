"""Resolving the links in paths."""

import os


class RealPaths(dict[str, str]):
    """The real path of each path, by which two names of one file are told to be the same. A folder is resolved once."""

    def __missing__(self, path: str) -> str:
        folder, name = os.path.split(path)
        if "\0" in path:
            real = path
        elif name in ("", ".", "..") or os.path.islink(path):
            real = os.path.realpath(path)
        else:
            real = os.path.join(self[folder], name)
        self[path] = real
        return real


def without_links(path: str, known: RealPaths | None = None) -> str:
    """The path that links lead to. It stays relative if it was."""
    if "\0" in path:
        return path
    real = os.path.realpath(path) if known is None else known[path]
    if real == os.path.abspath(path):
        return os.path.normpath(path)
    return real if os.path.isabs(path) else os.path.relpath(real)
