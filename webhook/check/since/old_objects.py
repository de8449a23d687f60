"""Pairs each object with the one that an earlier commit deployed in its place."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from webhook.base.errors import InputError
from webhook.kube.kinds import stored_group
from webhook.manifests import Manifest, Scenario
from webhook.manifests.gathered import Inputs
from webhook.manifests.kind_index import identity
from webhook.manifests.pieces import EntryContext, Piece


class _Home(NamedTuple):
    """What deploys an object: an entry point, or else a loose file."""

    cluster: str
    entry: str
    file: str
    destination: str


class _Slot(NamedTuple):
    home: _Home
    #: The object's group, kind, namespace and name.
    identity: tuple[str, ...]


class OldObjects:
    """Parses the pieces that differ between two commits, and finds their objects' counterparts.

    `common_name` turns the paths in a text into those that both commits have in common.
    """

    def __init__(
        self, scenario_for: Callable[[EntryContext], Scenario], namespace: str, common_name: Callable[[str], str]
    ) -> None:
        self._scenario_for, self._namespace, self._common_name = scenario_for, namespace, common_name
        self._same: set[tuple[_Home, str, str]] = set()
        self._old: dict[_Slot, Manifest] = {}
        self._old_entries: set[str] = set()

    def read_old(self, old: Inputs, new: Inputs) -> None:
        """To be called while the old pieces' files exist."""
        texts = [{self._text(piece) for piece in side.pieces if not piece.entry.amend} for side in (old, new)]
        self._same = texts[0] & texts[1]
        self._old = dict(self._differing(old.pieces))
        self._old_entries = set(map(self._common_name, old.entries))

    def follow_moves(self, new: Inputs) -> None:
        """Pairs an object that left exactly one home with its namesake, if that came to exactly one."""
        slots = {slot for slot, _ in self._differing(new.pieces)}
        left, came = _by_object(self._old.keys() - slots), _by_object(slots - self._old.keys())
        for key in left.keys() & came.keys():
            if len(left[key]) == len(came[key]) == 1:
                source, target = left[key][0], came[key][0]
                # Two entry points that stand side by side may well go to different clusters.
                renamed = source.home.entry not in new.entries and target.home.entry not in self._old_entries
                # A deployer may take over a loose file or a folder, whose cluster nothing had named.
                stays = source.home.destination == target.home.destination or (
                    not source.home.cluster and not source.home.destination and source.home.entry != target.home.entry
                )
                if stays and (source.home.cluster or renamed or not source.home.entry):
                    self._old[target] = self._old[source]

    def of(self, piece: Piece, manifest: Manifest) -> Manifest | None:
        """The old form of an object, unless it is new or the API server could never have stored that."""
        if self._is_same(piece):
            return manifest
        if old := self._old.get(self._slot(piece, manifest)):
            try:
                self._scenario_for(piece.entry).request(old)
            except InputError:
                return None
        return old

    def _differing(self, pieces: Iterable[Piece]) -> Iterator[tuple[_Slot, Manifest]]:
        for piece in pieces:
            if not self._is_same(piece):
                yield from ((self._slot(piece, each), each) for each in piece.read() if isinstance(each, Manifest))

    def _is_same(self, piece: Piece) -> bool:
        return not piece.entry.amend and self._text(piece) in self._same

    def _text(self, piece: Piece) -> tuple[_Home, str, str]:
        return self._home(piece), piece.entry.namespace, piece.chunk.text

    def _slot(self, piece: Piece, manifest: Manifest) -> _Slot:
        group, kind, *place = identity(manifest.named, piece.entry.namespace or self._namespace)
        return _Slot(self._home(piece), (stored_group(group, kind), kind, *place))

    def _home(self, piece: Piece) -> _Home:
        entry = piece.entry
        file = "" if entry.name else piece.chunk.file
        return _Home(*map(self._common_name, (entry.cluster, entry.name, file, entry.destination)))


def _by_object(slots: Iterable[_Slot]) -> dict[tuple[str, ...], list[_Slot]]:
    found = defaultdict(list)
    for slot in slots:
        found[slot.home.cluster, *slot.identity].append(slot)
    return found
