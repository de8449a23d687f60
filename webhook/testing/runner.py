"""Runs all the tests below some paths: each Test is a suite of cases, and all share one session."""

import os
from collections.abc import Sequence

from webhook.base.errors import Problem
from webhook.engine.lookups import ImageLookups
from webhook.loading.classify import type_of
from webhook.loading.load import packages_at
from webhook.testing.discovery import Discovered, candidates
from webhook.testing.results import Run
from webhook.testing.session import Session
from webhook.testing.suite import Suite


def run_tests(
    paths: Sequence[str],
    lint: bool,
    crd_paths: Sequence[str],
    min_coverage: float | None,
    images: ImageLookups | None = None,
) -> Run:
    """Runs every test. A mistake in one file goes to `Run.problems`, and does not keep the others from running.

    `images` answers for registries in Kyverno's tests.
    """
    run = Run(min_coverage=min_coverage, sources=set(crd_paths))
    with run.noting_problems():
        found = Discovered()
        for file in candidates(paths):
            with run.noting_problems():
                found.add(file, named=file in paths)
        session = Session(run, paths, crd_paths, lint)
        policy_files = _as_deployed(found.policy_files, paths)
        # All are read before any is compiled, since one may extend another.
        for file in policy_files:
            with run.noting_problems():
                session.read(file)
        for document in found.tests:
            session.read_named_by(document)
        for file in policy_files:
            with run.noting_problems():
                policies = [each for each in session.read(file) if type_of(each)[1] == "Policy"]
                session.adopt(policies, policies)
        for document in found.tests:
            with run.noting_problems():
                run.cases += Suite(document, session).run()
        for document in found.kyverno_tests:
            from webhook.testing.kyverno.cases import paths_named_by, run_test  # Most runs need not import Kyverno.

            run.sources.update(paths_named_by(document))
            with run.noting_problems():
                run.cases += run_test(document, images)
    if not run.cases and not run.errors:
        help = "a test has apiVersion: admit.dev/v1 and kind: Test, or is a kyverno-test.yaml with results"
        run.problems.append(Problem(f"no tests found in {', '.join(paths)}", help))
    if min_coverage is not None and run.coverage.percent is None and not run.errors:
        help = "it counts the rules written in your policy files, as run by tests of kind admit.dev/v1"
        run.problems.append(Problem("--min-coverage has no rules to measure", help))
    run.problems = list(dict.fromkeys(run.problems))
    return run


def _as_deployed(policy_files: Sequence[str], paths: Sequence[str]) -> list[str]:
    """The policy files, with a kustomization in the place of its own, as a patch is no policy by itself."""
    real = {os.path.realpath(file): file for file in policy_files}
    replacing: dict[str, list[str]] = {}
    for package in packages_at(paths):
        for source in package.replaced() if real.keys() & package.sources else ():
            replacing.setdefault(source, []).append(package.file)
    return [*dict.fromkeys(name for source, file in real.items() for name in replacing.get(source, [file]))]
