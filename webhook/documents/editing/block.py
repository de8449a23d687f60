"""Cuts for maps and lists in block style."""

import re

from webhook.base.data import JSON
from webhook.documents.editing.cuts import Cut, Members, neighbours_quote, properties, quote_of
from webhook.documents.editing.layout import Entry, Node
from webhook.documents.editing.layout.nodes import line_start, next_line
from webhook.documents.editing.style import Style

_COMMENT_LINE = re.compile(r"(?:[ \t]*\n)*+( *)#.*\n").match
#: Lines that a new `|` above them could take for its own: a blank one with spaces, or an indented comment.
_LOOSE_LINE = re.compile(r"\n*+[ \t]+[#\n]").match
_DASH = re.compile(r"- +(?=[^\s#])").match
_BLOCK_HEADER = re.compile(r"\S+").match


class BlockCutter:
    def __init__(self, text: str, style: Style, cuts: list[Cut]) -> None:
        self._text, self._style, self._cuts = text, style, cuts

    def replace(self, entry: Entry, value: JSON) -> None:
        """Give an entry another value. A comment on its first line stays there."""
        text, node, after = self._text, entry.node, entry.after
        column, stop = self._column(entry.start), next_line(text, node.end)
        quote, kept = quote_of(text, node), properties(node, value)
        first_line = next_line(text, after)
        literal = node.body < first_line and not _LOOSE_LINE(text, stop)
        if type(entry.key) is str or kept:
            head, below = self._value(entry, value, column, literal, quote)
        else:
            head, below = self._style.item(value, column, self._dash(entry), literal, quote)
        head = (kept + head).rstrip(" ")
        if text[after - 1] not in ":-":  # A `? key` with no value.
            self._cuts.append((stop, stop, f"{' ' * column}: {head}".rstrip() + f"\n{below}"))
            return
        if node.body >= first_line:
            if node.start >= first_line and not (below or node.is_block or quote == "|"):
                self._cuts.append((node.start, node.end, head))
                return
            end = node.after_properties if node.start < first_line else after
            rest = line_start(text, node.body if node.start < first_line else node.start)
        elif quote == "|":
            end, rest = _BLOCK_HEADER(text, node.body).end(), first_line  # type: ignore[union-attr]
        else:
            end, rest = node.end, stop
        gap = text[after : node.start] if after < node.start < first_line else " "
        if type(entry.key) is int and below and not kept:
            gap = " " * (self._dash(entry) - 1)
        self._cuts += [(after, end, head and gap + head), (rest, stop, below)]

    def _value(self, entry: Entry, value: JSON, column: int, literal: bool, quote: str) -> tuple[str, str]:
        if type(entry.key) is int and value and type(value) in (dict, list):
            return "", self._style.block(value, column + self._dash(entry), literal)
        return self._style.value(value, column, literal, quote)

    def can_change(self, node: Node, members: Members) -> bool:
        """Whether `change` can do it. If not, the node is to be replaced."""
        count = len(node.entries())
        if 0 in members.removed and self._shares_line(node.entries()[0]):
            return len(members.removed) < count and 0 not in members.added
        return len(members.removed) < count or bool(members.added)

    def change(self, node: Node, members: Members) -> None:
        """Add and remove entries. Comments below an entry that are indented further than it count as part of it."""
        text, entries = self._text, node.entries()
        column = self._column(node.body)
        for position, added in members.added.items():
            at = self._stop(entries[position - 1], column) if position else self._top(entries[0], column)
            quote = neighbours_quote(text, entries, position)
            dash = self._dash(entries[0]) if node.kind == "list" else 0
            literal = not (members.removed or _LOOSE_LINE(text, at))
            lines = [self._style.entry(key, value, column, literal, quote, dash) for key, value in added]
            if not position and self._shares_line(entries[0]):
                self._cuts.append((node.body, node.body, "".join(line + " " * column for line in lines)))
            else:
                self._cuts.append((at, at, "".join(" " * column + line for line in lines)))
        removed = sorted(members.removed)
        if 0 in members.removed and self._shares_line(entries[0]):
            removed = removed[self._remove_first(entries, members, column) :]
        for position in removed:
            self._cuts.append((line_start(text, entries[position].start), self._stop(entries[position], column), ""))

    def _remove_first(self, entries: list[Entry], members: Members, column: int) -> int:
        """Remove the entries that follow a dash, and count them. The next moves up, unless it would pass a line."""
        text, start, count = self._text, entries[0].start, 1
        while True:
            stop = self._stop(entries[count - 1], column)
            if stop != line_start(text, entries[count].start) or count in members.added:
                dash = line_start(text, start) + len(text[line_start(text, start) : start].rstrip())
                self._cuts.append((dash, stop, "\n"))
                return count
            if count not in members.removed:
                self._cuts.append((start, entries[count].start, ""))
                return count
            count += 1

    def _column(self, index: int) -> int:
        return index - line_start(self._text, index)

    def _shares_line(self, entry: Entry) -> bool:
        start = entry.start
        return bool(self._text[line_start(self._text, start) : start].strip())

    def _dash(self, item: Entry) -> int:
        """The width of an item's dash with the spaces after it."""
        match = _DASH(self._text, item.start)
        return len(match[0]) if match else self._style.step(of_list=True)[1]

    def _stop(self, entry: Entry, column: int) -> int:
        """The start of the line after an entry."""
        at = next_line(self._text, entry.end)
        while (comment := _COMMENT_LINE(self._text, at)) and len(comment[1]) > column:
            at = comment.end()
        return at

    def _top(self, entry: Entry, column: int) -> int:
        """The start of an entry's line, or of the comments that stand right above it."""
        at = line_start(self._text, entry.start)
        while at and self._text.startswith(" " * column + "#", above := line_start(self._text, at - 1)):
            at = above
        return at
