"""Finds the tests below some paths, and the policies there, which count for coverage even if no test names them."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import Struct

from webhook.base.data import dig
from webhook.base.errors import InputError, Problem
from webhook.documents import SUFFIXES, Document, decode, find_files, read_bytes, read_documents
from webhook.policy.bundled import PREFIX, bundled_files

#: Most files in a repository are neither, and are not worth parsing.
_MAY_BE_OURS: Final = re.compile(r"admit\.dev|cli\.kyverno\.io|^\s*cases\s*:", re.MULTILINE).search
_CLAIMS_TO_BE_OURS: Final = re.compile(r"""\bkind["']?\s*:\s*["']?(?:Test|Policy)\b""").search
_KYVERNO_NAMES: Final = ("kyverno-test.yaml", "kyverno-test.yml")


class Found(Struct):
    tests: list[Document] = []
    kyverno_tests: list[Document] = []
    policy_files: list[str] = []
    problems: list[Problem] = []


def candidates(paths: Iterable[str]) -> list[str]:
    """The files at `paths`. A policy that is named, as a file or a bundled name, brings the tests beside it."""
    return find_files(_with_tests(paths), hidden=True)


def _with_tests(paths: Iterable[str]) -> Iterator[str]:
    for name in paths:
        for path in map(str, bundled_files(name)) if name.startswith(PREFIX) else [name]:
            yield path
            if os.path.isfile(path):
                yield from filter(os.path.isfile, (f"{os.path.splitext(path)[0]}.test{end}" for end in SUFFIXES))


def discover(paths: Iterable[str]) -> Found:
    paths = list(paths)
    found = Found()
    for file in candidates(paths):
        try:
            _sort(file, file in paths, found)
        except InputError as error:
            found.problems += error.problems
    return found


def _sort(file: str, named: bool, found: Found) -> None:
    data = read_bytes(file)
    # NUL is a sign of UTF-16 that lacks its mark, which must be reported and not passed over.
    text = decode(data).replace("\0", "")
    is_kyverno = os.path.basename(file) in _KYVERNO_NAMES
    if not (named or is_kyverno or _MAY_BE_OURS(text)):
        return
    try:
        documents = read_documents(data, file)
    except InputError:
        in_chart = "templates" in file.split(os.sep)
        if named or is_kyverno or (_CLAIMS_TO_BE_OURS(text) and not in_chart):
            raise
        return
    if any(map(_is_test, documents)):
        # A repeated key would silently drop a case or an expectation.
        found.tests += filter(_is_test, read_documents(data, file, unique_keys=True))
    for document in documents:
        group, kind = _type_of(document)
        # `kyverno test` runs a file of that name whatever kind it claims to be.
        has_results = dig(document.value, ("results",)) is not None
        if (group, kind) == ("admit.dev", "Policy") and file not in found.policy_files[-1:]:
            found.policy_files.append(file)
        elif (group, kind) == ("cli.kyverno.io", "Test") or (is_kyverno and (not kind or has_results)):
            found.kyverno_tests.append(document)


def _type_of(document: Document) -> tuple[str, object]:
    return str(dig(document.value, ("apiVersion",))).partition("/")[0], dig(document.value, ("kind",))


def _is_test(document: Document) -> bool:
    """A slip in apiVersion or kind must not make a test vanish."""
    group, kind = _type_of(document)
    cases = dig(document.value, ("spec", "cases"))
    has_cases = type(cases) is list and any(type(case) is dict and "expect" in case for case in cases)
    return (group == "admit.dev" and (kind == "Test" or cases is not None)) or has_cases
