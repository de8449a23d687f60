"""What was gathered from some paths: the pieces to judge, what was left out, and what each entry point can look up."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.base.errors import InputError, Problem
from webhook.kube.kinds import split_api_version
from webhook.manifests.manifest import Manifest, NotAnObjectError, OtherToolError
from webhook.manifests.pieces import LOOSE, Entry, Piece, find_kind

#: The ways in which one object is written, each with the entry point that has it so.
_Variants: TypeAlias = list[tuple[Entry, Object]]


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
    _by_kind: dict[str, list[_Variants]] = {}

    def of_kind(self, kind: str, entry: Entry = LOOSE) -> Iterator[Object]:
        """The objects of a kind that go to the same cluster as an entry point.

        Its own win, then those of its Flux cluster. An object on which the others disagree is not known.
        """
        for variants in self._variants(kind):
            if own := [value for owner, value in variants if owner is entry]:
                yield own[-1]
                continue
            visible = [(owner, value) for owner, value in variants if not entry.is_alternative_to(owner)]
            visible = [each for each in visible if each[0].cluster == entry.cluster] or visible
            if visible and all(value is visible[0][1] or value == visible[0][1] for _, value in visible):
                yield visible[0][1]

    def _variants(self, kind: str) -> list[_Variants]:
        """Each object of a kind. Equal variants in a row share one value, which makes them quick to compare."""
        if kind not in self._by_kind:
            by_name: dict[tuple[str, ...], _Variants] = {}
            for piece, manifest in find_kind([*self.pieces, *self.unjudged], kind):
                value = manifest.value
                variants = by_name.setdefault(identity(manifest.named), [])
                variants.append((piece.entry, variants[-1][1] if variants and variants[-1][1] == value else value))
            self._by_kind[kind] = [*by_name.values()]
        return self._by_kind[kind]


def identity(value: Object, namespace: str = "") -> tuple[str, str, str, str]:
    """An object's group, kind, namespace and name, as written. `namespace` is for one that names none."""
    written, name = (str(dig(value, ("metadata", key)) or "") for key in ("namespace", "name"))
    return split_api_version(value["apiVersion"])[0], value["kind"], written or namespace, name
