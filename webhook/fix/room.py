"""Tells a check's workers when SARIF is full, so that they work out no fixes for results that it will leave out."""

import mmap
from collections.abc import Callable, Sequence
from itertools import accumulate

from webhook.reports.model import ObjectReport
from webhook.reports.record import VERDICTS, ObjectName


class Room:
    """The room for `most` results, which goes to the worst verdicts first, and then to the earliest objects."""

    def __init__(self, most: int) -> None:
        self._most = most
        #: For each verdict, whether there is no more room for it. Forked workers see this memory change.
        self._is_full = mmap.mmap(-1, len(VERDICTS))
        #: A later check has fewer results, but those of the first are the ones that are shown.
        self._left_out: set[tuple[str, ObjectName]] = set()

    def counter(self) -> Callable[[Sequence[ObjectReport]], None]:
        """Starts a check, and gives what counts its objects in order."""
        counts = [0] * len(VERDICTS)
        self._is_full[:] = bytes(len(VERDICTS))

        def count(objects: Sequence[ObjectReport]) -> None:
            self._left_out.update((each.file, each.resource) for each in objects if each.records and not each.advice)
            for record in (record for each in objects for record in each.records):
                counts[VERDICTS.index(record.finding.verdict)] += 1
            self._is_full[:] = bytes(total >= self._most for total in accumulate(counts))

        return count

    def may_show(self, checked: ObjectReport) -> bool:
        """Whether there may be room for a result of an object that comes after all that were counted."""
        fits = any(not self._is_full[VERDICTS.index(record.finding.verdict)] for record in checked.records)
        return fits and (checked.file, checked.resource) not in self._left_out
