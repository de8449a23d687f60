"""From paths to objects. Files are first cut into pieces, which is cheap, so that any process can parse any piece."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import SUFFIXES, Chunk, Document, decode, find_files, read_bytes, read_stream, split
from webhook.manifests.forms.pasted import unwrap
from webhook.manifests.manifest import Form, Manifest, NotAnObjectError, find_objects
from webhook.manifests.repository.folders import ROOT_FILES, enclosing_package, is_package, render

STDIN: Final = "<stdin>"
_TEMPLATE_SUFFIXES: Final = (".j2", ".jinja", ".jinja2")
_IN_FOLDERS: Final = (*SUFFIXES, *(first + second for first in SUFFIXES for second in _TEMPLATE_SUFFIXES))
_DESCRIBED = re.compile(r"\s*Name:[ \t]+\S+[ \t]*\n\s*[A-Z][\w -]*:").match
_HAS_TAGS = re.compile(r"\{[{%#]").search
#: Compiled on first use, which only a file that does not parse brings about.
_CLAIMS_TO_BE_AN_OBJECT: Final = r"""(?m)(?:^|[{,])[ \t]*(?:apiVersion|kind)[ \t]*:|["']apiVersion["']"""


class Piece(Struct, gc=False):
    """A stretch of a file that can be parsed apart from the rest."""

    chunk: Chunk
    form: Form = "manifest"
    #: Helm or kustomize made the text, so its lines are in no file.
    rendered: bool = False

    def read(self, positions: bool = False) -> list[Manifest | InputError]:
        """The objects in the piece, and an error for each document or List item that is not one."""
        # Most runs have only plain manifests, and save importing the readers of the other forms.
        try:
            if self.form == "manifest":
                documents = self.chunk.documents(positions=positions)
            elif self.form == "describe":
                from webhook.manifests.forms.describe import read_described

                return read_described(self.chunk)
            else:
                from webhook.manifests.forms.template import read_template

                return read_template(self.chunk)
        except InputError as error:
            text = self.chunk.text
            # NUL is a sign of UTF-16 that lacks its mark, in which no word can be searched for.
            claims = re.search(_CLAIMS_TO_BE_AN_OBJECT, text.replace("\0", ""))
            return [error if claims else NotAnObjectError(*error.problems)]
        if self.rendered:
            documents = [Document(document.value, document.file) for document in documents]
        return [found for document in documents for found in find_objects(document)]


class Strays(Struct):
    """Collects the documents that are no Kubernetes objects.

    They are mistakes, except in an optional file (one that was found, not named) that holds nothing else.
    """

    problems: list[Problem] = []
    files_with_objects: set[str] = set()

    def sift(self, found: Iterable[Manifest | InputError], file: str) -> Iterator[Manifest | InputError]:
        """Keeps the strays among what a piece of `file` holds, and yields the objects and the other errors."""
        for each in found:
            if isinstance(each, NotAnObjectError):
                self.problems += each.problems
            else:
                self.files_with_objects.add(file)
                yield each

    def update(self, other: "Strays") -> None:
        self.problems += other.problems
        self.files_with_objects |= other.files_with_objects

    def passed_over(self, optional: set[str]) -> set[str]:
        return optional - self.files_with_objects

    def mistakes(self, optional: set[str]) -> list[Problem]:
        return [each for each in self.problems if each.file in self.files_with_objects or each.file not in optional]


class Inputs(Struct):
    """The pieces of the files at some paths, and the problems met in reading those files."""

    pieces: list[Piece] = []
    problems: list[Problem] = []
    #: The files that were found and not named, which may be something other than manifests.
    optional: set[str] = set()

    def of_kind(self, kind: str) -> Iterator[Object]:
        """The objects of one kind, at the cost of parsing only the pieces that mention it."""
        mentions = re.compile(rf"""kind["']?\s*:\s*["']?{re.escape(kind)}""").search
        for piece in self.pieces:
            if kind in piece.chunk.text and mentions(piece.chunk.text):
                for found in piece.read():
                    if isinstance(found, Manifest) and found.value["kind"] == kind:
                        yield found.value


def gather(
    paths: Sequence[str], *, namespace: str = "default", values: Sequence[str] = (), changed: bool = False
) -> Inputs:
    """Reads files, folders and `-`, and renders the charts and kustomizations among them.

    `namespace` and `values` are for charts. With `changed`, the paths are a commit's changed files, of any sort.
    """
    files = [path for path in paths if path != "-"]
    named = set() if changed else set(files)
    if changed:
        files = [enclosing_package(path) or path for path in files]
    files = [os.path.dirname(path) or "." if os.path.basename(path) in ROOT_FILES else path for path in files]
    inputs = Inputs()
    if "-" in paths:
        inputs.pieces += _cut(decode(read_stream(sys.stdin.buffer, STDIN)), STDIN)
    for path in find_files(files, suffixes=_IN_FOLDERS, hidden=True, whole=is_package):
        try:
            if not path.endswith(SUFFIXES) and os.path.isdir(path):
                if not (chunks := render(path, namespace, values)):
                    inputs.optional.add(path)
                inputs.pieces += [Piece(chunk, rendered=True) for chunk in chunks]
                continue
            file = name_to_print(path)
            inputs.pieces += _cut(decode(read_bytes(path)), file)
            if path not in named:
                inputs.optional.add(file)
        except InputError as error:
            inputs.problems += error.problems
    return inputs


def name_to_print(path: str) -> str:
    """A file's name need not be valid UTF-8, but what is printed must be."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")


def _cut(text: str, file: str) -> list[Piece]:
    """The pieces of a file as Admit reads it, and any more that kubectl would apply from the same text."""
    bare = unwrap(text)
    pieces = _cut_by_form(bare, file)
    if bare == text and all(piece.form == "manifest" for piece in pieces):
        return pieces
    from webhook.manifests.forms.literal import overlooked_chunks  # Lazy, as in `Piece.read`.

    found = [each for piece in pieces for each in piece.read(positions=True) if not isinstance(each, NotAnObjectError)]
    seen = [each for each in found if isinstance(each, Manifest)]
    if found and not seen and pieces[0].form == "template":
        # The template is refused as a whole.
        return pieces
    return [*pieces, *map(Piece, overlooked_chunks(text, file, seen, file.endswith(_TEMPLATE_SUFFIXES)))]


def _cut_by_form(text: str, file: str) -> list[Piece]:
    if _DESCRIBED(text) and not re.search(r"^(?:apiVersion|kind):", text, re.MULTILINE):
        return [Piece(Chunk(text, file), "describe")]
    chunks = split(text, file)
    if "{" in text and _HAS_TAGS(text):
        from webhook.manifests.forms.template import needs_rendering  # Lazy, as in `Piece.read`.

        if file.endswith(_TEMPLATE_SUFFIXES) or any(needs_rendering(c) for c in chunks if _HAS_TAGS(c.text)):
            return [Piece(Chunk(text, file), "template")]
    return [Piece(chunk) for chunk in chunks]


def no_objects(paths: Iterable[str]) -> Problem:
    paths = [STDIN if path == "-" else path for path in paths]
    folders = any(map(os.path.isdir, paths))
    help = f"in a folder, only {', '.join(SUFFIXES)} files and their templates are read" if folders else ""
    shown = [*paths[:5], "..."] if len(paths) > 5 else paths
    return Problem(f"no Kubernetes objects found in {', '.join(shown)}", help)


def load_objects(paths: Iterable[str | os.PathLike[str]], *, empty_lists: bool = False) -> list[Manifest]:
    """Every object in files, folders and `-`, as written. Raises `InputError` for all that is wrong, or for none found.

    `empty_lists` also returns each list that has no items, which is how `OfflineLookups` is told that there are none.
    """
    names = [os.fspath(path) for path in paths]
    inputs = gather(names)
    manifests: list[Manifest] = []
    strays = Strays()
    for piece in inputs.pieces:
        found = piece.read()
        if empty_lists and not found and piece.form == "manifest":
            found = [Manifest({"apiVersion": "v1", **d.value, "items": []}, d) for d in piece.chunk.documents()]
        for item in strays.sift(found, piece.chunk.file):
            if isinstance(item, Manifest):
                manifests.append(item)
            else:
                inputs.problems += item.problems
    raise_all(inputs.problems + strays.mistakes(inputs.optional))
    if names and not manifests:
        raise InputError(no_objects(names))
    return manifests
