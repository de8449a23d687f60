"""Builds that are the same in two commits run once."""

import hashlib
import os
from collections.abc import Callable

from webhook.base.errors import InputError
from webhook.documents import read_bytes
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import Build, Output, RenderOptions, key_of
from webhook.manifests.repository.render import render, sources_of


class SharedBuilds:
    """Remembers each output by its build's settings and the content of its files.

    `common_name` turns the paths in a text into those that both commits have in common.
    """

    def __init__(self, common_name: Callable[[str], str]) -> None:
        self._common_name = common_name
        self._outputs: dict[str, Output] = {}

    def render(self, build: Build, repository: Repository, options: RenderOptions) -> Output:
        contents = [(path, _digest(path)) for path in sorted(sources_of(build, repository))]
        key = self._common_name(repr((key_of(build, places=False), contents)))
        if key not in self._outputs:
            self._outputs[key] = render(build, repository, options)
        return self._outputs[key]


def _digest(path: str) -> str:
    try:
        return hashlib.sha256(read_bytes(path)).hexdigest() if os.path.isfile(path) else ""
    except InputError:
        return ""  # The build reports it.
