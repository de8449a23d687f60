"""What a check says about fixing an object, and what came of it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct, structs

from webhook.base.changes import Change, in_order
from webhook.base.data import Object
from webhook.documents.editing import Replacement
from webhook.manifests.pieces import EntryContext, Piece
from webhook.reports.model import ObjectReport, Report

#: Tells an object from the others in every check: its entry point, its file, and its number among those of both.
ObjectKey: TypeAlias = tuple[str, str, int]
#: A rule's full name, and the `stable_field` of one of its findings.
FindingKey: TypeAlias = tuple[str, str]


class TextMark(Struct, frozen=True):
    """Stands for a text, which may be a long List that would otherwise be sent along with each of its items."""

    digest: int
    lines: int
    #: As it is if it stands in a string of another document, like an inline patch.
    is_indented: bool

    @staticmethod
    @lru_cache(maxsize=64)  # An object is placed and drafted in two steps, each for its whole batch.
    def of(text: str) -> "TextMark":
        is_indented = text[:1].isspace() and all(line[:1] in ("", " ") for line in text.split("\n"))
        # The reader drops the backslash of this escape, which only kubectl knows.
        return TextMark(hash(text.replace("\\'", "'")), text.count("\n"), is_indented)


class Site(Struct, frozen=True):
    """A document in a file, as plain data that can be sent between processes."""

    file: str
    #: The text that it was read from, the line on which that starts, and where in it the document does.
    text: TextMark
    first_line: int
    start: int
    #: Where it starts, or the item of a List that is meant.
    line: int


class FileEdit(Struct, frozen=True):
    site: Site
    change: Change


class Draft(Struct):
    """A file before and after its edits."""

    before: bytes
    after: bytes
    #: By the line of each site that was left as it is, the reason.
    refused: dict[int, str] = {}
    #: If they were asked for, what the edits replace, in order of their lines and columns.
    replacements: list[Replacement] = []


class Proposal(Struct):
    """The changes that one remedy, or one pinned image, makes to an object."""

    #: What it cures. For an image, `--pin-images` stands in for the rule.
    findings: list[FindingKey]
    #: Their paths are the object's.
    changes: list[Change]
    summary: str
    cautions: tuple[str, ...] = ()
    #: The same changes where they are written. Empty if there is an `obstacle`.
    edits: list[FileEdit] = []
    obstacle: str = ""


def changes_of(proposals: Iterable[Proposal]) -> list[Change]:
    """The changes of some proposals for one object, as a series."""
    return in_order(change for each in proposals for change in each.changes)


class Advice(Struct):
    """How to fix one object."""

    proposals: list[Proposal] = []
    #: For each finding that has no proposal, its rule and the reason.
    left: list[tuple[str, str]] = []
    #: The images to pin whose registry has yet to be asked.
    images: list[str] = []
    #: For an object of an entry point, which edits for other objects can reach: its value, and why a cluster would
    #: refuse it.
    value: Object | None = None
    faults: list[str] = []
    #: For a plain document in which the proposals leave nothing to report, the rules that it then passes.
    passes: list[tuple[str, str]] | None = None
    #: For an object that has a file to itself, that file with the edits of all proposals.
    draft: Draft | None = None

    @property
    def edits(self) -> list[FileEdit]:
        return [edit for proposal in self.proposals for edit in proposal.edits]

    def report_after(self, checked: ObjectReport) -> ObjectReport:
        """For an object with `passes`, its report once all proposals are made."""
        return structs.replace(checked, records=[], passed=self.passes, advice=None)


class Advised(Struct, eq=False):
    key: ObjectKey
    checked: ObjectReport
    advice: Advice

    def __str__(self) -> str:
        checked = self.checked
        return f"{checked.resource} of {checked.entry}" if checked.entry else str(checked.resource)


def numbered(report: Report) -> Iterator[tuple[ObjectKey, ObjectReport]]:
    """The objects of a report, each with its key."""
    counts: dict[tuple[str, str], int] = {}
    for each in report.objects:
        counts[each.entry, each.file] = number = counts.get((each.entry, each.file), 0) + 1
        yield (each.entry, each.file, number), each


def advised(report: Report) -> dict[ObjectKey, Advised]:
    """The objects of a report, each with its advice."""
    none = Advice()
    return {key: Advised(key, each, each.advice or none) for key, each in numbered(report)}


class Pass(Struct):
    """One check, with what is needed to compare it to another."""

    report: Report
    objects: dict[ObjectKey, Advised]
    entries: dict[str, EntryContext]
    #: By the real path of each file that a build which failed reads, the name of that build.
    unbuilt: dict[str, str]
    #: What was to be judged, and the kinds that were looked up for that.
    pieces: list[Piece] = []
    looked_up: set[str] = set()


class Step(Struct, eq=False):
    """Proposals for one object, and the edits by which they are tried."""

    subject: Advised
    proposals: list[Proposal]
    edits: list[FileEdit]
    #: If the edits add a patch to the entry point's kustomization, why the source was left alone.
    moved: str = ""


class Refusal(Struct):
    """Why a proposal is not made."""

    why: str
    #: Its edit would harm another object, so a patch of its own entry point may do.
    is_shared: bool = False
    #: That patch was tried too.
    was_moved: bool = False
