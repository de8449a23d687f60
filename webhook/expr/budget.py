"""The limit on the work of one evaluation.

It counts steps, not seconds, so a verdict does not depend on the machine or its load.
"""

from typing import Final

#: For one rule on one request. A step is one item that a loop visits, or about as much work in a function.
#: What an expression builds is paid for too, at `BYTES_PER_STEP`, so the budget also bounds a rule's memory.
FULL_BUDGET: Final = 5_000_000
BYTES_PER_STEP: Final = 32
#: A character can take 4 bytes: one emoji makes Python widen a whole string.
CHARACTERS_PER_STEP: Final = BYTES_PER_STEP // 4
#: What it costs to build a small map.
MAP_STEPS: Final = 8


class OverBudget(BaseException):
    """The budget is spent. This is not an `Exception`, so that no rule's own error handling can absorb it."""


class Context:
    """The budget and the clock of one evaluation. Generated code gets it as `r`; for a rule, it is the request."""

    __slots__ = ("steps",)

    def __init__(self, steps: int = FULL_BUDGET) -> None:
        #: What is left of the budget. Another thread may set it below zero to stop the evaluation.
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OverBudget

    def now(self) -> float:
        """Seconds since 1970."""
        raise NotImplementedError("this evaluation has no clock")
