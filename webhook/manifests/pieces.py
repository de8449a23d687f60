"""Text is first cut into pieces, which is cheap, so that any process can parse any piece."""

import os
import re
from collections.abc import Callable
from typing import Final

from msgspec import Struct, field

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.documents import SUFFIXES, Chunk, Document, split
from webhook.manifests.forms.pasted import unwrap
from webhook.manifests.manifest import Form, Manifest, NotAnObjectError
from webhook.manifests.objects import find_objects
from webhook.manifests.repository.model import EntryPoint

TEMPLATE_SUFFIXES: Final = (".j2", ".jinja", ".jinja2")
#: How the names of the files end that are read from a folder.
IN_FOLDERS: Final = (*SUFFIXES, *(first + second for first in SUFFIXES for second in TEMPLATE_SUFFIXES))
_DESCRIBED = re.compile(r"\s*Name:[ \t]+\S+[ \t]*\n\s*[A-Z][\w -]*:").match
_HAS_TAGS = re.compile(r"\{[{%#]").search
#: Compiled on first use, which only a file that does not parse brings about.
_CLAIMS_TO_BE_AN_OBJECT: Final = r"""(?m)(?:^|[{,])[ \t]*(?:apiVersion|kind)[ \t]*:|["']apiVersion["']"""


class EntryContext(Struct, eq=False):
    """What the pieces of one built entry point have in common."""

    #: For reports. No two entry points of a repository have the same.
    name: str = ""
    #: For objects that name none. Empty for that of the command line.
    namespace: str = ""
    #: The bootstrap folder of the Flux cluster that it goes to, if that is known.
    cluster: str = ""
    #: The real paths of what its build reads.
    sources: frozenset[str] = frozenset()
    trace: Callable[[Chunk, Document], Document] | None = None
    amend: Callable[[Object], None] | None = None
    #: Variables have been substituted, so every `${NAME}` that is left has an unknown value.
    substituted: bool = False
    #: What is built, and who asks for it. None for loose files.
    point: "EntryPoint | None" = None
    #: The cluster that its deployer, or one above that, sends it to. Empty if none says.
    destination: str = ""

    def is_alternative_to(self, other: "EntryContext") -> bool:
        """Whether the two are taken to go to different clusters."""
        if self.cluster and other.cluster:
            return self.cluster != other.cluster
        return not self.sources.isdisjoint(other.sources)


#: Stands for all the files that are applied as they are, and that no deployer asks for.
LOOSE: Final = EntryContext()


class Piece(Struct, gc=False):
    """A stretch of a file, or of a build's output, that can be parsed apart from the rest."""

    chunk: Chunk
    form: Form = "manifest"
    entry: EntryContext = field(default_factory=lambda: LOOSE)

    @property
    def may_have_placeholders(self) -> bool:
        """Whether a string may be a variable or ciphertext. A generator puts ciphertext into a Secret as base64."""
        text = self.chunk.text
        return "${" in text or "ENC[" in text or (self.entry.trace is not None and "kind: Secret" in text)

    def read(self, positions: bool = False) -> list[Manifest | InputError]:
        """The objects in the piece, and an error for each document or List item that is not one."""
        # Most runs have only plain manifests, and save importing the readers of the other forms.
        try:
            if self.form == "manifest":
                documents = self._documents(positions)
            elif self.form == "describe":
                from webhook.manifests.forms.describe import read_described

                return read_described(self.chunk)
            else:
                from webhook.manifests.forms.template import read_template

                return read_template(self.chunk)
        except InputError as error:
            return [error if claims_an_object(self.chunk.text) else NotAnObjectError(*error.problems)]
        entry = self.entry
        if entry.trace:
            documents = [entry.trace(self.chunk, document) for document in documents]
        found = [each for document in documents for each in find_objects(document)]
        if entry.amend:
            for each in found:
                if isinstance(each, Manifest):
                    entry.amend(each.value)
        if self.may_have_placeholders:
            from webhook.manifests.forms.placeholders import with_placeholders

            return [
                with_placeholders(each, entry.substituted) if isinstance(each, Manifest) else each for each in found
            ]
        return found

    def _documents(self, positions: bool) -> list[Document]:
        try:
            return self.chunk.documents(positions=positions)
        except InputError:
            if "${" in self.chunk.text:
                from webhook.documents.variables import parse_around_variables

                if (documents := parse_around_variables(self.chunk)) is not None:
                    return documents
            raise


def claims_an_object(text: str) -> bool:
    # NUL is a sign of UTF-16 that lacks its mark, in which no word can be searched for.
    return bool(re.search(_CLAIMS_TO_BE_AN_OBJECT, text.replace("\0", "")))


def forgotten_separator(piece: Piece) -> Problem | None:
    """A warning if two objects run into each other. kubectl then sends one, with the last value of each key."""
    chunk = piece.chunk
    text = chunk.text
    starts = text.count("\nkind:") + text.count("\napiVersion:") + text.startswith(("kind:", "apiVersion:"))
    if starts <= 2 or piece.form != "manifest":
        return None
    seen = set()
    for found in re.finditer(r"(?m)^(apiVersion|kind):", text):
        if (key := found[1]) in seen:
            message = f'"{key}" is written again, so an object above this line may be neither applied nor checked'
            help = 'put a line with "---" between two objects'
            # The lines of a build's output are not those of its file.
            line = 0 if piece.entry.trace else chunk.line + text.count("\n", 0, found.start())
            return Problem(message, help, chunk.file, line, 1, level="warning")
        seen.add(key)
    return None


def name_to_print(path: str) -> str:
    """A file's name need not be valid UTF-8, but what is printed must be."""
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")


def cut(text: str, file: str) -> list[Piece]:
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
    return [*pieces, *map(Piece, overlooked_chunks(text, file, seen, file.endswith(TEMPLATE_SUFFIXES)))]


def _cut_by_form(text: str, file: str) -> list[Piece]:
    if _DESCRIBED(text) and not re.search(r"^(?:apiVersion|kind):", text, re.MULTILINE):
        return [Piece(Chunk(text, file), "describe")]
    chunks = split(text, file)
    if "{" in text and _HAS_TAGS(text):
        from webhook.manifests.forms.template import needs_rendering  # Lazy, as in `Piece.read`.

        if file.endswith(TEMPLATE_SUFFIXES) or any(needs_rendering(c) for c in chunks if _HAS_TAGS(c.text)):
            return [Piece(Chunk(text, file), "template")]
    return [Piece(chunk) for chunk in chunks]
