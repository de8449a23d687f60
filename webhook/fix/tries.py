"""Judges the forms that remedies give an object, exactly as the check would."""

from msgspec import structs

from webhook.base.changes import removes_an_item
from webhook.base.data import Object
from webhook.base.memo import memoize
from webhook.check.run import Checker, Decided, Judged
from webhook.engine.decide import Decision
from webhook.engine.remedies.run import Remedied
from webhook.engine.request import Request
from webhook.manifests.manifest import Manifest
from webhook.reports.model import Report

#: Most objects pass the same few lists of rules, which are so sent between processes once.
_shared = memoize(list)


class Tries:
    """The forms of one object. `written` is the form that the check has judged."""

    def __init__(self, checker: Checker, written: Judged) -> None:
        self._checker, self._piece, self._manifest = checker, written.piece, written.manifest
        self._resource, decided = written.checked.resource, written.decided
        # Other objects have been judged since, and a remedy may look things up.
        checker.scenario_for(written.piece.entry).lookups.subject = written.subject
        #: By the id of a request, its decision and a report with only its flaws and warnings.
        self._judged: dict[int, tuple[Decided, Report | None]] = {id(decided[0]): (decided, None)}

    def request_for(self, value: Object) -> Request:
        decided = self._checker.judge(self._piece, structs.replace(self._manifest, value=value), notes := Report())
        self._judged[id(decided[0])] = decided, notes
        return decided[0]

    def decision_of(self, request: Request) -> Decision:
        return self._judged[id(request)][0][1]

    def is_flawless(self, request: Request) -> bool:
        notes = self._judged[id(request)][1]
        return not (notes is None or notes.flaws or self._checker.allow_unknown)

    def passes(self, result: Remedied) -> list[tuple[str, str]] | None:
        """The rules that the remedied object passes, if a check of its new text would report no more."""
        decided, notes = self._judged[id(result.request)]
        if notes != Report() or result.decision.findings or not _reads_as_tried(self._manifest, result):
            return None
        after = self._checker.report_on(self._piece, self._manifest, decided, invalid=False)
        return _shared(tuple(after.passed)) if after.resource == self._resource else None


def is_whole_document(manifest: Manifest) -> bool:
    """Whether it is not a part of another, such as a List."""
    written = manifest.document.written_at()
    return bool(written and not written[2])


def _reads_as_tried(manifest: Manifest, result: Remedied) -> bool:
    """Whether an object is a whole document, which the same changes turn into the very object that was tried."""
    changes = result.changes
    return (
        is_whole_document(manifest)
        and manifest.value is manifest.document.value
        # With --old, the old object may be read from the edited file too.
        and result.request.old_object is None
        # The keys at the top tell a reader what a document is.
        and result.object.keys() == manifest.value.keys()
        # The editor gets each change once, and takes items out of lists last.
        and len({each.path for each in changes if not removes_an_item(each)}) == len(changes)
    )
