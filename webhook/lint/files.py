"""Runs all the checks on files. It goes on past a broken document, so that one run shows all there is to mend."""

import time
from collections.abc import Sequence

from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.documents import find_files
from webhook.lint.crds import crds_in, needs_crds
from webhook.lint.exceptions import check_exceptions
from webhook.lint.kyverno import check_kyverno
from webhook.lint.notes import Level, noted
from webhook.lint.policies import lint
from webhook.lint.types.catalog import Catalog
from webhook.loading.classify import is_exception
from webhook.loading.compile import compile_each
from webhook.loading.load import NOTHING_FOUND, find_policies
from webhook.loading.loaded import DocumentStatus
from webhook.policy.bundled import PREFIX
from webhook.reports.lint import KyvernoSupport, LintReport


def lint_files(names: Sequence[str], crds: Sequence[Object] = (), skip_unsupported: bool = False) -> LintReport:
    """Each name is a file, a folder or `builtin:...`. CustomResourceDefinitions among the files count too."""
    found = find_policies(names, allow_empty=True)
    report, documents = LintReport(unusable=found.problems), found.documents
    files = find_files([name for name in names if not name.startswith(PREFIX)])
    if not (documents or report.unusable):
        report.unusable.append(Problem(f"no policies in {', '.join(names[:5])}", NOTHING_FOUND))
    exceptions = list(filter(is_exception, documents))
    report.policies, report.exceptions = len(documents) - len(exceptions), len(exceptions)

    statuses = compile_each(documents)
    for status in statuses:
        report.unusable += [*status.problems, *(() if status.document in found.alternatives else status.clashes)]
    native = [policy for status in statuses for policy in status.native]
    if needs_crds(native):
        crds = [*crds_in(files), *crds]
    catalog = Catalog(crds)
    report.notes += [noted(each, "not-included", "warning") for each in found.warnings]
    report.notes += lint(native, crds)
    kyverno = (status for status in statuses if status.kyverno)
    for status in sorted(kyverno, key=lambda status: (status.document.file, status.document.line)):
        report.kyverno.append(_support_of(status))
        report.notes += check_kyverno(status.document, status.every_rule, catalog)
        level: Level = "warning" if skip_unsupported else "error"
        report.notes += [noted(each, "unsupported", level) for each in status.unsupported]
    report.notes += check_exceptions(statuses, catalog, time.time())
    # A mistake in a base comes up in each of its overlays.
    report.unusable, report.notes = [*dict.fromkeys(report.unusable)], [*dict.fromkeys(report.notes)]
    return report


def _support_of(status: DocumentStatus) -> KyvernoSupport:
    document, lowered = status.document, status.kyverno
    assert lowered is not None
    verdict = "unchanged" if not lowered.left_out else "partial" if status.every_rule else "unsupported"
    verdict = "invalid" if status.problems else verdict
    return KyvernoSupport(lowered.kind, lowered.name, document.file, document.line, verdict, lowered.left_out)
