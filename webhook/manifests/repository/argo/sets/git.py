"""The `git` generator: a row for each folder that matches, or for each map in the files that match."""

import os
import posixpath
from collections.abc import Iterator

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.globs import Dialect, compile_path_glob, fixed_folder
from webhook.manifests.repository.argo.sets.rows import Row, check_count, flatten, normalized
from webhook.manifests.repository.files.identity import CHECK_THERE
from webhook.manifests.repository.files.tree import Repository, is_within
from webhook.manifests.repository.model import NotRenderedError
from webhook.manifests.repository.render.redaction import without_credentials


class _Pattern(Struct):
    path: str
    exclude: bool = False


class _Git(Struct, rename={"url": "repoURL", "prefix": "pathParamPrefix"}):
    url: str
    directories: list[_Pattern] = []
    files: list[_Pattern] = []
    prefix: str = ""


class GitGenerators(Struct):
    """Runs the git generators of one ApplicationSet, and keeps track of what they touch."""

    repository: Repository
    #: The ApplicationSet's file.
    file: str
    #: Whether rows are nested.
    go: bool
    #: The files that became parameters.
    reads: set[str] = set()
    #: The folders that a pattern matches and another excludes.
    leaves_out: set[str] = set()

    def rows(self, generator: AppField) -> list[Row]:
        git = generator.convert(_Git)
        if not (git.directories or git.files):
            raise generator.place.error('a git generator needs "directories" or "files"', key=True)
        identity = self.repository.identity
        folders = [folder for each in git.directories or git.files if (folder := fixed_folder(each.path))]
        here = [folder for folder in folders if identity.find(git.url, folder, self.file)]
        is_other = identity.is_own(git.url) is False
        matched, excluded = ({}, {}) if is_other else self._matches(git, generator)
        if is_other or not (matched or here or identity.is_remote(git.url)):
            message = f"this generator reads {without_credentials(git.url)}, which is not known to be this repository"
            error = generator.at("repoURL").not_rendered(message, CHECK_THERE)
            raise NotRenderedError(*error.problems, missing="" if is_other or not folders else folders[0])
        rows: list[Row] = []
        for name, path in sorted(matched.items()):
            if name not in excluded:
                rows += [self._row({}, name, "", git)] if git.directories else self._file_rows(name, path, git)
                check_count(len(rows), generator)
            elif git.directories and not is_within(self.file, path):
                self.leaves_out.add(path)
        return rows

    def _matches(self, git: _Git, generator: AppField) -> tuple[dict[str, str], dict[str, str]]:
        """What is included and what is excluded: each path from the root, and where it leads."""
        dialect: Dialect = "git directories" if git.directories else "git files"
        written = generator.at("directories" if git.directories else "files").items()
        matched: dict[str, str] = {}
        excluded: dict[str, str] = {}
        for pattern, field in zip(git.directories or git.files, written, strict=True):
            glob = pattern.path if git.directories else pattern.path.removeprefix("./")
            fits = compile_path_glob(glob, dialect, field.at("path").place)
            below = self._below(fixed_folder(glob), folders=bool(git.directories))
            (excluded if pattern.exclude else matched).update(each for each in below if fits(each[0]))
        return matched, excluded

    def _below(self, start: str, folders: bool) -> Iterator[tuple[str, str]]:
        """The files or folders below a folder. As in git, a folder exists only if it has a file."""
        top = self.repository.resolve(start, self.file)
        if top is None or not os.path.isdir(top):
            return
        names = {os.path.relpath(file, top) for file in self.repository.files(top, deployed=True)}
        if folders:
            names = {name[:end] for name in names for end, character in enumerate(name) if character == "/"}
            # Argo CD does not enter hidden folders.
            names = {name for name in names if "/." not in f"/{name}"}
        for name in names:
            yield posixpath.join(start, name), os.path.normpath(os.path.join(top, name))

    def _file_rows(self, name: str, file: str, git: _Git) -> list[Row]:
        if not self.repository.contains(file):
            raise InputError(Problem("this link leaves the repository", file=file))
        self.reads.add(file)
        content = AppField.read(file)
        folder, filename = posixpath.split(name)
        maps = content.items() if type(content.value) is list else [content]
        return [self._row(each.convert(Object), folder or ".", filename, git) for each in maps]

    def _row(self, content: Object, folder: str, filename: str, git: _Git) -> Row:
        names = {"basename": posixpath.basename(folder)} | ({"filename": filename} if filename else {})
        names |= {f"{key}Normalized": normalized(name) for key, name in names.items()}
        segments = folder.split("/")
        if self.go:
            path = {"path": {"path": folder, "segments": segments, **names}}
            return content | ({git.prefix: path} if git.prefix else path)
        key = f"{git.prefix}.path" if git.prefix else "path"
        indexed = {f"{key}[{index}]": segment for index, segment in enumerate(segments)}
        return flatten(content) | {key: folder} | flatten({key: names}) | indexed
