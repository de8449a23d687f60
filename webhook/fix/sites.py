"""Finds where in the files each change to an object is to be made."""

import contextlib
from collections.abc import Iterator
from typing import Final

from webhook.base.changes import Change
from webhook.base.data import Path, dig, format_path
from webhook.base.errors import InputError
from webhook.documents import Document, Location, read_file
from webhook.fix.model import FileEdit, Proposal, Site, TextMark
from webhook.kube.image import parse_image
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import EntryContext
from webhook.manifests.repository.model import ChartBuild

#: Where a kustomization, or Flux's Kustomization, lists the images that it replaces.
_IMAGE_LISTS: Final[tuple[Path, ...]] = (("images",), ("spec", "images"))


class _NoSite(Exception):
    """A change has no place in a file. The text says why."""


def place(proposal: Proposal, manifest: Manifest, entry: EntryContext) -> None:
    """Gives a proposal its edits, or else its obstacle."""
    try:
        if written := manifest.document.written_at():
            if written[2][:1] == ("objects",):
                raise _NoSite("it is written in a template")
            site, changes = site_of(manifest.document), proposal.changes
            if within := written[2]:
                changes = [Change(each.op, (*within, *each.path), each.value) for each in changes]
            proposal.edits = [FileEdit(site, change) for change in changes]
        else:
            proposal.edits = [edit for change in proposal.changes for edit in _traced(change, manifest, entry)]
    except _NoSite as error:
        proposal.obstacle = str(error)


def site_of(document: Document) -> Site:
    written = document.written_at()
    assert written
    source, start, _ = written
    return Site(document.file, TextMark.of(source.text), source.first_line, start, document.line)


def _traced(change: Change, manifest: Manifest, entry: EntryContext) -> Iterator[FileEdit]:
    """The edits for a change to an object that was built."""
    actual, inserts = manifest.document.value, change.op == "insert"
    path = change.path[:-1] if inserts else change.path
    at = manifest.locate(path)
    if at.document is None:
        if not (edits := [*_in_images_entry(change, dig(actual, path), at)]):
            raise _NoSite(_origin(at, entry))
        yield from edits
        return
    # A patch's null, or a variable, stands for all that is below it.
    if dig(actual, path) is None and at.path[-1:] != path[-1:]:
        raise _NoSite(f"{at.file} removes or replaces what would hold {format_path(path)}")
    target = at.path
    if inserts:
        listed = dig(at.document.value, at.path)
        length = len(listed) if type(listed) is list else 0
        # The built list may have items that are written elsewhere.
        target = (*at.path, int(change.path[-1]) - len(dig(actual, path) or ()) + length)
    document = at.document
    if target[0] == "items" and len(target) > 2:
        document = document.part(target[:2], None)
    yield FileEdit(site_of(document), Change(change.op, target, change.value))


def _origin(at: Location, entry: EntryContext) -> str:
    """Why a field of a built object has no place to edit."""
    if at.values:
        return f"it comes from a chart; edit the value at {at.values.file}:{at.values.line}"
    if entry.point and isinstance(entry.point.build, ChartBuild):
        return "it comes from a chart's template"
    return "it comes from a chart, a remote base or a transformer"


def _in_images_entry(change: Change, old: object, at: Location) -> Iterator[FileEdit]:
    """The edits that pin an image which an entry of kustomize's `images` sets."""
    if change.path[-1] == "image" and type(old) is str and str(change.value).startswith(old):
        with contextlib.suppress(InputError, ValueError):
            image = parse_image(change.value)
            name = "/".join(filter(None, (image.registry, image.repository)))
            for document, path in _image_entries(at, name):
                site = site_of(document)
                # With a digest and no new tag, kustomize drops the tag.
                yield FileEdit(site, Change("remove", (*path, "tagSuffix")))
                yield FileEdit(site, Change("set", (*path, "newTag"), image.tag))
                yield FileEdit(site, Change("set", (*path, "digest"), image.digest))
                return


def _image_entries(at: Location, name: str) -> Iterator[tuple[Document, Path]]:
    """The entries of `images` that have a field on a line, and give images that name."""
    for document in read_file(at.file) if at.line else ():
        for path in _IMAGE_LISTS:
            entries = dig(document.value, path)
            for index, entry in enumerate(entries if type(entries) is list else ()):
                is_named = type(entry) is dict and (entry.get("newName") or entry.get("name")) == name
                if is_named and any(document.line_of((*path, index, key)) == at.line for key in entry):
                    yield document, (*path, index)
