"""Works out the fixes of one object, in the process that checks it."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Final

from msgspec import Struct

from webhook.base.changes import applied, removes_an_item, same
from webhook.base.data import Object, Path
from webhook.check.run import Checker, Judged
from webhook.engine.remedies.run import Left, Remedied, remedied
from webhook.engine.request import Request
from webhook.engine.rule import Finding
from webhook.fix.drafts import draft_of
from webhook.fix.model import Advice, Proposal, changes_of
from webhook.fix.pinning import PINNING, Pins, pin, unpinned
from webhook.fix.room import Room
from webhook.fix.sites import place
from webhook.fix.tries import Tries, is_whole_document
from webhook.kube.conflicts import conflicts
from webhook.manifests.manifest import Manifest
from webhook.reports.model import ObjectReport
from webhook.reports.record import stable_field

_WAYS_OUT: Final = {"overwrite": "pass --overwrite", "no-param": "give one in a policy that `extends` this one"}


class Adviser(Struct):
    overwrite: bool = False
    #: Leave alone what the old object of an update had too.
    only_new: bool = False
    #: None unless images are to be pinned.
    pins: Pins | None = None
    #: If the edits are to be suggested in SARIF, which results it has room for.
    room: Room | None = None
    #: The files that hold one piece. Editing those at once saves parsing them in another process.
    lone_files: Container[str] = ()

    def advise(self, checker: Checker, batch: Sequence[Judged]) -> None:
        """Gives each object of which there is something to say its `Advice`.

        Each step is taken for the whole batch, so that the processor's caches hold the code of one at a time.
        """
        advised = [(each, self._advice(checker, each)) for each in batch if self._concerns(each.checked)]
        for each, advice in advised:
            each.checked.advice = advice
            for proposal in advice.proposals:
                place(proposal, each.manifest, each.piece.entry)
        for each, advice in advised:
            if self._is_alone(each) and (edits := advice.edits):
                advice.draft = draft_of(edits, itemize=self.room is not None)

    def advise_built(self, checker: Checker, batch: Sequence[Judged]) -> None:
        """As `advise`, for a check that only looks for harm. No edit for another object changes a loose one."""
        self.advise(checker, [each for each in batch if each.checked.entry])

    def _concerns(self, checked: ObjectReport) -> bool:
        # What a built object asks for decides whether a base that it shares may be edited.
        if checked.entry or self.pins is not None:
            return True
        return bool(checked.records) and (self.room is None or self.room.may_show(checked))

    def _is_alone(self, judged: Judged) -> bool:
        checked = judged.checked
        return not checked.entry and checked.file in self.lone_files and is_whole_document(judged.manifest)

    def _advice(self, checker: Checker, judged: Judged) -> Advice:
        """The advice for an object, whose changes have no place in a file yet."""
        manifest, checked, (request, decision, _) = judged.manifest, judged.checked, judged.decided
        advice, tries = Advice(), Tries(checker, judged)
        if checked.entry:
            advice.value = manifest.document.value
            advice.faults = [*conflicts(request.subject, request.pod_path)]
        if obstacle := _obstacle(manifest, checked):
            advice.left = [(each.rule.full_name, obstacle) for each in decision.findings if each.result != "skip"]
            return advice
        result = remedied(
            checker.policies,
            request,
            written=manifest.value,
            request_for=tries.request_for,
            decider=tries.decision_of,
            is_known_to_fit=tries.is_flawless,
            wanted=lambda request, finding: self._wants(finding),
            overwrite=self.overwrite,
        )
        needs_images = result.left or self.pins is not None
        images = dict(unpinned(manifest.value, request.pod_path)) if needs_images else {}
        advice.proposals = _proposals(result, manifest.value, request)
        advice.left = [(each.finding.rule.full_name, why) for each in result.left if (why := self._why(each, images))]
        if self.pins is not None and any(decision.results()):
            pin(advice, result, images, self.pins, self.only_new)
        if self.pins is None and result.made:
            advice.passes = tries.passes(result)
        return advice

    def _wants(self, finding: Finding) -> bool:
        return not (self.only_new and finding.existing)

    def _why(self, left: Left, images: Mapping[Path, str]) -> str:
        """The reason for a finding that is left. Nothing if pinning will give its own."""
        finding = left.finding
        if left.reason == "no-remedy" and finding.path in images and "digest" in finding.rule.full_name:
            return f"the digest is in the registry; pass {PINNING}" if self.pins is None else ""
        return f"{left.why}; {_WAYS_OUT[left.reason]}" if left.reason in _WAYS_OUT else left.why


def _obstacle(manifest: Manifest, checked: ObjectReport) -> str:
    if manifest.is_review or manifest.form == "describe":
        return "the input is a record of an object, and not its manifest"
    if manifest.form == "template":
        return "it is written in a template"
    return "the object has an error, which comes first" if checked.invalid else ""


def _proposals(result: Remedied, written: Object, request: Request) -> list[Proposal]:
    proposals: list[Proposal] = []
    for made in result.made:
        key = made.finding.rule.full_name, stable_field(request.subject, made.finding.path)
        if made.changes:
            proposals.append(Proposal([key], made.changes, made.summary, made.cautions))
        elif proposals:
            proposals[-1].findings.append(key)
    first = next((at for at, each in enumerate(proposals) if any(map(removes_an_item, each.changes))), None)
    if first is not None and not _lead_to(result.object, written, proposals):
        # The later paths count on the item being gone, so they wait for the next round.
        return proposals[: first + 1]
    return proposals


def _lead_to(fixed: Object, written: Object, proposals: Iterable[Proposal]) -> bool:
    try:
        return same(applied(written, changes_of(proposals)), fixed)
    except ValueError:
        return False
