"""The remote parts of a build. With `--fetch` they are downloaded, and otherwise named as not rendered."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from webhook.base.errors import InputError, Problem
from webhook.documents import SUFFIXES, read_bytes
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.files.tree import is_within
from webhook.manifests.repository.model import NotRenderedError, RemoteChart, RenderOptions
from webhook.manifests.repository.packages.kustomization import Reference
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.cache import cached
from webhook.manifests.repository.render.download import FETCHED, download_base, download_chart, download_file
from webhook.manifests.repository.render.redaction import without_credentials
from webhook.manifests.repository.render.remote import check_chart, git_base, is_http, is_pinned, may_be_file


def fetch_chart(chart: RemoteChart, place: Place | None, options: RenderOptions) -> bytes:
    """The package of a chart that is asked for at `place`."""
    name = f"chart {chart.oci_address or chart.name} {chart.version}".strip()
    with _remote(name if chart.oci_address else f"{name} from {chart.url}", place, options):
        check_chart(chart)
        key = ("chart", chart.url, chart.name, chart.version)
        # What a name such as `@stable` stands for can change.
        pinned = bool(is_pinned(chart.version)) and "://" in chart.url
        return read_bytes(os.path.join(cached(key, pinned, partial(download_chart, chart)), FETCHED))


def fetch_file(reference: Reference, options: RenderOptions) -> bytes:
    with _remote(f"file {reference.text}", reference.place, options):
        return _file(reference.text)


def fetch_resource(reference: Reference, bounds: Bounds, options: RenderOptions) -> bytes | tuple[str, Bounds]:
    """A remote file's content, or the path of a remote base and its bounds."""
    address = reference.text
    named_as_file = may_be_file(address) and address.partition("?")[0].endswith(SUFFIXES)
    with _remote(f"{'file' if named_as_file else 'base'} {address}", reference.place, options):
        if may_be_file(address):
            try:
                return _file(address)
            except InputError:
                if named_as_file:
                    raise
        base = git_base(address)
        key = ("git", base.url, base.ref)
        root = os.path.realpath(cached(key, bool(is_pinned(base.ref)), partial(download_base, base)))
        inside = Bounds(partial(_lies_in, root), bounds.asked or reference.place, root)
        path = os.path.normpath(os.path.join(root, base.folder))
        if not (inside.contains(path) and os.path.exists(path)):
            raise InputError(f"that repository has no {base.folder}")
        return path, inside


def _lies_in(root: str, path: str) -> bool:
    return "\0" not in path and is_within(os.path.realpath(path), root)


def _file(url: str) -> bytes:
    if not is_http(url):
        raise InputError("only https and http addresses of files are fetched")
    pinned = any(map(is_pinned, url.partition("?")[0].split("/")[3:-1]))
    return read_bytes(os.path.join(cached(("file", url), pinned, partial(download_file, url)), FETCHED))


@contextmanager
def _remote(name: str, place: Place | None, options: RenderOptions) -> Iterator[None]:
    """Runs a fetch if that is allowed. Raises `NotRenderedError` if it is not, or if it fails."""
    if options.fetch:
        try:
            yield
            return
        except InputError as error:
            message = f"could not be fetched: {error.problems[0].message}"
            help = "check the address and your credentials"
    else:
        message, help = "was not fetched", "pass --fetch to include it"
    message = f"the remote {without_credentials(name)} {message}"
    raise mistake(place, message, help, NotRenderedError) if place else NotRenderedError(Problem(message, help))


class Unrendered:
    """Lets a build go on past a part that cannot be rendered, so that all such parts are named at once."""

    def __init__(self) -> None:
        self._problems: list[Problem] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except NotRenderedError as error:
            self._problems += error.problems

    def raise_any(self) -> None:
        if self._problems:
            raise NotRenderedError(*dict.fromkeys(self._problems))
