"""The files that an Application takes from a plain folder."""

import os
from typing import Final

from msgspec import Struct

from webhook.documents import SUFFIXES, decode, read_bytes
from webhook.manifests.repository.argo.globs import compile_path_glob
from webhook.manifests.repository.argo.source import AppSource

JSONNET: Final = ".jsonnet"
_MANIFESTS: Final = (*SUFFIXES, JSONNET)
_SKIP_MARK: Final = "+argocd:skip-file-rendering"


class _Directory(Struct):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


def directory_files(source: AppSource, folder: str) -> tuple[list[str], list[str]]:
    """The files in and below `folder` that are deployed, and those that are not."""
    field, repository = source.field.at("directory"), source.application.repository
    settings = field.convert(_Directory)
    is_included = compile_path_glob(settings.include or "*", "directory", field.at("include").place)
    is_excluded = compile_path_glob(settings.exclude, "directory", field.at("exclude").place)
    taken, left_out = [], []
    for file in repository.files(folder, _MANIFESTS, deployed=True):
        name = os.path.relpath(file, folder)
        wanted = name.endswith(_MANIFESTS) and (settings.recurse or os.sep not in name)
        wanted = wanted and is_included(name) and not is_excluded(name)
        if wanted and not repository.contains(file):
            raise source.field.at("path").place.error(f"{file} is a link that leaves the repository")
        if wanted and _SKIP_MARK not in decode(read_bytes(file)):
            taken.append(file)
        elif file != source.application.file:
            left_out.append(file)
    return taken, left_out
