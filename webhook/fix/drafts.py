"""Makes edits in the bytes of files, in memory and on every core."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from typing import Final, TypeAlias

from msgspec import structs

from webhook.base.changes import Change, in_order
from webhook.base.errors import InputError
from webhook.check.workers import divide, share_out
from webhook.documents import Document, decode, read_bytes, split
from webhook.documents.editing import EditError, edited
from webhook.documents.files import STDIN, read_stdin
from webhook.documents.source import SourceText
from webhook.documents.variables import masked
from webhook.fix.bounds import content_refusal
from webhook.fix.model import Draft, FileEdit, Site, Step, TextMark

#: About 50 ms of work.
_SHARE_LINES: Final = 5_000
#: Each item of a List that is refused costs another edit of the whole List. After so many, the rest is left too.
_MOST_ITEMS_REFUSED: Final = 10

_Changes: TypeAlias = dict[Site, list[Change]]


def draft_all(by_file: Mapping[str, list[tuple[Step, FileEdit]]], forks: bool, itemize: bool) -> dict[str, Draft]:
    """The draft of each file. An object's advice may have it already. `itemize` asks for the `replacements`."""
    drafts: dict[str, Draft] = {}
    others: dict[str, list[FileEdit]] = {}
    for path, each in by_file.items():
        advice, edits = each[0][0].subject.advice, [edit for _, edit in each]
        if advice.draft and edits == advice.edits:
            drafts[path] = advice.draft
        else:
            others[path] = edits
    shares = divide(others.values(), lambda edits: edits[0].site.text.lines, _SHARE_LINES)
    made = share_out(lambda share: [draft_of(edits, itemize) for edits in share], shares, list[Draft], forks)
    drafts.update(zip(others, chain.from_iterable(made), strict=True))
    return {path: drafts[path] for path in by_file}


def draft_of(edits: list[FileEdit], itemize: bool) -> Draft:
    """The draft for edits that are all of one file."""
    file, changes = edits[0].site.file, _by_site(edits)
    try:
        data = read_stdin() if file == STDIN else read_bytes(file)
    except InputError as error:
        return Draft(b"", b"", {site.line: f"{file}: {error.problems[0].message}" for site in changes})
    if why := content_refusal(file, data):
        return Draft(data, data, {site.line: why for site in changes})
    if all(site.text.is_indented for site in changes):
        return _of_inner_texts(data, changes, itemize)
    try:
        return _of_all(data, changes, itemize)
    except EditError:
        # Each text is tried alone first, or every refusal would cost an edit of the whole file.
        texts = {chunk.line: chunk.text for chunk in split(decode(data), file)}
    refused: dict[int, str] = {}
    for rows, inner in _apart(changes):
        refused |= _of_some(texts.get(rows.start + 1, "").encode(), inner, itemize=False).refused
    draft = _of_some(data, {site: each for site, each in changes.items() if site.line not in refused}, itemize)
    draft.refused |= refused
    return draft


def _of_inner_texts(data: bytes, changes: _Changes, itemize: bool) -> Draft:
    """The draft for texts that stand in strings of another document, such as inline patches."""
    lines, draft = data.splitlines(keepends=True), Draft(data, data)
    for rows, inner in _apart(changes):
        part = _of_some(b"".join(lines[rows]), inner, itemize)
        lines[rows] = [part.after]
        draft.refused |= part.refused
        draft.replacements[:0] = [
            structs.replace(each, line=each.line + rows.start, end_line=each.end_line + rows.start)
            for each in part.replacements
        ]
    draft.after = b"".join(lines)
    return draft


def _of_all(data: bytes, changes: _Changes, itemize: bool) -> Draft:
    """The draft with every change. Raises `EditError`."""
    by_document = {document: changes[site] for document, site in _documents(data, changes).items()}
    result = edited(data, next(iter(changes)).file, by_document)
    return Draft(data, result.data, replacements=result.replacements() if itemize else [])


def _of_some(data: bytes, changes: _Changes, itemize: bool) -> Draft:
    """The draft with the changes that can be made."""
    refused: dict[int, str] = {}
    while changes:
        try:
            return structs.replace(_of_all(data, changes, itemize), refused=refused)
        except EditError as error:
            for site in _at_fault(error, changes, by_item=len(refused) < _MOST_ITEMS_REFUSED):
                refused[site.line] = f"{site.file}:{site.line} cannot be edited: {error.reason}"
            changes = {site: each for site, each in changes.items() if site.line not in refused}
    return Draft(data, data, refused)


def _at_fault(error: EditError, changes: _Changes, by_item: bool) -> list[Site]:
    """The sites to leave out: the item of a List if the editor can tell which, and else all of that text."""
    written = error.document and error.document.written_at()
    sites = [site for site in changes if not written or site.first_line == written[0].first_line]
    if not (by_item and error.path[:1] == ("items",)):
        return sites
    return [site for site in sites if any(each.path[:2] == error.path[:2] for each in changes[site])] or sites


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
