"""The indented `Heading: value` layout that `kubectl describe` prints, as a tree."""

import re
from collections.abc import Iterator

from msgspec import Struct, field

_HEADING = re.compile(r"(.*?):(?:\s+|$)(.*)").match


class Entry(Struct):
    line: int
    indent: int
    text: str
    children: list["Entry"] = field(default_factory=list)
    #: The text stops in or right after this entry, short of the `Events:` that end a whole description.
    cut: bool = False

    @property
    def key(self) -> str:
        return match[1] if (match := _HEADING(self.text)) else ""

    @property
    def value(self) -> str:
        """Empty for the ways that kubectl has of printing nothing."""
        value = match[2] if (match := _HEADING(self.text)) else ""
        return "" if value in ("<none>", "<unset>", "<nil>") else value

    def get(self, *keys: str) -> "Entry | None":
        return next((child for child in self.children if child.key in keys), None)

    def value_of(self, *keys: str) -> str:
        return child.value if (child := self.get(*keys)) else ""

    def below(self) -> Iterator["Entry"]:
        pending = self.children[::-1]
        while pending:
            yield (entry := pending.pop())
            pending += entry.children[::-1]

    def values(self) -> list[tuple[int, str]]:
        """A value that goes on in its column on the lines below, with each line's number."""
        return [(self.line, self.value)] * bool(self.value) + [(entry.line, entry.text) for entry in self.below()]


def outlines(text: str, first_line: int) -> list[Entry]:
    """A tree for each object. Each starts at a `Name:` in the margin."""
    roots: list[Entry] = []
    stack: list[Entry] = []
    margin = -1
    # Events and a container's last words are printed raw, so their lines can start in any column.
    raw_until: tuple[str, ...] | None = None
    for number, line in enumerate(text.expandtabs().split("\n"), first_line):
        if not (content := line.strip()):
            continue
        indent = len(line) - len(line.lstrip())
        if margin < 0:
            margin = indent
        if indent <= margin and content.startswith("Name:") and not raw_until:
            roots.append(Entry(number, -1, ""))
            stack, raw_until = [roots[-1]], None
        if raw_until is not None and not content.startswith(raw_until):
            continue
        entry = Entry(number, indent, content)
        while stack[-1].indent >= indent:
            stack.pop()
        raw_until = None
        if len(stack) == 1 and entry.key == "Events":
            raw_until = ()
        elif entry.key == "Message" and stack[-1].value == "Terminated":
            raw_until = ("Exit Code:",)
        stack[-1].children.append(entry)
        stack.append(entry)
    for entry in roots:
        cut = not entry.get("Events")
        while cut and entry.children:
            entry = entry.children[-1]
            entry.cut = True
    return roots
