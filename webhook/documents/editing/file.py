"""Edits the documents of one file, and confirms the result by reading it as kubectl would."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from webhook.base.changes import Change, ChangeError, Copies, applied
from webhook.base.data import Path, find_unknown
from webhook.base.errors import InputError, Problem
from webhook.documents.document import Document
from webhook.documents.editing.cuts import Cut, joined
from webhook.documents.editing.editor import Editor, SharedError
from webhook.documents.editing.encoded import EncodedText, Replacement
from webhook.documents.editing.layout import read_layout
from webhook.documents.editing.style import Style
from webhook.documents.limits import TOO_DEEP
from webhook.documents.reader import Chunk, decode, split
from webhook.documents.scalars import as_value
from webhook.documents.source import SourceText
from webhook.documents.variables import masked, parse_around_variables, unmasked

Edits: TypeAlias = Mapping[Document, Sequence[Change]]

_encode = msgspec.json.Encoder(order="sorted").encode
_as_read = msgspec.json.Decoder(float_hook=lambda text: as_value(float(text))).decode


class EditError(InputError):
    """Changes that cannot be made safely. Its problem quotes no text, which could be a Secret's."""

    def __init__(self, reason: str, file: str, document: Document | None, line: int = 0, path: Path = ()) -> None:
        super().__init__(Problem(f"cannot edit this: {reason}", file=file, line=line, column=1 if line else 0))
        self.reason = reason
        #: A document whose changes are at fault, so that the others can be tried without it.
        self.document = document
        #: Where the fault is, from the top of the document as it is written. Empty if that is not known.
        self.path = path


class Edited(msgspec.Struct):
    """A file with its changes made."""

    data: bytes
    _before: EncodedText
    _cuts: list[Cut]

    def replacements(self) -> list[Replacement]:
        """What was replaced, in order. All positions are in the file as it was, and no two parts touch."""
        return self._before.replacements(self._cuts)


def edited(data: bytes, file: str, edits: Edits) -> Edited:
    """A file's bytes with the changes made to documents that were read from it. Raises `EditError`."""
    text, encoded = decode(data), EncodedText(data)
    chunks = split(text, file)
    by_line = {chunk.line: chunk for chunk in chunks}
    asked: dict[int, _ChunkEdit] = {}
    for document, changes in edits.items():
        if not changes:
            continue
        written = document.written_at()
        if written is None or written[0].first_line not in by_line:
            raise EditError("the file does not hold it as plain YAML or JSON", file, document)
        line = written[0].first_line
        if line not in asked:
            asked[line] = _ChunkEdit(by_line[line], document, written[0])
        asked[line].change(document, changes)
    style, cuts, offset, line = Style(text), [], 0, 1
    for chunk in chunks:
        if chunk.line in asked:
            for _ in range(chunk.line - line):
                offset = text.index("\n", offset) + 1
            line = chunk.line
            cuts += encoded.placed(chunk, offset, asked[line].cuts(style))
    if not cuts:
        new, again = data, chunks
    else:
        new = encoded.after(cuts)
        again = split(decode(new), file)
    if len(again) != len(chunks):
        raise EditError("the edited file would not have the same documents", file, None)
    for before, after in zip(chunks, again, strict=True):
        if before.line in asked:
            asked[before.line].confirm(after)
        elif before.text != after.text:
            raise EditError("the edit would reach another document", file, None, before.line)
    return Edited(new, encoded, cuts)


class _ChunkEdit:
    """The documents of a chunk, as they are and as they are to be."""

    def __init__(self, chunk: Chunk, document: Document, source: SourceText) -> None:
        self._chunk, self._document = chunk, document
        self._is_masked = False
        if source.text != chunk.text and source.text.replace("\\'", "'") != chunk.text.replace("\\'", "'"):
            if source.text != masked(chunk.text):
                raise self._error("it is not plain YAML, as with a Markdown fence, or has changed since it was read")
            self._is_masked = True
        self._text = source.text if self._is_masked else chunk.text
        found = read_layout(self._text)
        self._nodes = [node for _, node in found]
        self._numbers = {node.start: number for number, node in enumerate(self._nodes)}
        self._old = [unmasked(value) if self._is_masked else value for value, _ in found]
        self._changes: dict[int, list[Change]] = {}
        self._new = list(self._old)

    def change(self, document: Document, changes: Iterable[Change]) -> None:
        _, start, prefix = document.written_at()  # type: ignore[misc]
        self._document = document
        wanted = self._changes.setdefault(self._numbers.get(start, 0), [])
        for change in changes:
            path, value = (*prefix, *change.path), change.value
            if type(value) not in (str, bool):
                if find_unknown(value):
                    raise self._error("the value to write is not known", path)
                try:
                    value = _as_read(msgspec.json.encode(value))
                except UnicodeError:
                    raise self._error("the value to write is not valid Unicode", path) from None
            wanted.append(Change(change.op, path, value))

    def cuts(self, file_style: Style) -> list[Cut]:
        copies: Copies = {}
        editor = Editor(self._text, Style(self._text, file_style), copies)
        try:
            for number, changes in self._changes.items():
                self._new[number] = applied(self._old[number], changes, copies)
                editor.edit(None, self._nodes[number], self._old[number], self._new[number], (), None)
        except ChangeError as error:
            raise self._error(str(error)) from None
        except RecursionError:
            raise self._error(TOO_DEEP) from None
        except SharedError as error:
            raise self._error(str(error), editor.reached.get(error.anchor, ()), error.anchor.start) from None
        return joined(editor.cuts)

    def confirm(self, edited: Chunk) -> None:
        try:
            documents = (parse_around_variables(edited) or []) if self._is_masked else edited.documents()
            is_right = _encode([document.value for document in documents]) == _encode(self._new)
        except (InputError, UnicodeError):
            is_right = False
        if not is_right:
            raise self._error("as it is written, the edited text would not read as intended")

    def _error(self, reason: str, path: Path = (), index: int | None = None) -> EditError:
        line = self._document.line if index is None else self._chunk.line + self._text.count("\n", 0, index)
        return EditError(reason, self._chunk.file, self._document, line, path)
