"""From bytes to documents: kubectl cuts a file at `---` lines, then reads each chunk as JSON or YAML."""

import codecs
import os
import re
from json import JSONDecodeError

from msgspec import Struct

from webhook.base.errors import InputError
from webhook.documents.by_line import read_by_line
from webhook.documents.document import Document
from webhook.documents.files import check_size, read_bytes
from webhook.documents.from_json import parse_json
from webhook.documents.source import SourceText

starts_as_json = re.compile(r'\s*\{\s*["}]').match
_FIRST_KEY = re.compile(r"^\w", re.MULTILINE).search


class Chunk(Struct):
    """The text between two separators. Chunks can be read in any order, and in any process."""

    text: str
    file: str
    line: int = 1

    def documents(self, *, strict: bool = False, positions: bool = False) -> list[Document]:
        """Read the chunk. Pass `positions` if lines will probably be asked for: that is cheaper than reading twice."""
        source = SourceText(self.text, self.file, self.line)
        if self.text.startswith("---"):
            raise source.error(0, 'only a comment may follow "---"', "start the document on the next line", 3)
        if strict and not self.text.isascii():
            from webhook.documents.lookalikes import refuse_lookalikes  # It needs PyYAML, as below.

            refuse_lookalikes(source)
        if not self.text.startswith("{") and (value := read_by_line(self.text)):
            start = _FIRST_KEY(self.text).start()  # type: ignore[union-attr]
            return [Document(value, self.file, source, (start, start, len(self.text), None), by_line=True)]
        from webhook.documents.from_yaml import parse_yaml  # Importing PyYAML takes a tenth of a small check.

        if starts_as_json(self.text):
            try:
                found = parse_json(source, strict)
            except JSONDecodeError as error:  # Text that starts like JSON may still be YAML.
                try:
                    found = parse_yaml(source, strict, positions)
                except InputError:
                    raise source.error(error.pos, f"invalid JSON: {error.msg}") from None
        else:
            found = parse_yaml(source, strict, positions)
        return [Document(value, self.file, source, span) for value, span in found if value is not None]


def decode(data: bytes | str) -> str:
    """Text with `\\n` for line ends. Like kubectl: UTF-16 needs its byte order mark, and bad bytes become U+FFFD."""
    if isinstance(data, bytes):
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        data = data.decode("utf-16" if wide else "utf-8", "replace")
    if "\r" in data:
        data = data.replace("\r\n", "\n").replace("\r", "\n")
    return data.removeprefix("\ufeff")


def split(text: str, file: str) -> list[Chunk]:
    """Cut decoded text at its separators. A bad separator stays at the head of its chunk, which then fails to read."""
    if "---" not in text and text.endswith("\n") and text != "\n":  # Most files, which this spares four copies.
        return [Chunk(text.removeprefix("\ufeff"), file)]
    chunks = []
    line = 0
    for position, piece in enumerate(("\n" + text.removesuffix("\n")).split("\n---")):
        head, _, body = piece.partition("\n")
        if position and head.strip()[:1] not in ("", "#"):
            chunks.append(Chunk(f"---{piece}\n", file, line))
        elif body:
            # Files joined with `cat` keep their byte order marks.
            chunks.append(Chunk(body.removeprefix("\ufeff") + "\n", file, line + 1))
        line += piece.count("\n") + 1
    return chunks


def read_documents(data: bytes | str, file: str, *, strict: bool = False) -> list[Document]:
    """Every document that is not empty.

    `strict` is for Admit's own files. It refuses what YAML would misread without a word: a repeated key, a `!tag`,
    a word in curly quotes, and a no-break space beside a word.
    """
    check_size(len(data), file)
    return [document for chunk in split(decode(data), file) for document in chunk.documents(strict=strict)]


def read_file(path: str | os.PathLike[str], *, strict: bool = False) -> list[Document]:
    return read_documents(read_bytes(path), os.fspath(path), strict=strict)
