"""Spares the check after some edits the plain pieces whose results are known already.

A piece's results follow from its text and from the objects that rules look up. So as long as nothing looks up an edited
object, a piece that is as it was keeps its results, and an edited one has those of its remedies' trial: the editor has
confirmed that the new text reads as the object that was tried.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from msgspec import structs

from webhook.fix.model import Advised, Pass, Step
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import LOOSE, Piece
from webhook.reports.model import ObjectReport, Report


class Carried:
    """The results that go from the check before some steps to the one after them."""

    def __init__(self, before: Pass, steps: Iterable[Step]) -> None:
        self._before, self._made = before, Counter(step.subject for step in steps)
        self._objects: list[ObjectReport] = []
        #: For each file in order, the lines on which its pieces start if any of them may be carried.
        self._starts: dict[str, list[int]] = {}

    def spare(self, inputs: Inputs) -> None:
        """Takes the pieces whose results are known out of those to judge. They can still be looked up."""
        before, report = self._before, self._before.report
        if any(subject.checked.resource.kind in before.looked_up for subject in self._made):
            return
        # An edit to a deployer, or to a file that a build reads, changes objects that no step names.
        if any(piece.entry is not LOOSE for piece in chain(before.pieces, inputs.all_pieces)):
            return
        objects: dict[str, list[Advised]] = {}
        for each in before.objects.values():
            objects.setdefault(each.checked.file, []).append(each)
        for problem in chain(report.problems, report.flaws, report.not_rendered, report.uncovered):
            objects.pop(problem.file, None)
        old, new, to_judge = _by_file(before.pieces), _by_file(inputs.pieces), list[Piece]()
        for file, pieces in new.items():
            if file in objects and _correspond(old[file], pieces):
                self._starts[file] = [piece.chunk.line for piece in pieces]
                to_judge += self._spare_file(old[file], pieces, objects[file])
            else:
                self._starts[file] = []
                to_judge += pieces
        inputs.judge_only(to_judge)

    def add_to(self, report: Report) -> None:
        """Puts the objects of the spared pieces among those that were judged."""
        if self._objects:
            starts, order = self._starts, {file: number for number, file in enumerate(self._starts)}
            report.objects += self._objects
            report.objects.sort(key=lambda each: (order[each.file], bisect_right(starts[each.file], each.line)))
            report.passed_over = sorted({*report.passed_over}.difference(each.file for each in self._objects))

    def _spare_file(self, old: list[Piece], new: list[Piece], objects: list[Advised]) -> Iterator[Piece]:
        """Notes the results that are known of a file's pieces, and gives the other pieces."""
        starts = [piece.chunk.line for piece in old]
        by_piece: list[list[Advised]] = [[] for _ in old]
        for each in objects:
            by_piece[bisect_right(starts, each.checked.line) - 1].append(each)
        for was, piece, own in zip(old, new, by_piece, strict=True):
            if known := self._known(was, piece, own):
                self._objects += known
            else:
                yield piece

    def _known(self, was: Piece, piece: Piece, objects: list[Advised]) -> list[ObjectReport]:
        """The results of a piece's objects, or none if it has to be judged."""
        known, shift = [each.checked for each in objects], piece.chunk.line - was.chunk.line
        if piece.chunk.text != was.chunk.text:
            if len(objects) != 1 or piece.may_have_placeholders:
                return []
            advice = objects[0].advice
            if advice.passes is None or self._made[objects[0]] != len(advice.proposals):
                return []
            known = [advice.report_after(known[0])]
        if not shift:
            return known
        # Records and advice have lines of their own.
        if any(each.records or each.advice for each in known):
            return []
        return [structs.replace(each, line=each.line + shift) for each in known]


def _by_file(pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    by_file: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_file.setdefault(piece.chunk.file, []).append(piece)
    return by_file


def _correspond(old: Sequence[Piece], new: Sequence[Piece]) -> bool:
    """Whether a file is the same row of plain documents as before, so that a line tells an object's piece."""
    return (
        len(old) == len(new)
        and all(piece.form == "manifest" for piece in (*old, *new))
        and all(first.chunk.line + first.chunk.text.count("\n") < then.chunk.line for first, then in pairwise(old))
    )
