"""The YAML that shows through a Go template: its keys and list items, nested by their indentation.

A condition that is just one of the values is decided. What is under any other may or may not be printed.
"""

import re
from typing import Final

from msgspec import Struct, structs

from webhook.manifests.repository.trace.placed import OPAQUE, Placed

#: Stands in a line for an action.
ACTION: Final = "\0"
_ACTIONS: Final = re.compile(r"\{\{-?\s*(/\*.*?(?:\*/|\Z).*?|.*?)(?:-?\}\}|\Z)", re.DOTALL)
_PRINTS_NOTHING: Final = re.compile(r"/\*|\$\w+\s*:?=").match
_REFERENCE: Final = re.compile(r"""(?<![\w)"'$.])(\$\w*)?(\.[\w.]*)""")
_INDENT: Final = re.compile(r"\b(n?)indent\s+(\d+)").search
_KEY: Final = re.compile(r"""(?:"([^"]*)"|'([^']*)'|([^\s#{\['"][^:]*)):(?:\s+|$)""").match
#: An action that prints one value and changes nothing but its layout.
_JUST_A_VALUE: Final = re.compile(
    r"(?:to(?:Yaml|Json)\s+)?([$.][\w.]*)(?:\s*\|\s*(?:toYaml|toJson|s?quote|trim|n?indent\s+\d+))*"
).fullmatch
#: Added to the column of a dash, which may stand in the column of its list's key.
_DASH: Final = 0.5
_OPENERS: Final = ("if", "with", "range", "define", "block")


class Part(Struct, eq=False):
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
    values: list[Placed] = []
    #: For each action that prints: the value, if it prints just that.
    exact: list[Placed | None] = []
    children: list["Part"] = []

    @property
    def is_open(self) -> bool:
        """Whether it could print any key or item."""
        return not self.is_item and (self.key is None or ACTION in self.key)


class _Block(Struct):
    """An action that has an `end`."""

    printed: bool | None
    #: What `.` is: the context of the chart, one of the values, or None for anything else.
    dot: Placed | None
    #: Whether an earlier branch was taken.
    taken: bool | None = False
    #: The parts that were open at its start.
    parents: list[Part] = []


class Outline:
    """`documents` has a part for each stretch between `---` lines."""

    def __init__(self, template: str, values: Placed) -> None:
        self._context = Placed({}, values.place)
        self._context.fields["Values"] = values
        self._blocks = [_Block(True, self._context)]
        self.documents = [Part(0, -1)]
        self._parents = self.documents.copy()
        actions = iter([match[1].strip() for match in _ACTIONS.finditer(template)])
        bare = _ACTIONS.sub(lambda match: ACTION + "\n" * match[0].count("\n"), template.replace(ACTION, " "))
        for number, line in enumerate(bare.split("\n"), 1):
            self._read_line(number, line, [next(actions) for _ in range(line.count(ACTION))])

    def _read_line(self, number: int, line: str, actions: list[str]) -> None:
        text, *rest = line.split(ACTION)
        part, layout = Part(number, 0, self._blocks[-1].printed), None
        for action, after in zip(actions, rest, strict=True):
            if self._run(action):
                if not text.strip():
                    part.printed = self._blocks[-1].printed
                elif after.strip() or part.exact:
                    text += ACTION  # Which of a line's branches is printed is not worked out.
            elif not _PRINTS_NOTHING(action) and self._blocks[-1].printed in (part.printed, True, None):
                layout, value = layout or _INDENT(action), _JUST_A_VALUE(action)
                part.values += self._mentioned(action)
                part.exact.append(self._value(value[1]) if value else None)
                text += ACTION
            if self._blocks[-1].printed == part.printed:
                text += after
        part.text, part.indent = text.strip(), len(text) - len(text.lstrip())
        if text.startswith("---"):
            self.documents.append(Part(0, -1))
            self._parents = self.documents[-1:]
        elif layout and part.text.startswith(ACTION):
            self._add(structs.replace(part, indent=int(layout[2]) + (0 if layout[1] else part.indent)))
        elif layout and layout[1] and part.text.rstrip(ACTION + " ").endswith(":"):
            # `nindent` starts a new line, so this is a key with an action below it.
            self._add(Part(number, part.indent, part.printed, text=part.text.rstrip(ACTION + " ")))
            self._add(structs.replace(part, indent=int(layout[2]), text=ACTION))
        elif part.text and not part.text.startswith("#"):
            self._add(part)

    def _add(self, part: Part) -> None:
        while part.text == "-" or part.text.startswith("- "):
            self._nest(Part(part.line, part.indent + _DASH, part.printed, is_item=True))
            rest = part.text[1:].lstrip()
            part.indent, part.text = part.indent + len(part.text) - len(rest), rest
            if not (rest.startswith("- ") or _KEY(rest)):
                item = self._parents[-1]
                item.text, item.values, item.exact = rest, part.values, part.exact
                return
        if key := _KEY(part.text):
            part.key, part.text = key[key.lastindex or 0].rstrip(), part.text[key.end() :]
            part.text = "" if part.text.startswith("#") else part.text
        elif not part.text.startswith(ACTION):
            return
        else:
            part.indent += _DASH * self._prints_items(part)
        self._nest(part)

    def _prints_items(self, part: Part) -> bool:
        """Whether an action in the column of a key prints that key's list, and not more keys."""
        key = next((each for each in self._parents if each.indent == part.indent), None)
        return key is not None and not key.text and all(each.indent == part.indent + _DASH for each in key.children)

    def _nest(self, part: Part) -> None:
        # A dash in the column of an action is another item of the same list.
        while (last := self._parents[-1]).indent + _DASH * last.is_open >= part.indent and last.line:
            self._parents.pop()
        self._parents[-1].children.append(part)
        self._parents.append(part)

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

    def _mentioned(self, action: str) -> list[Placed]:
        return [value for match in _REFERENCE.finditer(action) if (value := self._value(match[0]))]

    def _value(self, expression: str) -> Placed | None:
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
