"""What a run of tests found: the result of each case, in either test format, and the coverage of the rules."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from msgspec import Struct, field

from webhook.base.errors import InputError, Problem
from webhook.engine.rule import Result, Rule
from webhook.loading.loaded import Loaded
from webhook.reports.model import CLEAN, DENIED, UNUSABLE

_real = lru_cache(maxsize=1024)(os.path.realpath)


class RuleCoverage(Struct):
    policy: str
    rule: str
    file: str
    line: int
    #: Which of pass and fail the rule can give.
    possible: tuple[Result, ...]
    #: The possible results that no case has made it give.
    missing: list[Result]


class Coverage:
    """A rule of the user's is covered once one case has made it pass and another has made it fail."""

    def __init__(self) -> None:
        self._rules: dict[tuple[str, str, str], RuleCoverage] = {}
        self.rules = self._rules.values()

    def include(self, loaded: Loaded, files: Iterable[str]) -> None:
        """Count the rules that are written in `files`. Those that come through `extends` have tests of their own."""
        real = set(map(_real, files))
        inherited = {rule for policy in loaded.native if len(policy.definition.layers) > 1 for rule, _ in policy.rules}
        parsed = dict(pair for policy in loaded.native for pair in policy.rules)
        for rule in loaded.policies.rules:
            if rule not in inherited and _real(rule.policy.file) in real:
                # A rule that asserts `false` bans all that its `match` selects, so it never passes.
                ban = rule in parsed and parsed[rule].assertion.tree.type == "literal"
                possible: tuple[Result, ...] = ("fail",) if ban else ("pass", "fail")
                info = rule.policy
                entry = RuleCoverage(info.name, rule.name, info.file, info.line, possible, list(possible))
                self._rules.setdefault(_key(rule), entry)

    def record(self, results: Iterable[tuple[Rule, Result]]) -> None:
        for rule, result in results:
            if (entry := self._rules.get(_key(rule))) and result in entry.missing:
                entry.missing.remove(result)

    @property
    def percent(self) -> float | None:
        """Rounded down, so that 100 means nothing is missing. None if there is no rule to count."""
        possible = sum(len(rule.possible) for rule in self.rules)
        missing = sum(len(rule.missing) for rule in self.rules)
        return 1000 * (possible - missing) // possible / 10 if possible else None


def _key(rule: Rule) -> tuple[str, str, str]:
    return _real(rule.policy.file), rule.policy.name, rule.name


class CaseResult(Struct, kw_only=True):
    #: The name of the test that has the case.
    suite: str
    name: str
    file: str
    line: int = 0
    #: Each way in which the outcome is not the expected one. Lines after the first give details.
    failures: list[str] = []
    #: The case could not be run as it is written, and `failures` says why.
    broken: bool = False

    @property
    def passed(self) -> bool:
        return not self.failures


class Run(Struct, kw_only=True):
    cases: list[CaseResult] = []
    #: Mistakes outside any one case, and what the linter has to say. Some are only warnings.
    problems: list[Problem] = []
    coverage: Coverage = field(default_factory=Coverage)
    min_coverage: float | None = None
    #: The files and folders that the tests name.
    sources: set[str] = set()

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.level == "error"]

    @property
    def failed(self) -> int:
        return sum(not case.passed for case in self.cases)

    @property
    def lacks_coverage(self) -> bool:
        percent = self.coverage.percent
        return self.min_coverage is not None and percent is not None and percent < self.min_coverage

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Ends a block at an `InputError`, and adds its problems to the run's."""
        try:
            yield
        except InputError as error:
            self.problems += error.problems

    def exit_status(self) -> int:
        if self.errors or any(case.broken for case in self.cases):
            return UNUSABLE
        return DENIED if self.failed or self.lacks_coverage else CLEAN
