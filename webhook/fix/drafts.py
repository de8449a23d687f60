"""Makes edits in the bytes of files, in memory and on every core."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.base.changes import Change, in_order
from webhook.base.errors import InputError
from webhook.check.workers import divide, share_out
from webhook.documents import Document, decode, read_bytes, split
from webhook.documents.editing import EditError, Replacement, edited, replacements
from webhook.documents.files import STDIN, read_stdin
from webhook.documents.source import SourceText
from webhook.documents.variables import masked
from webhook.fix.bounds import content_refusal
from webhook.fix.model import FileEdit, Site, TextMark

#: About 50 ms of work.
_SHARE_LINES: Final = 5_000

_Changes: TypeAlias = dict[Site, list[Change]]


class Draft(Struct):
    """A file before and after its edits."""

    before: bytes
    after: bytes
    #: By the line of each site that was left as it is, the reason.
    refused: dict[int, str]


def draft_all(files: Sequence[list[FileEdit]], forks: bool) -> list[Draft]:
    """The draft for each list of edits, which are all of one file."""
    shares = divide(files, lambda edits: edits[0].site.text.lines, _SHARE_LINES)
    drafted = share_out(lambda share: [*map(_draft, share)], shares, list[Draft], forks)
    return [each for share in drafted for each in share]


def replacements_for(data: bytes, edits: Sequence[FileEdit]) -> list[Replacement]:
    """What edits that have been drafted replace in a file, in order of their lines and columns."""

    def within(data: bytes, changes: _Changes) -> list[Replacement]:
        by_document = {document: changes[site] for document, site in _documents(data, changes).items()}
        return replacements(data, edits[0].site.file, by_document)

    changes = _by_site(edits)
    if not all(site.text.is_indented for site in changes):
        return within(data, changes)
    lines = data.splitlines(keepends=True)
    found = [
        structs.replace(each, line=each.line + rows.start, end_line=each.end_line + rows.start)
        for rows, inner in _apart(changes)
        for each in within(b"".join(lines[rows]), inner)
    ]
    return sorted(found, key=lambda each: each.line)


def _draft(edits: list[FileEdit]) -> Draft:
    file, changes = edits[0].site.file, _by_site(edits)
    try:
        data = read_stdin() if file == STDIN else read_bytes(file)
    except InputError as error:
        return Draft(b"", b"", {site.line: f"{file}: {error.problems[0].message}" for site in changes})
    if why := content_refusal(file, data):
        return Draft(data, data, {site.line: why for site in changes})
    refused: dict[int, str] = {}
    if all(site.text.is_indented for site in changes):
        lines = data.splitlines(keepends=True)
        for rows, inner in _apart(changes):
            lines[rows] = [_edited(b"".join(lines[rows]), inner, refused)]
        return Draft(data, b"".join(lines), refused)
    try:
        by_document = {document: changes[site] for document, site in _documents(data, changes).items()}
        return Draft(data, edited(data, file, by_document), refused)
    except EditError:
        # Each text is tried alone first, or every refusal would cost an edit of the whole file.
        texts = {chunk.line: chunk.text for chunk in split(decode(data), file)}
        for rows, inner in _apart(changes):
            _edited(texts.get(rows.start + 1, "").encode(), inner, refused)
    others = {site: each for site, each in changes.items() if site.line not in refused}
    return Draft(data, _edited(data, others, refused), refused)


def _edited(data: bytes, changes: _Changes, refused: dict[int, str]) -> bytes:
    """The bytes with the changes that can be made. The sites of the others are added to `refused`."""
    sites = _documents(data, changes) if changes else {}
    while sites:
        try:
            return edited(data, next(iter(sites)).file, {document: changes[site] for document, site in sites.items()})
        except EditError as error:
            # The editor cannot tell which item of a List is at fault.
            start = sites[error.document].first_line if error.document else None
            for document in [each for each, site in sites.items() if start in (None, site.first_line)]:
                site = sites.pop(document)
                refused[site.line] = f"{site.file}:{site.line} cannot be edited: {error.reason}"
    return data


def _by_site(edits: Iterable[FileEdit]) -> _Changes:
    """Each change once, although every overlay of a base asks for it."""
    distinct: dict[Site, dict[str, Change]] = {}
    for edit in edits:
        distinct.setdefault(edit.site, {})[repr(edit.change)] = edit.change
    return {site: in_order(changes.values()) for site, changes in distinct.items()}


def _apart(changes: _Changes) -> Iterator[tuple[slice, _Changes]]:
    """From the end of the file up, the lines of each text, and its changes as if it were a file of its own."""
    for first, group in groupby(sorted(changes, key=lambda site: -site.first_line), lambda site: site.first_line):
        sites = [*group]
        rows = slice(first - 1, first - 1 + sites[0].text.lines)
        yield rows, {structs.replace(site, first_line=1): changes[site] for site in sites}


def _documents(data: bytes, sites: Iterable[Site]) -> dict[Document, Site]:
    """For each site, a document that tells the editor where it is. The editor refuses one whose text is not there."""
    chunks = {chunk.line: chunk.text for chunk in split(decode(data), "")}
    documents = {}
    for site in sites:
        text = chunks.get(site.first_line, "")
        if TextMark.of(text) != site.text:
            text = masked(text) if TextMark.of(masked(text)) == site.text else ""
        source = SourceText(text, site.file, site.first_line)
        documents[Document(None, site.file, source, (site.start, site.start, len(text), None))] = site
    return documents
