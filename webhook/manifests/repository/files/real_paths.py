"""Resolving the links in many paths at little cost."""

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
