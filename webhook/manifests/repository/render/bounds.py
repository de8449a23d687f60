"""What a build may read: the repository, or inside a fetched base, that base."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from msgspec import Struct, field

from webhook.base.errors import InputError, Problem
from webhook.documents import read_bytes
from webhook.documents.files import unreadable
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.files.real_paths import RealPaths, without_links
from webhook.manifests.repository.packages.kustomization import Kustomization, kustomization_file, read_kustomization

_CONFINED: Final = "a build reads nothing outside the repository, nor in .git, by a path or through a link"


class Bounds(Struct, frozen=True):
    contains: Callable[[str], bool]
    #: In a fetched base, the place in the repository that asks for it. Reports name that, and not the cache.
    asked: Place | None = None
    #: In a fetched base, the folder of its git repository.
    fetched: str = ""
    real: RealPaths = field(default_factory=RealPaths)

    def check(self, path: str, place: Place | None = None) -> None:
        """Raises `InputError` unless `path`, which is named at `place`, exists and may be read."""
        if not self.contains(path):
            message, help = "lies outside the repository", _CONFINED
        elif not os.path.exists(path):
            message, help = "does not exist", unreadable(path, FileNotFoundError()).problems[0].help
        elif not (os.path.isfile(path) or os.path.isdir(path)):
            message, help = "is neither a file nor a folder", ""
        else:
            return
        raise mistake(place, f"{path} {message}", help) if place else InputError(Problem(f"this {message}", help, path))

    def read(self, path: str, place: Place | None = None) -> bytes:
        self.check(path, place)
        if place and os.path.isdir(path):
            raise mistake(place, f"{path} is a folder, and a file is needed here")
        return read_bytes(path)

    def kustomization(self, folder: str) -> Kustomization:
        self.check(folder)
        if file := kustomization_file(folder):
            self.check(file)
        return read_kustomization(folder)

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Moves the problems in a fetched base to the line that asks for it."""
        try:
            yield
        except InputError as error:
            error.problems = list(map(self._moved, error.problems))
            raise

    def _moved(self, problem: Problem) -> Problem:
        if not (self.asked and self.fetched and self.contains(problem.file)):
            return problem
        where = problem.file + (f":{problem.line}" if problem.line else "")
        texts = (f"in the remote base, {where}: {problem.message}", problem.help)
        message, help = (text.replace(self.fetched + os.sep, "") for text in texts)
        return mistake(self.asked, message, help).problems[0]

    def source(self, path: str) -> str:
        """The file that reports name for what `path` holds."""
        return self.asked.document.file if self.asked else without_links(path, self.real)
