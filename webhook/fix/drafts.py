"""Makes edits in the bytes of files, in memory and on every core."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Final

from msgspec import Struct, structs

from webhook.base.changes import Change
from webhook.base.errors import InputError
from webhook.check.workers import divide, share_out
from webhook.documents import Document, read_bytes
from webhook.documents.editing import EditError, Replacement, edited, replacements
from webhook.documents.files import STDIN, read_stdin
from webhook.documents.source import SourceText
from webhook.fix.advice import in_order
from webhook.fix.bounds import content_refusal
from webhook.fix.model import FileEdit, Site

#: About 50 ms of work.
_SHARE_CHARACTERS: Final = 50_000


class Draft(Struct):
    """A file before and after its edits."""

    before: bytes
    after: bytes
    #: By the line of each site that was left as it is, the reason.
    refused: dict[int, str]


def is_embedded(site: Site) -> bool:
    """Whether a document stands in a string of another, as an inline patch does, and so is indented."""
    return site.text[0].isspace() and all(line[:1] in ("", " ") for line in site.text.split("\n"))


def draft_all(files: Sequence[list[FileEdit]], forks: bool) -> list[Draft]:
    """The draft for each list of edits, which are all of one file."""
    shares = divide(files, lambda edits: len(edits[0].site.text), _SHARE_CHARACTERS)
    drafted = share_out(lambda share: [*map(_draft, share)], shares, list[Draft], forks)
    return [each for share in drafted for each in share]


def replacements_for(data: bytes, edits: Sequence[FileEdit]) -> list[Replacement]:
    """What edits that have been drafted replace in a file, in order."""
    changes = _by_site(edits)
    if not all(map(is_embedded, changes)):
        return replacements(data, edits[0].site.file, {_document(site): each for site, each in changes.items()})
    found = []
    lines = data.splitlines(keepends=True)
    for sites, rows, inner in _embedded(changes):
        for each in replacements(b"".join(lines[rows]), sites[0].file, inner):
            found.append(structs.replace(each, line=each.line + rows.start, end_line=each.end_line + rows.start))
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
    if all(map(is_embedded, changes)):
        lines = data.splitlines(keepends=True)
        for group, rows, inner in _embedded(changes):
            try:
                lines[rows] = [edited(b"".join(lines[rows]), file, inner)]
            except EditError as error:
                refused |= {site.line: _words(error, site) for site in group}
        return Draft(data, b"".join(lines), refused)
    sites = {_document(site): site for site in changes}
    while sites:
        try:
            return Draft(data, edited(data, file, {each: changes[site] for each, site in sites.items()}), refused)
        except EditError as error:
            for document in [error.document] if error.document else [*sites]:
                site = sites.pop(document)
                refused[site.line] = _words(error, site)
    return Draft(data, data, refused)


def _words(error: EditError, site: Site) -> str:
    return f"{site.file}:{site.line} cannot be edited: {error.reason}"


def _by_site(edits: Iterable[FileEdit]) -> dict[Site, list[Change]]:
    """Each change once, although every overlay of a base asks for it."""
    distinct: dict[Site, dict[str, Change]] = {}
    for edit in edits:
        distinct.setdefault(edit.site, {})[repr(edit.change)] = edit.change
    return {site: in_order(changes.values()) for site, changes in distinct.items()}


def _embedded(changes: dict[Site, list[Change]]) -> Iterator[tuple[list[Site], slice, dict[Document, list[Change]]]]:
    """From the end of the file up, the sites of each embedded text, its lines, and the changes as if it were a file."""
    for first, group in groupby(sorted(changes, key=lambda site: -site.first_line), lambda site: site.first_line):
        sites = [*group]
        rows = slice(first - 1, first - 1 + sites[0].text.count("\n"))
        yield sites, rows, {_document(structs.replace(site, first_line=1)): changes[site] for site in sites}


def _document(site: Site) -> Document:
    """A document that tells the editor where it is. The editor reads the value itself."""
    source = SourceText(site.text, site.file, site.first_line)
    return Document(None, site.file, source, (site.start, site.start, len(site.text), None))
