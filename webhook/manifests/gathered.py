"""What was gathered from some paths: the pieces to judge, and what was left out."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from webhook.base.data import Object
from webhook.base.errors import InputError, Problem
from webhook.manifests.kind_index import KindIndex, find_kind
from webhook.manifests.manifest import Manifest, NotAnObjectError, OtherToolError
from webhook.manifests.pieces import LOOSE, EntryContext, Piece


class Strays(Struct):
    """Collects the documents that are no Kubernetes objects.

    They are mistakes, except in an optional file (one that was found, not named) that holds nothing else.
    """

    problems: list[Problem] = []
    #: These are no mistake in any optional file, since some tools mix their own documents with objects.
    of_other_tools: list[Problem] = []
    files_with_objects: set[str] = set()

    def sift(self, found: Iterable[Manifest | InputError], file: str) -> Iterator[Manifest | InputError]:
        """Keeps the strays among what a piece of `file` holds, and yields the objects and the other errors."""
        for each in found:
            if isinstance(each, OtherToolError):
                self.of_other_tools += each.problems
            elif isinstance(each, NotAnObjectError):
                self.problems += each.problems
            else:
                self.files_with_objects.add(file)
                yield each

    def update(self, other: "Strays") -> None:
        self.problems += other.problems
        self.of_other_tools += other.of_other_tools
        self.files_with_objects |= other.files_with_objects

    def passed_over(self, optional: set[str]) -> set[str]:
        return optional - self.files_with_objects

    def mistakes(self, optional: set[str]) -> list[Problem]:
        mixed = [each for each in self.problems if each.file in self.files_with_objects or each.file not in optional]
        return mixed + [each for each in self.of_other_tools if each.file not in optional]


class Inputs(Struct):
    """The pieces at some paths, and the problems met in reading and building them."""

    pieces: list[Piece] = []
    problems: list[Problem] = []
    #: The files that were found and not named, which may be something other than manifests.
    optional: set[str] = set()
    #: Pieces that are deployed too, and can be looked up, but are excluded or have not changed.
    unjudged: list[Piece] = []
    #: The names of all entry points, also of those that gave nothing.
    entries: set[str] = set()
    #: These three are as in a report.
    not_rendered: list[Problem] = []
    excluded: list[str] = []
    not_included: list[str] = []
    warnings: list[Problem] = []
    #: The kinds that have been asked of `of_kind`.
    looked_up: set[str] = set()
    _by_kind: dict[str, KindIndex] = {}
    _as_gathered: list[Piece] = []

    @property
    def all_pieces(self) -> list[Piece]:
        """Those that can be looked up, judged or not. Of two objects with one name, the later counts."""
        return self._as_gathered or [*self.pieces, *self.unjudged]

    def judge_only(self, pieces: list[Piece]) -> None:
        """Leaves all but these of its pieces unjudged, which changes nothing for look-ups."""
        self._as_gathered, self.pieces = self.all_pieces, pieces

    def of_kind(self, kind: str, entry: EntryContext = LOOSE) -> list[Object]:
        """The objects of a kind that an entry point can look up. Those that see the same get the very same list."""
        if kind not in self._by_kind:
            self.looked_up.add(kind)
            self._by_kind[kind] = KindIndex(find_kind(self.all_pieces, kind))
        return self._by_kind[kind].visible_to(entry)
