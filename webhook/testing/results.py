"""What a run of tests found, whichever format the tests are in."""

from msgspec import Struct


class CaseResult(Struct, kw_only=True):
    #: The name of the test that has the case.
    suite: str
    name: str
    file: str
    line: int = 0
    #: Each way in which the outcome is not the expected one. Lines after the first give details.
    failures: list[str] = []

    @property
    def passed(self) -> bool:
        return not self.failures
