"""The indented `Heading: value` layout that `kubectl describe` prints, as a tree."""

import re
from collections.abc import Iterator

from msgspec import Struct

_HEADING = re.compile(r"(.*?):(?:\s+|$)(.*)").match


class Section(Struct):
    """One line of the text, with the lines that are indented below it."""

    line: int
    indent: int
    text: str
    children: list["Section"] = []
    #: The text stops in or right after this entry, short of the `Events:` that end a whole description.
    cut: bool = False

    @property
    def key(self) -> str:
        return match[1] if (match := _HEADING(self.text)) else ""

    @property
    def value(self) -> str:
        """What follows the heading. Empty if that is one of the ways that kubectl prints nothing."""
        value = match[2] if (match := _HEADING(self.text)) else ""
        return "" if value in ("<none>", "<unset>", "<nil>") else value

    def get(self, *keys: str) -> "Section | None":
        return next((child for child in self.children if child.key in keys), None)

    def value_of(self, *keys: str) -> str:
        return child.value if (child := self.get(*keys)) else ""

    def below(self) -> Iterator["Section"]:
        """All the sections inside this one, in the order of the text."""
        pending = self.children[::-1]
        while pending:
            yield (entry := pending.pop())
            pending += entry.children[::-1]

    def values(self) -> list[tuple[int, str]]:
        """The lines of a value that continues below its heading, each with its number."""
        first = [(self.line, self.value)] if self.value else []
        return first + [(entry.line, entry.text) for entry in self.below()]


def outlines(text: str, first_line: int) -> list[Section]:
    """A tree for each object. Each starts at a `Name:` in the margin."""
    roots: list[Section] = []
    stack: list[Section] = []
    margin = -1
    # Events and a container's last words are printed raw, so their lines can start in any column.
    # While in them, this has the starts of the line that ends them; it is empty if only the next object does.
    raw_until: tuple[str, ...] | None = None
    for number, line in enumerate(text.expandtabs().split("\n"), first_line):
        if not (content := line.strip()):
            continue
        indent = len(line) - len(line.lstrip())
        if margin < 0:
            margin = indent
        if indent <= margin and content.startswith("Name:") and not raw_until:
            roots.append(Section(number, -1, ""))
            stack, raw_until = [roots[-1]], None
        if raw_until is not None and not content.startswith(raw_until):
            continue
        entry = Section(number, indent, content)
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
