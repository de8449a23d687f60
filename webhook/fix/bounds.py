"""Which files may be edited."""

import os
from collections.abc import Sequence
from functools import cache

from webhook.base.errors import InputError
from webhook.documents import decode
from webhook.documents.editing import obstacle
from webhook.documents.files import STDIN
from webhook.manifests.forms.other_tools import CIPHERTEXT
from webhook.manifests.pieces import TEMPLATE_SUFFIXES, cut
from webhook.manifests.repository.files.real_paths import RealPaths
from webhook.manifests.repository.files.tree import Repository, folders_up_from


class Bounds:
    """The files at and below `paths`, less those that are excluded. With `writes` they must also be writable."""

    def __init__(self, paths: Sequence[str], exclude: Sequence[str], writes: bool) -> None:
        self.real, self._writes = RealPaths(), writes
        paths = [path for path in paths if path != "-" and "\0" not in path]
        # A folder may be named through a link, but naming a link to a file does not name that file.
        self._named = {self.real[path] for path in paths if os.path.isdir(path) or not os.path.islink(path)}
        self._repositories = Repository.all_around(paths, exclude) if exclude else []
        self._takes_stdin = not paths
        self._is_below_paths = cache(lambda folder: not self._named.isdisjoint(folders_up_from(folder)))

    def name_of(self, file: str) -> str:
        """The one name of a file, however it was reached."""
        return file if file == STDIN else self.real[file]

    def refusal(self, file: str) -> str:
        """Why a file must be left alone whatever it holds, or nothing."""
        if file == STDIN:
            return "" if self._takes_stdin else "it comes from standard input"
        real = self.real[file]
        if not os.path.isfile(real):
            return f"{file} is not a regular file"
        if not (real in self._named or self._is_below_paths(os.path.dirname(real))):
            return f"{file} {'lies' if real == os.path.abspath(file) else 'leads'} outside the paths given"
        if any(each.is_excluded(file) for each in self._repositories):
            return f"{file} is excluded"
        reason = obstacle(real) if self._writes else ""
        return reason and f"{file} cannot be written: {reason}"


def content_refusal(file: str, data: bytes) -> str:
    """Why a file that holds this must be left alone, or nothing."""
    text = decode(data)
    if CIPHERTEXT in text:
        return f"{file} is encrypted"
    try:
        has_tags = ("{{" in text or "{%" in text) and any(piece.form == "template" for piece in cut(text, file))
    except InputError:
        has_tags = True
    return f"{file} is a template" if has_tags or file.endswith(TEMPLATE_SUFFIXES) else ""
