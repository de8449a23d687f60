"""A `kyverno-test.yaml`, as cases of `admit test`: one for each row that `kyverno test` prints."""

from webhook.base.data import dig
from webhook.documents import Document
from webhook.testing.kyverno import run
from webhook.testing.results import CaseResult


def run_test(document: Document) -> list[CaseResult]:
    """Raises `InputError` if the test, or a file that it names, cannot be read."""
    suite = str(dig(document.value, ("metadata", "name")) or document.file)
    return [_case(row, suite, document) for row in run.run_test(document)]


def _case(row: run.Row, suite: str, document: Document) -> CaseResult:
    if row.index is None:
        return CaseResult(suite=suite, name="the test", file=document.file, line=document.line, failures=[row.message])
    kind, namespace, name = row.resource
    failure = f"expected {row.expected}, got {row.actual}\n{row.message}".strip()
    return CaseResult(
        suite=suite,
        name=f"{row.policy}/{row.rule} on {kind} {namespace}/{name}",
        file=document.file,
        # Finding a line means reading the file again, so only a failure has its own.
        line=document.line if row.passed else document.line_of(("results", row.index)),
        failures=[] if row.passed else [failure],
    )
