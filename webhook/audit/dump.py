"""Scanning dumps: files, folders and standard input that hold the output of `kubectl get -o yaml` or `-o json`."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Final

from webhook.audit.dump_chunks import chunks_of
from webhook.audit.scan import Kind, Scan
from webhook.data import Object, dig
from webhook.engine.request import Target
from webhook.engine.world import Undecided
from webhook.errors import InputError, Problem
from webhook.kube.kinds import plural
from webhook.manifests.inputs import STDIN, Inputs, Piece
from webhook.manifests.manifest import Manifest, NotAnObjectError
from webhook.manifests.requests import Scenario
from webhook.manifests.world import OfflineWorld
from webhook.yamlio import find_files

_MAX_PROBLEMS: Final = 100


class Dumps(contextlib.ExitStack):
    """Can be read many times, a piece at a time. What comes from a pipe is kept in a private file meanwhile."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__()
        self.files = find_files(path for path in paths if path != "-") + [STDIN] * ("-" in paths)
        #: The files that were found and not named, which may be something other than dumps.
        self.optional = set(self.files) - {*paths, STDIN}
        self._copies: dict[str, str] = {}

    def pieces(self, file: str) -> Iterator[Piece]:
        """Raises `InputError`."""
        name = os.fsencode(file).decode(errors="replace")
        try:
            if file not in self._copies and (file == STDIN or not os.path.isfile(file)):
                copy = self.enter_context(tempfile.NamedTemporaryFile(prefix="admit-"))  # noqa: SIM115
                with open(sys.stdin.fileno() if file == STDIN else file, "rb", closefd=file != STDIN) as pipe:
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                self._copies[file] = copy.name
            with open(self._copies.get(file, file), "rb") as stream:
                yield from map(Piece, chunks_of(stream, name))
        except OSError as error:
            raise InputError(Problem((error.strerror or "cannot be read").lower(), file=name)) from None

    def of_kind(self, kind: str) -> Iterator[Object]:
        for file in self.files:
            with contextlib.suppress(InputError):  # The scan itself reports it.
                for piece in self.pieces(file):
                    yield from Inputs([piece]).of_kind(kind)


class _DumpWorld(OfflineWorld):
    """A kind that is in the dumps at all is taken to be there in full."""

    def _require(self, group: str, kind: str, what: str) -> None:
        if not self.known(group, kind):
            resource = f"{plural(kind)}.{group}".rstrip(".")
            raise Undecided(what, f"add a dump with --from: kubectl get {resource} -A -o json")


def scan_dumps(
    paths: Sequence[str], scan: Scan, now: float, progress: Callable[[str, int, int], object]
) -> list[Problem]:
    """Returns what could not be read. The rest is still judged."""
    problems: list[Problem] = []
    with Dumps(paths) as dumps:
        judge = _Judge(scan, _DumpWorld(alongside=dumps.of_kind, now=now))
        for file in dumps.files:
            strays: list[Problem] = []
            done = 0
            try:
                for piece in dumps.pieces(file):
                    for found in piece.read(positions=True):
                        error = found if isinstance(found, InputError) else judge(found)
                        done += not isinstance(found, NotAnObjectError)
                        if error and len(problems) + len(strays) < _MAX_PROBLEMS:
                            (strays if isinstance(error, NotAnObjectError) else problems).extend(error.problems)
                    progress(piece.chunk.file, done, 0)
            except InputError as error:
                problems += error.problems
            if done or file not in dumps.optional:
                problems += strays
    return problems


class _Judge:
    def __init__(self, scan: Scan, world: OfflineWorld) -> None:
        self._scan, self._world = scan, world
        self._scenario = Scenario(world)
        self._kinds: dict[tuple[str, str], Kind] = {}

    def __call__(self, manifest: Manifest) -> InputError | None:
        obj = manifest.value
        types = obj["apiVersion"], obj["kind"]
        kind = self._kinds.get(types) or self._kinds.setdefault(types, Kind(self._scan, Target.of(*types)))
        if type(obj.get("metadata")) is not dict:
            return InputError(manifest.problem(("metadata",), "this object has no metadata")) if kind.plans else None
        if kind.plans and not dig(obj, ("metadata", "uid")):
            # It may never have been stored, and then lacks what the API server fills in.
            try:
                obj = self._scenario.request(manifest).subject
            except InputError as error:
                return error
        if key := kind.key(obj):
            self._world.subject = key
            kind.judge(key, obj, self._world, manifest.file, lambda: manifest.line)
        return None
