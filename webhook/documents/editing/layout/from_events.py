"""The layout of any YAML, from libyaml's events."""

import re
from collections.abc import Iterator
from typing import Any

from yaml import AliasEvent, DocumentStartEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent
from yaml.cyaml import CBaseLoader
from yaml.error import MarkedYAMLError

from webhook.documents.editing.layout.nodes import Entry, Node, line_start
from webhook.documents.from_yaml import MERGE, key_of
from webhook.documents.variables import unmasked

#: What lies between two tokens. In brackets, that takes in the comma.
_GAP = re.compile(r"(?:[\s,]|#.*)*+").match
_COLON = re.compile(r"(?:\s|#.*)*+:").match
_PROPERTY = re.compile(r"&[\w-]+|!<[^>]*>|![^\s,\[\]{}]*").match


def yaml_layout(text: str, offset: int = 0) -> list[Node]:
    """The node of each document, for a text that stands at `offset` in its chunk."""
    while True:
        try:
            return _Builder(text, offset).documents()
        except MarkedYAMLError as error:
            at = error.problem_mark.index if error.problem_mark else 0
            if text[at : at + 2] != "\\'":
                raise
            # kubectl takes this escape and libyaml does not. Another of its length keeps the positions.
            text = f"{text[:at]}\\\\{text[at + 2 :]}"


class _Builder:
    def __init__(self, text: str, offset: int) -> None:
        self._text, self._offset = text, offset
        self._events: Iterator[Any] = iter(CBaseLoader(text).get_event, None)
        self._anchors: dict[str, tuple[Node, Any]] = {}

    def documents(self) -> list[Node]:
        return [self._node(next(self._events)) for event in self._events if type(event) is DocumentStartEvent]

    def _node(self, event: Any) -> Node:
        kind, offset = type(event), self._offset
        start, end = event.start_mark.index + offset, event.end_mark.index + offset
        if kind is AliasEvent:
            node = Node("alias", start, end)
            node.target = self._anchors[event.anchor][0]
            return node
        node = Node("scalar" if kind is ScalarEvent else "map" if kind is MappingStartEvent else "list", start, end)
        if event.anchor or event.tag:
            self._read_properties(node, event)
        if kind is not ScalarEvent:
            node.flow = bool(event.flow_style)
            self._read_members(node)
        elif event.style in ("|", ">"):
            node.end = self._end_of_block_text(node, event.value)
        return node

    def _read_properties(self, node: Node, event: Any) -> None:
        node.anchor, node.tag = event.anchor, event.tag
        if event.anchor:
            self._anchors[event.anchor] = node, event
        for _ in filter(None, (event.anchor, event.tag)):
            node.after_properties = self._skip(_PROPERTY, node.body)
            node.body = self._skip(_GAP, node.after_properties)
        if node.kind == "scalar":
            node.body = min(node.body, node.end)

    def _read_members(self, node: Node) -> None:
        # A map of one pair in a flow list, as in `[a: 1]`, has no brackets.
        bracketed = node.flow and self._text[node.body - self._offset] in "[{"
        at = node.body + bracketed
        for event in self._events:
            if type(event) in (MappingEndEvent, SequenceEndEvent):
                node.end = event.end_mark.index + self._offset if bracketed else at
                return
            start = self._skip(_GAP, at)
            key: Any
            if node.kind == "list":
                key, after = len(node.members), start + (not node.flow)
            else:
                key, after = self._key(event), self._skip(_COLON, self._node(event).end)
                event = next(self._events)
            value = self._node(event)
            if value.kind == "scalar" and value.start == value.end:
                value = Node("scalar", after, after)
            entry = Entry("<<" if key is MERGE else key, start, after, value)
            if key is MERGE:
                entry.merges = True
                node.merged += tuple({name for source in entry.sources() for name in source.names()})
            node.members.append(entry)
            at = value.end

    def _key(self, event: Any) -> Any:
        key = key_of(self._anchors[str(event.anchor)][1] if type(event) is AliasEvent else event)
        return key if key is MERGE or key.isascii() else unmasked(key)

    def _end_of_block_text(self, node: Node, value: str) -> int:
        """The end of the last line that counts. libyaml takes in the blank lines after a `|` or `>` scalar."""
        written = self._text[node.body - self._offset : node.end - self._offset]
        written = written[: line_start(written, len(written))]
        if "+" in written.split(maxsplit=1)[0]:
            return node.body + len(written) - 1
        last = len(written.rstrip("\n" if value.rstrip("\n").endswith((" ", "\t")) else " \n"))
        return node.body + written.index("\n", last)

    def _skip(self, pattern: Any, index: int) -> int:
        match = pattern(self._text, index - self._offset)
        return match.end() + self._offset if match else index
