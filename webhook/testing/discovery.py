"""Finds the tests below some paths, and the policies there, which count for coverage even if no test names them."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import Struct

from webhook.base.errors import InputError
from webhook.documents import SUFFIXES, Document, decode, find_files, read_bytes, read_documents
from webhook.loading.classify import KYVERNO_TEST_FILES, is_kyverno_test, is_test, type_of
from webhook.policy.bundled import PREFIX, bundled_files

#: Most files in a repository are neither tests nor policies, and are not worth parsing.
_MAY_BE_OURS: Final = re.compile(r"admit\.dev|cli\.kyverno\.io|^\s*cases\s*:", re.MULTILINE).search
_CLAIMS_TO_BE_OURS: Final = re.compile(r"""\bkind["']?\s*:\s*["']?(?:Test|Policy)\b""").search


class Discovered(Struct):
    """The tests and policies that some files hold."""

    tests: list[Document] = []
    kyverno_tests: list[Document] = []
    policy_files: list[str] = []

    def add(self, file: str, named: bool) -> None:
        """Adds what a file holds. One that does not parse raises `InputError` only if it seems meant for Admit."""
        data = read_bytes(file)
        # NUL is a sign of UTF-16 that lacks its mark, which must be reported and not passed over.
        text = decode(data).replace("\0", "")
        is_kyverno = os.path.basename(file) in KYVERNO_TEST_FILES
        if not (named or is_kyverno or _MAY_BE_OURS(text)):
            return
        try:
            documents = read_documents(data, file)
        except InputError:
            in_chart = "templates" in file.split(os.sep)
            if named or is_kyverno or (_CLAIMS_TO_BE_OURS(text) and not in_chart):
                raise
            return
        if any(map(is_test, documents)):
            # A repeated key would silently drop a case or an expectation.
            self.tests += filter(is_test, read_documents(data, file, strict=True))
        if any(type_of(document) == ("admit.dev", "Policy") for document in documents):
            self.policy_files.append(file)
        self.kyverno_tests += filter(is_kyverno_test, documents)


def candidates(paths: Iterable[str]) -> list[str]:
    """The files at `paths`. A policy that is named, as a file or a bundled name, brings the tests beside it."""
    return find_files(_with_tests(paths), hidden=True)


def _with_tests(paths: Iterable[str]) -> Iterator[str]:
    for name in paths:
        for path in bundled_files(name) if name.startswith(PREFIX) else [name]:
            yield path
            if os.path.isfile(path):
                yield from filter(os.path.isfile, (f"{os.path.splitext(path)[0]}.test{end}" for end in SUFFIXES))
