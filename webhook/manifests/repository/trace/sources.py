"""Reads what a trace leads to: files, and YAML that is kept in a string. What cannot be read is empty."""

from functools import lru_cache

from webhook.base.errors import InputError
from webhook.documents import Chunk, Document, split
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import text_or_empty
from webhook.manifests.repository.trace.traced import pinned


def documents_in(file: str, mentioning: str = "") -> list[Document]:
    """The documents of a file. Those whose text lacks the word `mentioning` are not parsed."""
    chunks = split(text_or_empty(file), file)
    return [each for chunk in chunks if mentioning in chunk.text for each in parse(chunk.text, file, chunk.line)]


@lru_cache(maxsize=1024)
def parse(text: str, file: str, line: int) -> list[Document]:
    """The documents of a chunk. Many overlays share a base, so they are cached, and must not be changed."""
    try:
        return Chunk(text, file, line).documents()
    except InputError:
        return []


def embedded(text: str, place: Place) -> list[tuple[Document, Place]]:
    """The documents in `text`, which is the string at `place`, and the place of each.

    They have lines of their own if the file has the text line for line, as in a `|` block or a generator's file.
    """
    at = place.locate()
    lines = text.rstrip().split("\n")
    written = text_or_empty(at.file).split("\n") if at.line else []
    for start in (at.line, at.line - 1):
        if (margin := _margin(lines, written[start : start + len(lines)])) is not None:
            found = [
                document
                for chunk in split(text, at.file)
                for document in parse(_indented(chunk.text, margin), at.file, start + chunk.line)
            ]
            return [(document, Place(document)) for document in found]
    return [(each, pinned(at)) for chunk in split(text, "") for each in parse(chunk.text, "", chunk.line)]


def _margin(lines: list[str], written: list[str]) -> int | None:
    """By how much `written` is indented, if but for that and for variables it is `lines`."""
    if len(lines) != len(written):
        return None
    pairs = [(line.rstrip(), other.rstrip()) for line, other in zip(lines, written, strict=True) if "${" not in other]
    if any(line.lstrip() != other.lstrip() for line, other in pairs):
        return None
    return next((len(other) - len(line) for line, other in pairs if line), None)


def _indented(text: str, margin: int) -> str:
    return "".join(" " * margin + line for line in text.splitlines(keepends=True))
