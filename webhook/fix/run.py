"""Fixes what a check finds, in memory and in rounds. A round's edits stand only if checking again shows no harm."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import InputError
from webhook.documents import read_bytes
from webhook.documents.editing import Replacement
from webhook.documents.files import STDIN, drafted, read_stdin
from webhook.fix.advice import Adviser
from webhook.fix.bounds import Bounds
from webhook.fix.drafts import draft_all
from webhook.fix.harm import Blame
from webhook.fix.model import Advised, Draft, FileEdit, FindingKey, ObjectKey, Pass, Proposal, Refusal, Step
from webhook.fix.passes import Passes
from webhook.manifests.repository.model import EntryPoint
from webhook.reports.model import ObjectReport

#: Each sort of edit takes a round, and so does a remedy that builds on another. This stops remedies that undo others.
_MOST_ROUNDS: Final = 12


class EditedFile(Struct):
    #: As reports name it.
    name: str
    before: bytes
    after: bytes
    #: The steps of the first round that edited it, whose sites are those of `before`.
    first_steps: list[Step]
    #: What those replace, if they are for SARIF.
    first_replacements: list[Replacement] = []


def read_once(paths: Sequence[str]) -> dict[str, bytes]:
    """The contents of standard input and of the pipes among the paths, for `drafted` to serve again."""
    pipes = [path for path in paths if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))]
    return {path: read_bytes(path) for path in pipes} | ({STDIN: read_stdin()} if "-" in paths else {})


class Fixer:
    """Works out the edits, and writes nothing. For SARIF it also notes what parts of the files they replace."""

    def __init__(self, passes: Passes, adviser: Adviser, bounds: Bounds) -> None:
        self._passes, self._adviser, self.bounds = passes, adviser, bounds
        self._refusals: dict[tuple[ObjectKey, FindingKey], Refusal] = {}
        self._file_refusal = cache(bounds.refusal)
        #: By real path.
        self.files: dict[str, EditedFile] = {}
        self.made: list[Step] = []
        passes.on_share = self._look_at_files
        #: The checks before any edit, and after all.
        self.first = self.last = passes.of_paths()

    def run(self) -> None:
        for _ in range(_MOST_ROUNDS):
            if not any(each.advice.proposals or each.advice.images for each in self.last.objects.values()):
                return
            with drafted(self.contents()):
                self._resolve_images()
                if not self._round():
                    return

    def contents(self) -> dict[str, bytes]:
        return {path: file.after for path, file in self.files.items()}

    def refusal(self, subject: Advised, proposal: Proposal) -> Refusal | None:
        """Why a proposal is not to be made where it is written."""
        if refusal := self._refusals.get((subject.key, proposal.findings[0])):
            return refusal
        for edit in proposal.edits:
            if why := self._file_refusal(edit.site.file):
                return Refusal(why)
        return Refusal(proposal.obstacle) if proposal.obstacle else None

    def point_of(self, subject: Advised) -> EntryPoint | None:
        entry = self.last.entries.get(subject.checked.entry)
        return entry.point if entry else None

    def patch_for(self, subject: Advised, proposals: Sequence[Proposal]) -> Object | None:
        point = self.point_of(subject)
        if not (proposals and point and subject.advice.value):
            return None
        from webhook.fix.patches import patch_for  # Plain files save the imports of kustomize's parts.

        return patch_for(subject.advice.value, proposals, point)

    def _look_at_files(self, objects: Sequence[ObjectReport]) -> None:
        """Finds out early whether the drafted files may be edited, as all but one core would wait for that later."""
        for each in objects:
            if each.advice and each.advice.draft:
                self._file_refusal(each.file)

    def _resolve_images(self) -> None:
        if images := {image: None for each in self.last.objects.values() for image in each.advice.images}:
            from webhook.registry.pin import pin_images  # Slow to import.

            self._adviser.pins = {**(self._adviser.pins or {}), **pin_images(images)}
            self.last = self._passes.of_paths()

    def _round(self) -> bool:
        """Makes the next edits that do no harm. False if there are none."""
        while steps := self._next_steps():
            by_file = self._by_file(steps)
            drafts = draft_all(by_file, self._passes.forks, itemize=self._adviser.room is not None)
            refused = {
                step: Refusal(why)
                for path, each in by_file.items()
                for step, edit in each
                if (why := drafts[path].refused.get(edit.site.line))
            }
            if refused := refused or self._try(steps, drafts):
                self._refuse(refused)
                continue
            for path, draft in drafts.items():
                name, own = by_file[path][0][1].site.file, [step for step, _ in by_file[path]]
                first = EditedFile(name, draft.before, b"", own, draft.replacements)
                self.files.setdefault(path, first).after = draft.after
            self.made += steps
            return True
        return False

    def _try(self, steps: Sequence[Step], drafts: dict[str, Draft]) -> dict[Step, Refusal]:
        """Checks with the drafts in place. Gives the steps that do harm, or else makes that check the last."""
        blame, files = Blame(steps, self.bounds.name_of), [path for path in drafts if path != STDIN]
        try:
            readers = self._passes.of_readers(files, steps)
        except InputError as error:
            where, message = error.problems[0].file, error.problems[0].message
            return dict.fromkeys(steps, Refusal(f"what else reads the file is not known: {where}: {message}"))
        with drafted({path: draft.after for path, draft in drafts.items()}):
            after = self._passes.of_paths(self.last, steps)
            harmful = blame.harmful(self.last, after)
            if readers and not harmful:
                again = self._passes.of_readers(files, steps)
                harmful = blame.harmful(readers, again or Pass(after.report, {}, {}, {}))
        if not harmful:
            self.last = after
        return harmful

    def _refuse(self, refused: dict[Step, Refusal]) -> None:
        for step, refusal in refused.items():
            if step.moved:
                refusal = Refusal(step.moved, is_shared=refusal.is_shared, was_moved=True)
            self._refusals |= {(step.subject.key, each.findings[0]): refusal for each in step.proposals}

    def _by_file(self, steps: Sequence[Step]) -> dict[str, list[tuple[Step, FileEdit]]]:
        by_file: dict[str, list[tuple[Step, FileEdit]]] = {}
        for step in steps:
            for edit in step.edits:
                by_file.setdefault(self.bounds.name_of(edit.site.file), []).append((step, edit))
        return by_file

    def _next_steps(self) -> list[Step]:
        """Edits of one sort, as each moves what the next refers to: in files, in inline patches, or new patches."""
        steps = [
            Step(subject, [proposal], proposal.edits)
            for subject in self.last.objects.values()
            for proposal in subject.advice.proposals
            if not self.refusal(subject, proposal)
        ]
        plain = [step for step in steps if not all(edit.site.text.is_indented for edit in step.edits)]
        return plain or steps or [*self._moved_steps()]

    def _moved_steps(self) -> Iterator[Step]:
        """For what cannot go in a file that others share, a patch in the entry point's own kustomization."""
        for subject in self.last.objects.values():
            refusals = [(each, self.refusal(subject, each)) for each in subject.advice.proposals]
            shared = [(each, why) for each, why in refusals if why and why.is_shared and not why.was_moved]
            proposals, point = [each for each, _ in shared], self.point_of(subject)
            if point and (patch := self.patch_for(subject, proposals)):
                from webhook.fix.patches import addition  # As in `patch_for`.

                if (edit := addition(patch, point)) and not self._file_refusal(edit.site.file):
                    yield Step(subject, proposals, [edit], moved=shared[0][1].why)
