"""One run of all the tests below some paths."""

from collections.abc import Iterator, Sequence

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.loading.classify import type_of
from webhook.testing.discovery import discover
from webhook.testing.requests import beside
from webhook.testing.results import Run
from webhook.testing.suite import Session, Suite


def run_tests(paths: Sequence[str], lint: bool, crd_paths: Sequence[str], min_coverage: float | None) -> Run:
    """Runs every test. A mistake in one file goes to `Run.problems`, and does not keep the others from running."""
    run = Run(min_coverage=min_coverage, sources=set(crd_paths))
    with run.noting_problems():
        found = discover(paths)
        run.problems += found.problems
        session = Session(run, paths, crd_paths, lint)
        for file in found.policy_files:
            with run.noting_problems():
                policies = [each for each in session.read(file) if type_of(each)[1] == "Policy"]
                session.adopt(policies, policies)
        for document in found.tests:
            with run.noting_problems():
                run.cases += Suite(document, session).run()
        for document in found.kyverno_tests:
            from webhook.testing.kyverno.cases import run_test  # Most runs need not import Kyverno.

            run.sources.update(_named_by(document))
            with run.noting_problems():
                run.cases += run_test(document)
    if not run.cases and not run.errors:
        help = "a test has apiVersion: admit.dev/v1 and kind: Test, or is a kyverno-test.yaml with results"
        run.problems.append(Problem(f"no tests found in {', '.join(paths)}", help))
    if min_coverage is not None and run.coverage.percent is None and not run.errors:
        help = "it counts the rules written in your policy files, as run by tests of kind admit.dev/v1"
        run.problems.append(Problem("--min-coverage has no rules to measure", help))
    run.problems = list(dict.fromkeys(run.problems))
    return run


def _named_by(kyverno_test: Document) -> Iterator[str]:
    """The paths that a Kyverno test reads, for `--watch`."""
    for key in ("policies", "resources", "exceptions", "variables", "userinfo"):
        value = dig(kyverno_test.value, (key,))
        for path in value if type(value) is list else [value]:
            if type(path) is str and path:
                yield beside(kyverno_test, path)
