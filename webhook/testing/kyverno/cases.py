"""A `kyverno-test.yaml`, as cases of `admit test`: one for each row that `kyverno test` prints.

Unlike there, an expected `fail` needs a real one, only `skip` is met by no result, and `patchedResources` must
have the resource.
"""

import os
from collections.abc import Iterator
from functools import cache, partial
from typing import TypeVar

from msgspec import structs

from webhook.base.data import children, dig
from webhook.base.errors import InputError
from webhook.documents import Document, find_files, read_file
from webhook.engine.lookups import ImageLookups
from webhook.testing.kyverno import formats
from webhook.testing.kyverno.cli_run import NO_RESULT, CliRun, RuleResult
from webhook.testing.kyverno.formats import decode
from webhook.testing.kyverno.patched import PatchedResources
from webhook.testing.kyverno.selection import Selection
from webhook.testing.kyverno.values import as_resources, identity_of
from webhook.testing.results import CaseResult
from webhook.testing.sources import beside

_T = TypeVar("_T")


def paths_named_by(kyverno_test: Document) -> Iterator[str]:
    """The paths that a Kyverno test reads, for `--watch`."""
    for key in ("policies", "resources", "exceptions", "variables", "userinfo"):
        value = dig(kyverno_test.value, (key,))
        for path in value if type(value) is list else [value]:
            if type(path) is str and path:
                yield beside(kyverno_test, path)
    for _, row in children(dig(kyverno_test.value, ("results",))):
        if type(path := dig(row, ("patchedResources",)) or dig(row, ("patchedResource",))) is str and path:
            yield beside(kyverno_test, path)


def run_test(document: Document, images: ImageLookups | None = None) -> list[CaseResult]:
    """Raises `InputError` if the test, or a file that it names, cannot be read."""
    test = decode(document, formats.Test)
    located = partial(beside, document)

    def read(*paths: str) -> list[Document]:
        return [each for file in find_files(map(located, paths)) for each in read_file(file)]

    def read_one(path: str, model: type[_T]) -> _T | None:
        return next((decode(each, model) for each in read(path)), None) if path else None

    @cache
    def read_patched(path: str) -> PatchedResources:
        return PatchedResources(path, as_resources(each.value for each in read(path)))

    # Kyverno goes on without a file of resources, so the other rows are still worth having.
    present = [path for path in test.resources if os.path.exists(located(path))] or test.resources
    faults = [f"{located(path)}: no such file or directory" for path in test.resources if path not in present]
    faults += [
        f"{field.encode_name} in a test is not supported"
        for field in structs.fields(test)
        if field.encode_name in formats.NOT_RUN and getattr(test, field.name)
    ]
    suite = str(dig(document.value, ("metadata", "name")) or document.file)
    new_case = partial(CaseResult, suite=suite, file=document.file, line=document.line)
    cases = [new_case(name="the test", failures=[fault]) for fault in faults]
    if not test.results:
        return cases
    values = test.values or read_one(test.variables, formats.Values) or formats.Values()
    run = CliRun(read(*test.policies, *test.exceptions), values, read_one(test.userinfo, formats.UserInfo), images)
    if broken := [each for one in run.lowered if one.kind == "PolicyException" for each in one.problems]:
        raise InputError(*broken)
    # Kyverno goes below a folder of policies, but not below one of resources.
    named = {located(path) for path in present}
    files = [file for file in find_files(map(located, present)) if {file, os.path.dirname(file) or "."} & named]
    resources = as_resources(each.value for file in files for each in read_file(file))
    if not resources:
        raise InputError(document.problem(("resources",), "the test has no resources"))
    selection = Selection(resources)
    for index, expectation in enumerate(test.results):
        selected, patched, unreadable = selection.of(expectation), None, ""
        if path := expectation.patched_resources or expectation.patched_resource:
            try:
                patched = read_patched(path)
            except InputError as error:
                unreadable = str(error)
        for resource in patched.meant(selected) if patched else selected:
            for found in run.results_for(expectation, resource):
                case = new_case(name="{}/{} on {} {}/{}".format(expectation.policy, found.rule, *identity_of(resource)))
                if fault := _failure(expectation, found, patched) or (unreadable if found.patched else ""):
                    case.failures = [fault]
                    # Finding a line means reading the file again, so only a failure has its own.
                    case.line = document.line_of(("results", index))
                cases.append(case)
    return cases


def _failure(expectation: formats.Expectation, found: RuleResult, patched: PatchedResources | None) -> str:
    if found.result != expectation.result and (expectation.result, found.result) != ("skip", NO_RESULT):
        return f"expected {expectation.result}, got {found.result}\n{found.message}".strip()
    return patched.failure(found.patched, required=found.result == "pass") if patched and found.patched else ""
