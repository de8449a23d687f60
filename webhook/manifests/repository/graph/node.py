"""An entry point's place in the graph, and what its build gave."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, field, structs

from webhook.base.errors import InputError
from webhook.kube.kinds import split_api_version
from webhook.manifests.kind_index import find_kind
from webhook.manifests.manifest import Manifest
from webhook.manifests.pieces import EntryContext, Piece
from webhook.manifests.repository.model import EntryPoint, NotRenderedError, Output


class Node(Struct, eq=False):
    point: EntryPoint
    #: What its pieces are told of it.
    entry: EntryContext
    #: None until it has been built.
    pieces: list[Piece] | None = None
    errors: list[InputError] = []
    #: The node whose deployer asked for it first.
    parent: Node | None = None
    #: The real path of the candidate from which it was reached.
    origin: str = ""
    _by_kind: dict[tuple[str, str], list[Manifest]] = field(default_factory=dict)

    @property
    def is_loose(self) -> bool:
        return not self.point.name

    def lineage(self) -> Iterator[Node]:
        """The node itself, its parent, and so on."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        if (group, kind) not in self._by_kind:
            found = (manifest for _, manifest in find_kind(self.pieces or (), kind))
            self._by_kind[group, kind] = [each for each in found if _group_of(each) == group]
        return self._by_kind[group, kind]

    def take(self, output: Output | InputError | None) -> None:
        """Keeps the outcome of its build, which is None if that could not be tried."""
        self.pieces = []
        unseen: list[InputError] = [NotRenderedError(*self.point.unseen)] if self.point.unseen else []
        if isinstance(output, InputError):
            self.errors = [output] if isinstance(output, NotRenderedError) else unseen or [output]
            return
        self.errors = unseen
        if output is None:
            return
        if output.unseen:
            self.errors.append(NotRenderedError(*output.unseen))
        self.entry.trace, substitute = output.trace, self.point.substitute
        for chunk in output.chunks:
            try:
                final = structs.replace(chunk, text=substitute(chunk.text)) if substitute else chunk
            except InputError as error:
                self.errors.append(error)
            else:
                self.pieces.append(Piece(final, entry=self.entry))


def _group_of(manifest: Manifest) -> str:
    return split_api_version(manifest.value["apiVersion"])[0]
