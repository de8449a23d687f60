"""Lints files. Unlike loading, it goes on past a broken document, so that one run shows all there is to mend."""

import os
import time
from collections.abc import Iterator, Sequence

from webhook.base.data import Object, dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Document, find_files, read_bytes, read_file
from webhook.engine.rule import Rule
from webhook.kube.kinds import NAMESPACED
from webhook.lint.exceptions import ExceptionChecker
from webhook.lint.notes import Note
from webhook.lint.policies import lint
from webhook.lint.scope import Catalog
from webhook.loading.load import compile_documents, format_of, read_policies
from webhook.policy.bundled import PREFIX
from webhook.policy.compile import CompiledPolicy
from webhook.policy.model import API_VERSION
from webhook.reports.lint import LintReport


def lint_files(names: Sequence[str], crds: Sequence[Object] = (), skip_unsupported: bool = False) -> LintReport:
    """Each name is a file, a folder or `builtin:...`. CustomResourceDefinitions among the files count too."""
    report = LintReport()
    files = find_files([name for name in names if not name.startswith(PREFIX)])
    documents = _read([*files, *(name for name in names if name.startswith(PREFIX))], report)
    if not (documents or report.unusable):
        help = f"a policy has apiVersion: {API_VERSION}, kind: Policy"
        report.unusable.append(Problem(f"no policies in {', '.join(names[:5])}", help))
    report.exceptions = sum(_kind(document) == "PolicyException" for document in documents)
    report.policies = len(documents) - report.exceptions

    ours = [document for document in documents if format_of(document) == "admit"]
    compiled: dict[Document, list[CompiledPolicy]] = {}
    try:
        compile_documents(ours, cache=compiled)
    except InputError as error:
        report.unusable += error.problems
    native = [policy for policies in compiled.values() for policy in policies]
    rules = [rule for policy in native for rule, _ in policy.rules]
    if needs_crds(native):
        crds = [*crds_in(files), *crds]
    report.notes += lint(native, crds)
    catalog = Catalog(crds)
    if foreign := [document for document in documents if format_of(document) == "kyverno"]:
        rules += _kyverno(foreign, catalog, skip_unsupported, report)

    present = [str(dig(each.value, ("metadata", "name"))) for each in documents if _kind(each) != "PolicyException"]
    checker = ExceptionChecker(rules, present, catalog, time.time())
    for document in ours:
        try:
            report.notes += checker.check(document) if _kind(document) == "PolicyException" else ()
        except InputError as error:
            report.unusable += error.problems
    return report


def _kind(document: Document) -> object:
    return dig(document.value, ("kind",))


def _read(names: Sequence[str], report: LintReport) -> list[Document]:
    by_file: dict[str, list[Document]] = {}
    for name in names:
        try:
            found: dict[str, list[Document]] = {}
            for document in read_policies([name], allow_empty=True):
                found.setdefault(os.path.realpath(document.file), []).append(document)
            by_file.update(found)
        except InputError as error:
            report.unusable += error.problems
    return [document for documents in by_file.values() for document in documents]


def needs_crds(policies: Sequence[CompiledPolicy]) -> bool:
    rules = [rule for policy in policies for rule, _ in policy.rules]
    kinds = [(each.group, each.kind) for rule in rules for each in rule.scope.kinds]
    kinds += [(each.group, each.kind) for rule in rules for each in rule.sources]
    return any(kind != "*" and (group, kind) not in NAMESPACED for group, kind in kinds)


def read_crds(paths: Sequence[str]) -> list[Object]:
    """Those that the user names. Raises `InputError` if the paths hold none."""
    if not paths:
        return []
    from webhook.manifests import load_objects

    found = [each.value for each in load_objects(paths) if each.value["kind"] == "CustomResourceDefinition"]
    if not found:
        raise InputError(f"no CustomResourceDefinition in {', '.join(paths)}")
    return found


def crds_in(files: Sequence[str]) -> Iterator[Object]:
    for file in files:
        try:
            # NUL is dropped so that UTF-16 matches too.
            if b"CustomResourceDefinition" in read_bytes(file).replace(b"\0", b""):
                yield from (each.value for each in read_file(file) if _kind(each) == "CustomResourceDefinition")
        except InputError:
            continue  # Reading the policies has reported it.


def _kyverno(documents: list[Document], catalog: Catalog, skip_unsupported: bool, report: LintReport) -> list[Rule]:
    from webhook.kyverno.load import lower
    from webhook.lint.kyverno import misspelt_fields, support_of

    documents = sorted(documents, key=lambda document: _kind(document) != "PolicyException")
    lowered = lower(documents)
    unsupported = list(lowered.unsupported)
    report.unusable += lowered.problems
    seen = set()
    for document, status in zip(documents, lowered.statuses, strict=True):
        if (status.kind, status.name) in seen:
            # That its name is taken says nothing of whether it runs.
            alone = lower([document])
            status = alone.statuses[0]
            unsupported += alone.unsupported
            report.unusable += alone.problems
        seen.add((status.kind, status.name))
        report.kyverno.append(support_of(status))
        report.notes += misspelt_fields(document, status.rules, catalog)
    report.notes += [Note.of(each, "unsupported", "warning" if skip_unsupported else "error") for each in unsupported]
    report.kyverno.sort(key=lambda each: (each.file, each.line))
    return lowered.rules
