"""The files of a Flux source, as files of the repository. A *name* is a path from the source's root, which is ""."""

from __future__ import annotations

import os
import posixpath
from typing import TypeAlias

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.flux.ignore import IgnoreRules, last_match
from webhook.manifests.repository.model import NotRenderedError


def to_name(*parts: str) -> str:
    """Paths joined as Flux joins them: `..` cannot leave the root."""
    return posixpath.normpath("/" + "/".join(parts).lstrip("/"))[1:]


def name_below(name: str, folder: str) -> str | None:
    """The rest of a name after a folder: "" for the folder itself, and None if it lies elsewhere."""
    if not folder:
        return name
    return name[len(folder) + 1 :] if f"{name}/".startswith(f"{folder}/") else None


class OwnTree(Struct):
    """A source that is this repository."""

    repository: Repository
    #: The file of the object that names the source.
    near: str
    ignore: str = ""
    #: Set if it may be another repository. It is then taken for this one only where a path below the root exists here.
    doubt: Problem | None = None
    #: Set if it only has this repository's name. It is then another one if it must have a path that is not here.
    namesake: Problem | None = None
    #: A GitRepository's, if it is known.
    url: str = ""
    #: The files that listing has left out so far, and the `.sourceignore` files that it has read.
    ignored: list[str] = []
    rule_files: list[str] = []

    def locate(self, name: str) -> str | None:
        """The file or folder of that name, if there is one."""
        found = (
            self.repository.identity.find(self.url, name, self.near)
            if self.url
            else self.repository.resolve(name, self.near)
        )
        if self.doubt and not (name and found):
            raise NotRenderedError(self.doubt, missing=name)
        return found

    def files(self, name: str) -> dict[str, str]:
        """The name and path of each file at or below a name."""
        top = self.locate(name)
        return {} if top is None else self.files_in(top, name)

    def files_in(self, top: str, name: str) -> dict[str, str]:
        """The same, given the path that the name leads to."""
        root = os.path.normpath(os.path.join(top, *[os.pardir for step in name.split("/") if step]))
        rules = IgnoreRules(root, self.ignore, self.repository)
        start = 0 if top == os.curdir else len(top)
        found = {to_name(name, path[start:]): path for path in self.repository.files(top, deployed=True)}
        self.ignored += [found.pop(each) for each in list(found) if rules.ignores(each)]
        self.rule_files += rules.files
        return found


class Elsewhere(Struct):
    """A source whose files are not in the repository."""

    problem: Problem

    def locate(self, name: str) -> str | None:
        raise NotRenderedError(self.problem)

    def files(self, name: str) -> dict[str, str]:
        raise NotRenderedError(self.problem)


class Copy(Struct):
    """The file or folder `origin` of one source, under the name `target` in another."""

    source: SourceTree
    origin: str
    target: str
    #: Patterns for the names below `origin`, in the syntax of .gitignore.
    only: str = ""
    exclude: str = ""

    def files(self, name: str) -> dict[str, str]:
        rest = name_below(name, self.target)
        if rest is None and name_below(self.target, name) is None:
            return {}
        found = {}
        for each, path in self.source.files(to_name(self.origin, rest or "")).items():
            below = name_below(each, self.origin) or ""
            excluded = self.exclude and (last_match(self.exclude, each) or last_match(self.exclude, below))
            if not excluded and (not self.only or last_match(self.only, below)):
                found[to_name(self.target, below)] = path
        return found


class Assembly(Struct):
    """A source that is copied together from others. A later copy overwrites an earlier one."""

    copies: list[Copy]
    #: For a folder that is not laid out as any one folder of the repository.
    rearranged: Problem

    def locate(self, name: str) -> str | None:
        files = self.files(name)
        if not files or name in files:
            return files.get(name)
        folders = set()
        for each, path in files.items():
            below = name_below(each, name) or ""
            if not f"/{path}".endswith(f"/{below}"):
                raise NotRenderedError(self.rearranged)
            folders.add(os.path.normpath(path.removesuffix(below)))
        if len(folders) > 1:
            raise NotRenderedError(self.rearranged)
        return folders.pop()

    def files(self, name: str) -> dict[str, str]:
        return {each: path for copy in self.copies for each, path in copy.files(name).items()}


SourceTree: TypeAlias = OwnTree | Elsewhere | Assembly


def lacking(source: SourceTree, name: str, mistake: InputError) -> InputError:
    """The error for a name that a source must have and that is not here: `mistake`, unless it may be elsewhere."""
    if isinstance(source, OwnTree) and source.namesake:
        return NotRenderedError(source.namesake, missing=name)
    for copy in source.copies if isinstance(source, Assembly) else ():
        rest = name_below(name, copy.target)
        if rest is not None or name_below(copy.target, name) is not None:
            mistake = lacking(copy.source, to_name(copy.origin, rest or ""), mistake)
    return mistake
