"""The objects of one kind among the inputs, and which of them each entry point can look up."""

import re
from collections.abc import Iterable, Iterator

from webhook.base.data import Object, dig
from webhook.kube.kinds import split_api_version
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import EntryContext, Piece


def identity(value: Object, namespace: str = "") -> tuple[str, str, str, str]:
    """An object's group, kind, namespace and name, as written. `namespace` is for one that names none."""
    written, name = (str(dig(value, ("metadata", key)) or "") for key in ("namespace", "name"))
    return split_api_version(value["apiVersion"])[0], value["kind"], written or namespace, name


def find_kind(pieces: Iterable[Piece], kind: str) -> Iterator[tuple[Piece, Manifest]]:
    """The objects of one kind, each in its entry point's namespace. Only pieces that mention the kind are parsed."""
    mentions = re.compile(rf"""kind["']?\s*:\s*["']?{re.escape(kind)}""").search
    for piece in pieces:
        if kind in piece.chunk.text and mentions(piece.chunk.text):
            for found in piece.read():
                if isinstance(found, Manifest) and found.value["kind"] == kind:
                    # A namespace does no harm to a kind that has none, unless only its name tells so.
                    if piece.entry.namespace and not kind.startswith("Cluster"):
                        _fill_namespace(found, piece.entry.namespace)
                    yield piece, found


def _fill_namespace(manifest: Manifest, namespace: str) -> None:
    for value in (manifest.value, manifest.document.value):
        if type(metadata := value.get("metadata")) is dict and not metadata.get("namespace"):
            metadata["namespace"] = namespace


class KindIndex:
    """An entry point's own objects win, then those of its Flux cluster. One on which the rest disagree is not known."""

    def __init__(self, found: Iterable[tuple[Piece, Manifest]]) -> None:
        #: For each object, the entry points that have it, and how they write it.
        self._variants: dict[tuple[str, ...], dict[EntryContext, Object]] = {}
        for piece, manifest in found:
            variants = self._variants.setdefault(identity(manifest.named), {})
            # Equal variants become one value, which is quick to compare and is decoded once.
            first = next(iter(variants.values()), manifest.value)
            variants[piece.entry] = first if first == manifest.value else manifest.value
        self._disagreeing = {
            owner for each in self._variants.values() if not _are_equal([*each.values()]) for owner in each
        }
        self._owners_by_source: dict[str, list[EntryContext]] = {}
        for owner in {owner for variants in self._variants.values() for owner in variants}:
            for source in owner.sources:
                self._owners_by_source.setdefault(source, []).append(owner)
        self._by_cluster: dict[str, list[Object]] = {}

    def visible_to(self, entry: EntryContext) -> list[Object]:
        sharers = (owner for source in entry.sources for owner in self._owners_by_source.get(source, ()))
        # Between two Flux clusters, it makes no difference what is shared.
        rivals = (each for each in sharers if each is not entry and not (each.cluster and entry.cluster))
        if entry in self._disagreeing or any(rivals):
            return [*self._select(entry)]
        # Nothing sets it apart from the rest of its cluster, so a large repository makes few lists.
        if entry.cluster not in self._by_cluster:
            self._by_cluster[entry.cluster] = [*self._select(EntryContext(cluster=entry.cluster))]
        return self._by_cluster[entry.cluster]

    def _select(self, entry: EntryContext) -> Iterator[Object]:
        for variants in self._variants.values():
            if entry in variants:
                yield variants[entry]
                continue
            owners = [owner for owner in variants if not entry.is_alternative_to(owner)]
            owners = [owner for owner in owners if owner.cluster == entry.cluster] or owners
            if owners and _are_equal([variants[owner] for owner in owners]):
                yield variants[owners[0]]


def _are_equal(values: list[Object]) -> bool:
    return values.count(values[0]) == len(values)
