"""Chooses the nodes to change so that a document reads as a new value.

An alias or a merge key is overridden where it stands. A value with an anchor changes only if all its uses are to
change with it, since the alternative would be to take apart what its author chose to share.
"""

from typing import Any, Final

from webhook.base.changes import Copies, difference, paired, same
from webhook.base.data import JSON, Object, Path, format_path
from webhook.documents.editing.block import BlockCutter
from webhook.documents.editing.cuts import Cut, Members
from webhook.documents.editing.flow import FlowCutter
from webhook.documents.editing.layout import Entry, LineBlock, Node
from webhook.documents.editing.style import Brackets, Style, Verbatim

_ABSENT: Final[Any] = object()


class SharedError(Exception):
    """A change at an anchor that would also reach a use of it."""

    def __init__(self, anchor: Node, use: Path) -> None:
        super().__init__(f"the anchor &{anchor.anchor} shares this with {format_path(use)}, which is not to change so")
        self.anchor = anchor


class Editor:
    """Collects the cuts for the documents of one chunk."""

    def __init__(self, text: str, style: Style, copies: Copies) -> None:
        self.cuts: list[Cut] = []
        self._text, self._copies = text, copies
        self._block, self._flow = BlockCutter(text, style, self.cuts), FlowCutter(text, style, self.cuts)
        #: The old and new value of each anchor that changes, and the anchors that go.
        self._changed: dict[Node, tuple[JSON, JSON]] = {}
        self._gone: set[Node] = set()
        #: For each of those, the path whose change reached it.
        self.reached: dict[Node, Path] = {}

    def edit(self, entry: Entry | None, node: Node, old: JSON, new: JSON, path: Path, around: Brackets | None) -> None:
        """Make a node, which is the value of `entry` or else a whole document, read as `new`."""
        if node.target:
            self._edit_alias(entry, node, old, new, path, around)
            return
        if type(node) is LineBlock and type(old) is type(new) is dict and old.keys() == new.keys():
            # Most maps are only on the way to a change, and their other entries need not be found.
            for key, value in old.items():
                if value is not new[key]:
                    member = node.entry(key)
                    self.edit(member, member.node, value, new[key], (*path, key), None)
            return
        if node.anchor and not same(old, new):
            self._changed[node], self.reached[node] = (old, new), path
        if node.kind == "scalar" or type(old) is not type(new):
            if not same(old, new):
                self._replace(entry, node, new, path, around)
            return
        inner = self._flow.brackets(node, around) if node.flow else None
        members, staying = self._map(node, old, new, path) if node.kind == "map" else self._list(node, old, new)
        changes = members.removed or members.added
        if changes and not (self._flow if inner else self._block).can_change(node, members):
            # Only the placeholders `{}` and `[]` give way to block style.
            self._replace(entry, node, new, path, around or (inner if node.entries() else None))
            return
        for position in members.removed:
            removed = node.entries()[position]
            self._drop(removed.node, (*path, removed.key))
        for member, key in staying:
            # Once an anchor has changed, any alias may have.
            if old[member.key] is not new[key] or self._changed or self._gone:
                self.edit(member, member.node, old[member.key], new[key], (*path, member.key), inner)
        if changes and inner:
            self._flow.change(node, members, inner)
        elif changes:
            self._block.change(node, members)

    def _replace(self, entry: Entry | None, node: Node, new: JSON, path: Path, around: Brackets | None) -> None:
        for member in node.entries():
            self._drop(member.node, path)
        if entry and not around:
            self._block.replace(entry, new)
        else:
            self._flow.replace(node, new, around or self._flow.brackets(node, None), entry)

    def _drop(self, node: Node, path: Path) -> None:
        if node.anchor:
            self._gone.add(node)
            self.reached[node] = path
        for member in node.entries():
            self._drop(member.node, path)

    def _edit_alias(
        self, entry: Entry | None, node: Node, old: JSON, new: JSON, path: Path, around: Brackets | None
    ) -> None:
        target = node.target
        assert target is not None
        if target in self._gone:
            raise SharedError(target, path)
        given = self._changed[target][1] if target in self._changed else old
        if not _follows(old, given, new):
            raise SharedError(target, path)
        if same(given, new):
            return
        if type(given) is type(new) is dict and given.keys() <= new.keys():
            own = {key: value for key, value in new.items() if not same(given.get(key, _ABSENT), value)}
            if len(own) < len(new) and "<<" not in own:
                new = {Verbatim("<<"): Verbatim(self._text[node.start : node.end]), **own}
        self._replace(entry, node, new, path, around)

    def _list(self, node: Node, old: list[JSON], new: list[JSON]) -> tuple[Members, list[tuple[Entry, Any]]]:
        """What a list loses and gains, and the items that stay, each with its new index."""
        _, original, indexes = self._copies.get(id(new)) or (None, None, [])
        if original is not old:  # The list was set as a whole, so which item is which has to be guessed.
            indexes = [before for before, after in paired(old, new) if after is not None]
        members, staying, position = Members(set(range(len(old)))), [], 0
        for after, before in enumerate(indexes):
            if before is None:
                members.added.setdefault(position, []).append((after, new[after]))
            else:
                members.removed.remove(before)
                staying.append((node.entries()[before], after))
                position = before + 1
        return members, staying

    def _map(self, node: Node, old: Object, new: Object, path: Path) -> tuple[Members, list[tuple[Entry, Any]]]:
        """What a map loses and gains, and the entries that stay, each with its key."""
        entries = node.entries()
        # As for kubectl, the last entry to give a key counts, even if it is a merge.
        own = {entry.key: entry for entry in entries if not entry.merges}
        inherited: Object = {}
        unmerge = False
        if any(entry.merges for entry in entries):
            inherited, unmerge = self._inherit(entries, own, old, new, path)
        added: list[tuple[str | int, JSON]] = [
            (key, value)
            for key, value in new.items()
            if key not in own and (unmerge or not same(inherited.get(key, _ABSENT), value))
        ]
        unwanted = {key for key, _ in added} | (old.keys() - new.keys())
        removed = {n for n, entry in enumerate(entries) if (unmerge if entry.merges else entry.key in unwanted)}
        staying = [(entry, entry.key) for entry in entries if entry.key in new and own.get(entry.key) is entry]
        return Members(removed, {len(entries): added} if added else {}), staying

    def _inherit(
        self, entries: list[Entry], own: dict[str | int, Entry], old: Object, new: Object, path: Path
    ) -> tuple[Object, bool]:
        """What a map's merges will give it, and whether they must go for a key to go. Takes those keys out of `own`."""
        givers: dict[Any, Node] = {}
        merged: set[Any] = set()
        for entry in entries:
            if not entry.merges:
                givers.pop(entry.key, None)
                continue
            for source in reversed(entry.sources()):
                before, after = self._changed.get(source) or (source.names(),) * 2
                if source in self._gone or type(after) is not dict:
                    raise SharedError(source, path)
                givers |= dict.fromkeys([*before, *after], source)
                merged.update(after)
        inherited = {}
        for key, source in givers.items():
            own.pop(key, None)
            given = old.get(key, _ABSENT)
            if source in self._changed:
                before, given = (side.get(key, _ABSENT) for side in self._changed[source])
                if not _follows(before, given, new.get(key, _ABSENT)):
                    raise SharedError(source, (*path, key))
            inherited[key] = given
        return inherited, not merged <= new.keys()


def _follows(before: JSON, after: JSON, wanted: JSON) -> bool:
    """Whether a use of an anchor is to have all the changes that the anchor has. It may have more."""
    if same(before, after) or same(after, wanted):
        return True
    if type(after) is not type(wanted) or type(after) not in (dict, list):
        return False
    if type(before) is not type(after):
        before = type(after)()
    if type(after) is list:
        asked = difference(before, wanted)
        return all(change in asked for change in difference(before, after))
    keys = before.keys() | after.keys()
    return all(_follows(*(side.get(key, _ABSENT) for side in (before, after, wanted))) for key in keys)
