"""One run of all the tests below some paths."""

import contextlib
from collections.abc import Iterator, Sequence

from webhook.base.data import dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Document
from webhook.testing.discovery import discover
from webhook.testing.requests import beside
from webhook.testing.results import Run
from webhook.testing.suite import Lint, Session, Suite


def run_tests(paths: Sequence[str], *, lint: Lint | None = None, min_coverage: float | None = None) -> Run:
    """A mistake in one file does not keep the others from running. It ends up in `Run.problems`."""
    run = Run(min_coverage=min_coverage)
    with _noting(run):
        found = discover(paths)
        run.problems += found.problems
        session = Session(run, lint)
        for file in found.policy_files:
            with _noting(run):
                policies = [each for each in session.read(file) if dig(each.value, ("kind",)) == "Policy"]
                session.adopt(policies, policies)
        for document in found.tests:
            with _noting(run):
                run.cases += Suite(document, session).run()
        for document in found.kyverno_tests:
            from webhook.testing.kyverno.cases import run_test

            run.sources.update(_named_by(document))
            with _noting(run):
                run.cases += run_test(document)
    if not run.cases and not run.errors:
        help = "a test has apiVersion: admit.dev/v1 and kind: Test, or is a kyverno-test.yaml with results"
        run.problems.append(Problem(f"no tests found in {', '.join(paths)}", help))
    if min_coverage is not None and run.coverage.percent is None and not run.errors:
        help = "it counts the rules written in your policy files, as run by tests of kind admit.dev/v1"
        run.problems.append(Problem("--min-coverage has no rules to measure", help))
    run.problems = list(dict.fromkeys(run.problems))
    return run


@contextlib.contextmanager
def _noting(run: Run) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        run.problems += error.problems


def _named_by(kyverno_test: Document) -> Iterator[str]:
    for key in ("policies", "resources", "exceptions", "variables", "userinfo"):
        value = dig(kyverno_test.value, (key,))
        for path in value if type(value) is list else [value]:
            if type(path) is str and path:
                yield beside(kyverno_test, path)
