"""Cuts for maps and lists in brackets: YAML's flow style, and JSON."""

import re

from webhook.base.data import JSON
from webhook.documents.editing.cuts import Cut, Members, neighbours_quote, properties, quote_of
from webhook.documents.editing.layout import Entry, JsonNode, Node
from webhook.documents.editing.layout.nodes import line_start
from webhook.documents.editing.style import Brackets, Style

_COMMA = re.compile(r"(?:\s|#.*)*+(,[ \t]*)").match
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(?:#.*)?\n").match
_INDENT = re.compile(r"[ \t]*").match
#: No line is searched further back for its start, so that time stays linear for JSON on one line.
_DEEPEST_INDENT = 2000


class FlowCutter:
    def __init__(self, text: str, style: Style, cuts: list[Cut]) -> None:
        self._text, self._style, self._cuts = text, style, cuts

    def brackets(self, node: Node, around: Brackets | None) -> Brackets:
        """How a node sets out its members. What it does not show is as in the brackets around it."""
        text, entries = self._text, node.entries()
        around = around or Brackets(quoted=type(node) is JsonNode)
        if not entries:
            return around
        first, step, comma, colon = entries[0], around.step, around.comma, around.colon
        quoted, padding = around.quoted, around.padding
        indent = self._indent(entries[-1].start)
        if indent is not None and self._indent(first.start) is not None:
            outer = _INDENT(text, line_start(text, node.body))[0]  # type: ignore[index]
            step = indent.removeprefix(outer) or step
        if node.kind == "map":
            quoted = text[first.start] == text[entries[-1].start] == '"'
            padding = " " if text[node.body + 1] == " " else ""
            if text[first.after : first.node.start] in ("", " ") and first.node.start < first.end:
                colon = ":" if quoted and first.after == first.node.start else ": "
        if len(entries) > 1 and text[first.end : entries[1].start] in (",", ", "):
            comma = text[first.end : entries[1].start]
        elif colon == ":":
            comma = ","
        # KYAML has `[{` and `}]` on one line, so such a list shows nothing of its own.
        final_comma = around.final_comma if indent is None else "," if _COMMA(text, entries[-1].end) else ""
        quoted_values = bool(final_comma) and (around.quoted_values or quote_of(text, first.node) == '"')
        return Brackets(indent, step, comma, colon if quoted else ": ", padding, quoted, quoted_values, final_comma)

    def replace(self, node: Node, value: JSON, around: Brackets, entry: Entry | None = None) -> None:
        new = properties(node, value) + self._style.flow(value, around, quote_of(self._text, node))
        if entry and type(entry.key) is str and node.start == entry.after:
            colon = self._text[entry.after - 1] == ":"
            is_tight = colon and self._text[entry.after - 2] in "\"'" and node.start < node.end
            new = ("" if is_tight else " " if colon else ": ") + new
        self._cuts.append((node.start, node.end, new))

    def can_change(self, node: Node, members: Members) -> bool:
        """Whether `change` can do it. If not, the node is to be replaced."""
        return len(members.removed) < len(node.entries()) and self._text[node.body] in "[{"

    def change(self, node: Node, members: Members, brackets: Brackets) -> None:
        """Add and remove entries, and see to the commas between them."""
        text, entries = self._text, node.entries()
        last = max(position for position in range(len(entries)) if position not in members.removed)
        separator = brackets.comma if brackets.indent is None else f",\n{brackets.indent}"
        at_end = []
        for position, added in sorted(members.added.items()):
            quote = neighbours_quote(text, entries, position)
            new = [self._style.flow_entry(key, value, brackets, quote) for key, value in added]
            if position > last:
                at_end += new
            else:
                self._insert_before(entries[position], new, separator)
        for position in members.removed:
            self._remove(entries[position])
        has_final_comma = bool(_COMMA(text, entries[-1].end))
        end = entries[last].end
        comma = _COMMA(text, end)
        if at_end and brackets.indent is not None and (rest := _REST_OF_LINE(text, end)):
            lines = brackets.indent + separator.join(at_end) + ("," if has_final_comma else "")
            self._cuts += [(end, end, "" if comma else ","), (rest.end(), rest.end(), lines + "\n")]
            return
        self._cuts.append((end, end, "".join(separator + new for new in at_end)))
        if comma and not has_final_comma:
            is_next = comma.end() == entries[last + 1].start
            self._cuts.append((comma.start(1), comma.end() if is_next else comma.start(1) + 1, ""))

    def _insert_before(self, entry: Entry, new: list[str], separator: str) -> None:
        indent = self._indent(entry.start)
        if indent is None:
            self._cuts.append((entry.start, entry.start, "".join(each + separator for each in new)))
        else:
            at = entry.start - len(indent)
            self._cuts.append((at, at, "".join(f"{indent}{each},\n" for each in new)))

    def _remove(self, entry: Entry) -> None:
        """Remove an entry with the comma after it, and its lines if it has them to itself."""
        comma, rest = _COMMA(self._text, entry.end), _REST_OF_LINE(self._text, entry.end)
        indent = self._indent(entry.start)
        if indent is not None and rest:
            start, end = entry.start - len(indent), rest.end()
        else:
            start, end = entry.start, entry.end
        self._cuts.append((start, end, ""))
        if comma and comma.start(1) >= end:
            self._cuts.append((comma.start(1), comma.end(), ""))

    def _indent(self, index: int) -> str | None:
        """The white space before an index, if there is nothing else before it on its line."""
        start = self._text.rfind("\n", max(0, index - _DEEPEST_INDENT), index) + 1
        return self._text[start:index] if start and _INDENT(self._text, start).end() == index else None  # type: ignore[union-attr]
