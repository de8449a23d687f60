"""Scanning dumps: files, folders and standard input that hold the output of `kubectl get -o yaml` or `-o json`."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, Final

from webhook.audit.scan.kind_scan import KindScan
from webhook.audit.scan.scan import OnProgress, Scan
from webhook.audit.sources.dump_chunks import chunks_of
from webhook.base.data import Object, dig
from webhook.base.errors import InputError, Problem
from webhook.documents import find_files
from webhook.documents.files import STDIN, unreadable
from webhook.engine.lookups import UnknownError
from webhook.engine.target import KindPattern
from webhook.kube.kinds import plural
from webhook.manifests.gathered import Strays
from webhook.manifests.kind_index import find_kind
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import Piece, name_to_print
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.manifests.simulate.requests import Scenario

_MAX_PROBLEMS: Final = 100
#: The most that is copied to disk from one pipe: about 200,000 objects as kubectl prints them.
MAX_PIPE_BYTES: Final = 2**30


class _Reader(io.RawIOBase):
    """Reads an open file from a position of its own, so that a look-up can read it in the middle of a scan."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = os.preadv(self._file.fileno(), [buffer], self._position)
        self._position += size
        return size


class Dumps(contextlib.ExitStack):
    """Dump files that can be read many times, a piece at a time.

    A pipe is copied to a temporary file that has no name, so nothing is left behind however the process ends.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__()
        self.files = find_files(path for path in paths if path != "-")
        if "-" in paths:
            self.files.append(STDIN)
        #: The files that were found and not named, which may be something other than dumps.
        self.optional = {name_to_print(file) for file in set(self.files) - {*paths, STDIN}}
        self._copies = {file: self._copy(file) for file in self.files if file == STDIN or not os.path.isfile(file)}

    def _copy(self, file: str) -> BinaryIO:
        name = name_to_print(file)
        try:
            with open(0 if file == STDIN else file, "rb", closefd=file != STDIN) as pipe:
                copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                while block := pipe.read(2**20):
                    if copy.tell() + len(block) > MAX_PIPE_BYTES:
                        message = f"more than {MAX_PIPE_BYTES >> 20:,} MiB came through this pipe"
                        raise InputError(Problem(message, "save the dump as a file, which may be of any size", name))
                    copy.write(block)
                copy.flush()
                return copy
        except OSError as error:
            raise unreadable(name, error) from None

    def pieces(self, file: str) -> Iterator[Piece]:
        """Reads a dump from its start. Raises `InputError`."""
        copy, name = self._copies.get(file), name_to_print(file)
        try:
            with _Reader(copy) if copy else io.FileIO(file) as stream:
                yield from map(Piece, chunks_of(stream, name))
        except OSError as error:
            raise unreadable(name, error) from None

    def of_kind(self, kind: str) -> Iterator[Object]:
        for file in self.files:
            with contextlib.suppress(InputError):  # The scan itself reports it.
                yield from (manifest.value for _, manifest in find_kind(self.pieces(file), kind))


class _DumpLookups(OfflineLookups):
    """Look-ups that the dumps answer. A kind that is in them at all is taken to be there in full."""

    def _require(self, group: str, kind: str, what: str) -> None:
        if not self.known(group, kind):
            resource = f"{plural(kind)}.{group}".rstrip(".")
            raise UnknownError(what, f"add a dump with --from: kubectl get {resource} -A -o json")


def scan_dumps(paths: Sequence[str], scan: Scan, now: float, progress: OnProgress) -> list[Problem]:
    """Decides every object of the dumps that can be read, and returns the problems of the rest."""
    problems: list[Problem] = []
    with Dumps(paths) as dumps:
        lookups = _DumpLookups(alongside=dumps.of_kind, now=now)
        objects = _DumpScan(scan, lookups)
        scan.begin(objects.saw_all, lambda source: dumps.of_kind(source.kind))
        lookups.others = scan.next_pods.others
        if scan.registries:
            _rehearse(dumps, objects)
        for file in dumps.files:
            strays, done = Strays(), 0
            try:
                for piece in dumps.pieces(file):
                    for found in strays.sift(piece.read(positions=True), piece.chunk.file):
                        error = found if isinstance(found, InputError) else objects.decide(found)
                        done += 1
                        if error and len(problems) + len(strays.problems) < _MAX_PROBLEMS:
                            problems += error.problems
                    del strays.problems[max(0, _MAX_PROBLEMS - len(problems)) :]
                    progress(piece.chunk.file, done, 0)
            except InputError as error:
                problems += error.problems
            problems += strays.mistakes(dumps.optional)
    return problems


def _rehearse(dumps: Dumps, objects: "_DumpScan") -> None:
    """Starts all the fetches from registries, so that the scan does not wait for one image at a time."""
    for file in dumps.files:
        with contextlib.suppress(InputError):  # The scan itself reports it.
            for found in (each for piece in dumps.pieces(file) for each in piece.read()):
                if isinstance(found, Manifest):
                    objects.decide(found, rehearsal=True)


class _DumpScan:
    """Hands each object of a dump, whatever its kind, to the `KindScan` for that kind."""

    def __init__(self, scan: Scan, lookups: OfflineLookups) -> None:
        self._scan, self._lookups = scan, lookups
        lookups.images = scan.registries or lookups.images
        self._scenario = Scenario(lookups)
        self._kinds: dict[tuple[str, str], KindScan] = {}

    def saw_all(self, pattern: KindPattern) -> bool:
        """Whether the dumps had this kind. Few clusters have a ReplicationController, so none is needed."""
        kinds = {kind for _, kind in self._kinds} | {"ReplicationController"}
        return pattern.kind in kinds

    def decide(self, manifest: Manifest, rehearsal: bool = False) -> InputError | None:
        """Decides an object, or returns why it cannot be decided."""
        obj = manifest.value
        types = obj["apiVersion"], obj["kind"]
        if (kind := self._kinds.get(types)) is None:
            kind = self._kinds[types] = KindScan(
                self._scan, self._lookups.target(*types), convert=self._lookups.converted
            )
        if type(obj.get("metadata")) is not dict:
            return InputError(manifest.problem(("metadata",), "this object has no metadata")) if kind.plans else None
        if (kind.plans or kind.template_path) and not dig(obj, ("metadata", "uid")):
            # An object with no uid was never stored, so it lacks what the API server fills in.
            try:
                obj = self._scenario.request(manifest).subject
            except InputError as error:
                return error
        if key := kind.key(obj):
            self._lookups.subject = key
            if rehearsal:
                kind.rehearse(key, obj, self._lookups)
            else:
                kind.decide(key, obj, self._lookups, manifest)
        return None
