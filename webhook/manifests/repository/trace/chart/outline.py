"""The YAML that shows through a Go template: its keys and list items, nested by their indentation.

A condition that is just one of the values is decided. What is under any other may or may not be printed.
"""

import re
from typing import Final

from msgspec import Struct

from webhook.manifests.repository.trace.nodes import OPAQUE, Node

#: Stands in a line for an action.
ACTION: Final = "\0"
_ACTIONS: Final = re.compile(r"\{\{-?\s*(/\*.*?(?:\*/|\Z).*?|.*?)(?:-?\}\}|\Z)", re.DOTALL)
_PRINTS_NOTHING: Final = re.compile(r"/\*|\$\w+\s*:?=").match
_REFERENCE: Final = re.compile(r"""(?<![\w)"'$.])(\$\w*)?(\.[\w.]*)""")
_INDENT: Final = re.compile(r"\b(n?)indent\s+(\d+)").search
_KEY: Final = re.compile(r"""(?:"([^"]*)"|'([^']*)'|([^\s#{\['"][^:]*)):(?:\s+|$)""").match
_OPENERS: Final = ("if", "with", "range", "define", "block")


class Entry(Struct, eq=False):
    """A key, a list item, or a line on which an action prints either."""

    line: int
    indent: float
    #: Whether it is printed exactly once. False if it is not printed, and None if that cannot be told.
    printed: bool | None = True
    key: str | None = None
    is_item: bool = False
    #: What follows the key or the dash, with `ACTION` for each action.
    text: str = ""
    #: The values that its actions mention.
    values: list[Node] = []
    children: list["Entry"] = []

    @property
    def is_open(self) -> bool:
        """Whether it could print any key or item."""
        return not self.is_item and (self.key is None or ACTION in self.key)


class _Block(Struct):
    """An action that has an `end`."""

    printed: bool | None
    #: What `.` is: the context of the chart, one of the values, or None for anything else.
    dot: Node | None
    #: Whether an earlier branch was taken.
    taken: bool | None = False
    #: The entries that were open at its start.
    parents: list[Entry] = []


class Outline:
    """`documents` has an entry for each stretch between `---` lines."""

    def __init__(self, template: str, values: Node) -> None:
        self._context = Node({}, values.place)
        self._context.fields["Values"] = values
        self._blocks = [_Block(True, self._context)]
        self.documents = [Entry(0, -1)]
        self._parents = self.documents.copy()
        actions = iter([match[1].strip() for match in _ACTIONS.finditer(template)])
        bare = _ACTIONS.sub(lambda match: ACTION + "\n" * match[0].count("\n"), template.replace(ACTION, " "))
        for number, line in enumerate(bare.split("\n"), 1):
            self._read_line(number, line, [next(actions) for _ in range(line.count(ACTION))])

    def _read_line(self, number: int, line: str, actions: list[str]) -> None:
        text, *rest = line.split(ACTION)
        printed = self._blocks[-1].printed
        values: list[Node] = []
        indent = None
        for action, after in zip(actions, rest, strict=True):
            if not text.strip():
                printed = self._blocks[-1].printed
            if self._run(action):
                # Where a line has branches, its text is not worked out.
                text += ACTION if text.strip() else ""
            elif not _PRINTS_NOTHING(action):
                indent = indent or _INDENT(action)
                values += self._mentioned(action) if self._blocks[-1].printed is not False else []
                text += ACTION
            if not text.strip() or self._blocks[-1].printed == printed:
                printed, text = self._blocks[-1].printed, text + after
        content = text.lstrip()
        column = len(text) - len(content)
        if indent and content.startswith(ACTION):
            column = int(indent[2]) + (0 if indent[1] else column)
        if text.startswith("---"):
            self.documents.append(Entry(0, -1))
            self._parents = self.documents[-1:]
        elif content and not content.startswith("#"):
            self._add(Entry(number, column, printed, text=content.rstrip(), values=values or self._idle(actions)))

    def _idle(self, actions: list[str]) -> list[Node]:
        """What a line that is not printed would print: setting that is how to have it printed."""
        is_off = self._blocks[-1].printed is False
        return [value for action in actions for value in self._mentioned(action)] if is_off else []

    def _add(self, entry: Entry) -> None:
        while entry.text == "-" or entry.text.startswith("- "):
            # A dash may stand in the column of its list's key.
            self._nest(Entry(entry.line, entry.indent + 0.5, entry.printed, is_item=True))
            rest = entry.text[1:].lstrip()
            entry.indent, entry.text = entry.indent + len(entry.text) - len(rest), rest
            if not (rest.startswith("- ") or _KEY(rest)):
                self._parents[-1].text, self._parents[-1].values = rest, entry.values
                return
        if key := _KEY(entry.text):
            entry.key, entry.text = key[key.lastindex or 0].rstrip(), entry.text[key.end() :]
            entry.text = "" if entry.text.startswith("#") else entry.text
        elif not entry.text.startswith(ACTION):
            return
        else:
            entry.indent += 0.5 * self._prints_items(entry)
        self._nest(entry)

    def _prints_items(self, entry: Entry) -> bool:
        """Whether an action in the column of a key prints that key's list, and not more keys."""
        key = next((each for each in self._parents if each.indent == entry.indent), None)
        return key is not None and not key.text and all(each.indent == entry.indent + 0.5 for each in key.children)

    def _nest(self, entry: Entry) -> None:
        while self._parents[-1].indent >= entry.indent:
            self._parents.pop()
        self._parents[-1].children.append(entry)
        self._parents.append(entry)

    def _run(self, action: str) -> bool:
        """Follows an action that opens, continues or ends a block. False for any other."""
        word, argument = _first_word(action)
        if word in _OPENERS:
            self._blocks.append(_Block(True, None, parents=self._parents.copy()))
        elif word not in ("else", "end") or len(self._blocks) == 1:
            return False
        elif self._blocks[-1].printed is False:
            self._parents = self._blocks[-1].parents.copy()
        if word == "end":
            self._blocks.pop()
            return True
        outer, block = self._blocks[-2:]
        block.dot = outer.dot
        if word == "else":
            word, argument = _first_word(argument)
        holds = self._holds(argument) if word in ("if", "with", "range") else not word
        if word == "range" and holds:
            holds = None
        block.printed = _both(outer.printed, _both(_negated(block.taken), holds))
        block.taken = _negated(_both(_negated(block.taken), _negated(holds)))
        if word not in ("if", ""):
            block.dot = self._value(argument) if word == "with" else None
        return True

    def _holds(self, condition: str) -> bool | None:
        word, argument = _first_word(condition)
        if word == "not":
            return _negated(self._holds(argument))
        value = self._value(condition)
        return None if value is None or value.value is OPAQUE else bool(value.value)

    def _mentioned(self, action: str) -> list[Node]:
        return [value for match in _REFERENCE.finditer(action) if (value := self._value(match[0]))]

    def _value(self, expression: str) -> Node | None:
        """The value that an expression such as `.Values.image.tag` is, if it is just one of the values."""
        match = _REFERENCE.fullmatch(expression)
        node = match and {None: self._blocks[-1].dot, "$": self._context}.get(match[1])
        keys = [key for key in match[2].split(".") if key] if match else []
        if node is None or (node is self._context and keys[:1] != ["Values"]):
            return None
        for key in keys:
            node = node if node.value is OPAQUE else node[key]
        return node


def _first_word(action: str) -> tuple[str, str]:
    word, *rest = action.split(maxsplit=1) or [""]
    return word, "".join(rest)


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _both(first: bool | None, second: bool | None) -> bool | None:
    return False if False in (first, second) else first and second
