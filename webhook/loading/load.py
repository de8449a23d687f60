"""From what `-p` names (files, folders and bundled policies) to documents, and on to a policy set."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import SUFFIXES, Document, find_files
from webhook.documents.files import CHART, KUSTOMIZATIONS
from webhook.loading.compile import compile_documents
from webhook.loading.found import Found, policies_in
from webhook.loading.loaded import Loaded
from webhook.policy.bundled import PREFIX, bundled_files
from webhook.policy.model import API_VERSION

if TYPE_CHECKING:
    from webhook.loading.packages import Package
    from webhook.manifests.repository.model import RenderOptions

DEFAULT_POLICIES = ("builtin:core",)
#: The help for "no policies": where nothing was found, and where only exceptions were.
NOTHING_FOUND = f"a policy has apiVersion: {API_VERSION}, kind: Policy"
ONLY_EXCEPTIONS = "an exception needs its policies beside it, such as -p builtin:core"
_PACKAGE_FILES = (CHART, *KUSTOMIZATIONS)


def load(names: Sequence[str], *, skip_unsupported: bool = False, rendering: RenderOptions | None = None) -> Loaded:
    """Load files, folders and `builtin:...` names. Raises `InputError`, also when there is no policy at all."""
    found = find_policies(names or DEFAULT_POLICIES, rendering=rendering)
    loaded = compile_documents(one_set(found), skip_unsupported=skip_unsupported)
    loaded.warnings += found.warnings
    if not loaded.policies.every_rule:
        help = ONLY_EXCEPTIONS if loaded.policies.exceptions else ""
        raise InputError(*loaded.warnings, Problem(f"no policies in {', '.join(names)}", help))
    return loaded


def read_policies(names: Iterable[str], *, allow_empty: bool = False) -> list[Document]:
    """The policy and exception documents that the names lead to. Raises `InputError`."""
    return one_set(find_policies(names, allow_empty=allow_empty))


def find_policies(names: Iterable[str], *, allow_empty: bool = False, rendering: RenderOptions | None = None) -> Found:
    """Reads files and renders packages, going on past mistakes. A file that is named twice is read once."""
    files_of = {name: _files_at(name) for name in names}
    found = Found()
    if packages := _packages_among(files_of):
        from webhook.loading.rendered import render_policies  # As in `_packages_among`.

        found = render_policies(packages, (file for files in files_of.values() for file in files), rendering)
    for name, files in files_of.items():
        leads_somewhere = False
        for file in files:
            if (real := os.path.realpath(file)) not in found.files:
                found.files[real] = _read_into(found, file)
            leads_somewhere |= found.files[real]
        if not (leads_somewhere or allow_empty):
            found.problems.append(Problem(f"no policies in {name}", NOTHING_FOUND))
    return found


def packages_at(names: Iterable[str]) -> list[Package]:
    """The charts and kustomizations that the names lead to, less those that another includes."""
    return _packages_among({name: _files_at(name) for name in names})


def files_behind(names: Iterable[str]) -> list[str]:
    """The files that the policies at some names depend on, such as a base in another folder. Nothing is rendered."""
    files_of = {name: _files_at(name) for name in names if not name.startswith(PREFIX)}
    sources = sorted(file for package in _packages_among(files_of) for file in package.sources)
    return [*(file for files in files_of.values() for file in files), *sources]


def _files_at(name: str) -> list[str]:
    if name.startswith(PREFIX):
        return [str(file) for file in bundled_files(name)]
    return find_files([name], suffixes=(*SUFFIXES, "kustomization"))


def _packages_among(files_of: dict[str, list[str]]) -> list[Package]:
    marks = [file for files in files_of.values() for file in files if os.path.basename(file) in _PACKAGE_FILES]
    marks += [name for name in files_of if name.endswith(".tgz") and os.path.isfile(name)]
    if not marks:
        return []
    from webhook.loading.packages import find_packages  # Slow to import, and most policies are plain files.

    return find_packages(marks, [name for name in files_of if not name.startswith(PREFIX)])


def _read_into(found: Found, file: str) -> bool:
    """Whether the file has a policy or a problem."""
    try:
        policies = policies_in(file)
    except InputError as error:
        found.problems += error.problems
        return True
    found.documents += policies
    return bool(policies)


def one_set(found: Found) -> list[Document]:
    """The documents, if they can be in force together. Raises `InputError`."""
    twice = "several overlays have this policy, in different forms", "name one of them"
    raise_all([*found.problems, *(each.problem(("metadata", "name"), *twice) for each in found.alternatives)])
    return found.documents
