"""One run of all the tests below some paths."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

from webhook.base.data import Object, dig
from webhook.base.errors import InputError, Problem
from webhook.documents import Document
from webhook.lint import lint
from webhook.lint.files import crds_in, needs_crds, read_crds
from webhook.loading.classify import type_of
from webhook.policy.compile import CompiledPolicy
from webhook.testing.discovery import candidates, discover
from webhook.testing.requests import beside
from webhook.testing.results import Run
from webhook.testing.suite import Lint, Session, Suite


def run_tests(
    paths: Sequence[str], *, lint: bool = False, crd_paths: Sequence[str] = (), min_coverage: float | None = None
) -> Run:
    """Runs every test. A mistake in one file goes to `Run.problems`, and does not keep the others from running."""
    run = Run(min_coverage=min_coverage, sources=set(crd_paths))
    with _noting(run):
        found = discover(paths)
        run.problems += found.problems
        session = Session(run, _linter(paths, crd_paths) if lint else None)
        for file in found.policy_files:
            with _noting(run):
                policies = [each for each in session.read(file) if type_of(each)[1] == "Policy"]
                session.adopt(policies, policies)
        for document in found.tests:
            with _noting(run):
                run.cases += Suite(document, session).run()
        for document in found.kyverno_tests:
            from webhook.testing.kyverno.cases import run_test  # Most runs need not import Kyverno.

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


def _linter(paths: Sequence[str], crd_paths: Sequence[str]) -> Lint:
    """As in `admit lint`, the CustomResourceDefinitions among the paths count too."""

    @functools.cache
    def crds(search: bool) -> list[Object]:
        return [*(crds_in(candidates(paths)) if search else ()), *read_crds(crd_paths)]

    def lint_policies(policies: Sequence[CompiledPolicy]) -> Sequence[Problem]:
        try:
            return lint(policies, crds(needs_crds(policies)))
        except InputError as error:
            return error.problems

    return lint_policies


@contextlib.contextmanager
def _noting(run: Run) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        run.problems += error.problems


def _named_by(kyverno_test: Document) -> Iterator[str]:
    """The paths that a Kyverno test reads, for `--watch`."""
    for key in ("policies", "resources", "exceptions", "variables", "userinfo"):
        value = dig(kyverno_test.value, (key,))
        for path in value if type(value) is list else [value]:
            if type(path) is str and path:
                yield beside(kyverno_test, path)
