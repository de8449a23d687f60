"""From what `-p` names (files, folders and bundled policies) to documents, and on to a policy set."""

import os
from collections.abc import Iterable, Sequence

from webhook.base.errors import InputError, Problem, raise_all
from webhook.documents import Document, find_files, read_file
from webhook.loading.classify import format_of
from webhook.loading.compile import Loaded, compile_documents
from webhook.policy.bundled import PREFIX, bundled_files
from webhook.policy.model import API_VERSION

DEFAULT_POLICIES = ("builtin:core",)
#: The help for "no policies": where nothing was found, and where only exceptions were.
NOTHING_FOUND = f"a policy has apiVersion: {API_VERSION}, kind: Policy"
ONLY_EXCEPTIONS = "an exception needs its policies beside it, such as -p builtin:core"


def load(names: Sequence[str], *, skip_unsupported: bool = False) -> Loaded:
    """Load files, folders and `builtin:...` names. Raises `InputError`, also when there is no policy at all."""
    loaded = compile_documents(read_policies(names or DEFAULT_POLICIES), skip_unsupported=skip_unsupported)
    if not loaded.policies.rules:
        help = ONLY_EXCEPTIONS if loaded.policies.exceptions else ""
        raise InputError(*loaded.warnings, Problem(f"no policies in {', '.join(names)}", help))
    return loaded


def read_policies(names: Iterable[str], *, allow_empty: bool = False) -> list[Document]:
    """The policy and exception documents that the names lead to. A file that is named twice is read once."""
    by_file: dict[str, list[Document]] = {}
    problems: list[Problem] = []
    for name in names:
        files = [str(file) for file in bundled_files(name)] if name.startswith(PREFIX) else find_files([name])
        before = len(problems)
        for file in files:
            try:
                if (real := os.path.realpath(file)) not in by_file:
                    by_file[real] = _policies_in(file)
            except InputError as error:
                problems += error.problems
        if len(problems) == before and not allow_empty and not any(by_file[os.path.realpath(f)] for f in files):
            problems.append(Problem(f"no policies in {name}", NOTHING_FOUND))
    raise_all(problems)
    return [document for documents in by_file.values() for document in documents]


def _policies_in(file: str) -> list[Document]:
    try:
        documents = read_file(file, unique_keys=True)
    except InputError:
        # A repeated key is a mistake in a policy, but not in a manifest beside it.
        if _policies_among(read_file(file)):
            raise
        return []
    return _policies_among(documents)


def _policies_among(documents: Iterable[Document]) -> list[Document]:
    return [item for document in documents for item in document.items() if format_of(item)]
