"""What a run of tests found, whichever format the tests are in."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from webhook.base.errors import InputError, Problem
from webhook.reports.model import CLEAN, DENIED, UNUSABLE
from webhook.testing.coverage import Coverage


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
    """The cases, problems and coverage of one run of `admit test`."""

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
