"""The parts of a layout. Every position is an index into a chunk's text, which ends with a line break."""

from __future__ import annotations

from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["map", "list", "scalar", "alias"]


class Node:
    """A value as it is written."""

    anchor: str | None = None
    tag: str | None = None
    #: A map or list in brackets.
    flow = False
    #: For an alias, the node with its anchor.
    target: Node | None = None
    #: For a map, the keys that its merges give it.
    merged: tuple[str | int, ...] = ()

    def __init__(self, kind: Kind, start: int, end: int) -> None:
        self.kind = kind
        #: Where its anchor and tag start and end, and where what follows them starts. Without those, the three are one.
        self.start = self.after_properties = self.body = start
        #: For a block map or list this may be only where its last line ends.
        self.end = end
        self.members: list[Entry] = []

    def entries(self) -> list[Entry]:
        return self.members

    def names(self) -> dict[str | int, None]:
        """The keys of a map, merged or its own."""
        return dict.fromkeys([*self.merged, *(entry.key for entry in self.entries() if not entry.merges)])

    @property
    def is_block(self) -> bool:
        return not self.flow and self.kind in ("map", "list")


class Entry:
    """A key with its value, or an item of a list."""

    #: The key is a `<<` that merges.
    merges = False

    def __init__(self, key: str | int, start: int, after: int, node: Node) -> None:
        self.key = key
        #: Where its key, `?` or dash starts.
        self.start = start
        self._after, self._node = after, node

    @property
    def after(self) -> int:
        """The index after its colon or dash, or where that would be."""
        return self._after

    @property
    def node(self) -> Node:
        return self._node

    @property
    def end(self) -> int:
        return self.node.end

    def sources(self) -> list[Node]:
        """The maps that a `<<` names."""
        node = self.node.target or self.node
        return [node] if node.kind == "map" else [item.node.target or item.node for item in node.entries()]


def line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def next_line(text: str, index: int) -> int:
    return text.index("\n", index) + 1
