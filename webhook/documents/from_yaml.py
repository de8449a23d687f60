"""Builds values straight from libyaml's events, which is three times as fast as PyYAML's own loaders."""

import re
from collections.abc import Iterator
from typing import Any, Final

import msgspec
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent
from yaml.cyaml import CBaseLoader
from yaml.error import MarkedYAMLError
from yaml.reader import ReaderError

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.base.memo import memoize
from webhook.documents import limits
from webhook.documents.lookalikes import lookalike_before
from webhook.documents.scalars import as_key, as_value, resolve, resolve_tagged
from webhook.documents.source import SourceText, Span

# What the builder waits for, when it is not the value of a named key.
_KEY: Final = object()
_ITEM: Final = object()
MERGE: Final = object()

# Manifests repeat the same few hundred words, so what each unquoted one means is worked out once.
_plain_key: Final = memoize(lambda text: MERGE if text == "<<" else as_key(resolve(text)), 25_000)
_plain_value: Final = memoize(lambda text: as_value(resolve(text)), 25_000)
_MOST_MENDED: Final = 20

_QUOTE_NOT: Final = 'quote a value that starts with "!"'
_HELP: Final = {
    "mapping values are not allowed": 'check the indentation, and quote a value that holds ": "',
    "cannot start any token": "indent with spaces, not tabs, and quote a value that starts with @, ` or %",
    "tab character": "indent with spaces, not tabs",
    "expected key": "check the indentation, and that a value which starts with a quote also ends with it",
    "expected '-'": "check the indentation: the items of a list line up",
    "expected ':'": 'a key needs ": " after it',
    "expected <document start>": 'put a line with "---" between documents, and remove any %YAML line',
    "unknown escape": "use single quotes, in which a backslash is an ordinary character",
    "end of stream": "a quote is not closed",
    "expected ',' or": "close the bracket, or quote a key or a value that holds [ or {",
    "alphabetic or numeric": "quote a value that starts with * or &",
    "expected whitespace or line break": _QUOTE_NOT,
    "tag": _QUOTE_NOT,
}
#: Better help, by how the text starts at which the error stands.
_NOT_YAML: Final = {"```": "remove the lines of this Markdown code fence", "<<<<<<<": "resolve this merge conflict"}


def parse_yaml(source: SourceText, strict: bool, positions: bool) -> list[tuple[JSON, Span]]:
    """Each document's value and span. The spans of its members are kept only with `positions`."""
    try:
        found = _parse(source, strict, positions or strict)
    except MarkedYAMLError as error:
        problem = error.problem or ""
        if "nesting depth" in problem:
            # libyaml scans ahead, so it can meet its own, higher limit first.
            problem = limits.TOO_DEEP
        unclosed = "end of stream" in problem or "expected ':'" in problem
        mark = error.context_mark if unclosed else error.problem_mark
        at = mark.index if mark else 0
        help = next((help for sign, help in _HELP.items() if sign in problem), "")
        help = next((help for start, help in _NOT_YAML.items() if source.text.startswith(start, at)), help)
        raise lookalike_before(source, at) or source.error(at, f"invalid YAML: {problem}", help) from None
    except ReaderError as error:
        index = len(source.text.encode()[: error.position].decode(errors="ignore"))
        help = "save the file as UTF-8 text, without control characters"
        raise source.error(index, f"invalid YAML: {error.reason}", help) from None
    except UnicodeError:
        raise source.error(0, "invalid YAML: not valid Unicode", "save the file as UTF-8 text") from None
    if "\\/" in source.text:
        _refuse_escaped_slash(source)
    return found


def _parse(source: SourceText, strict: bool, positions: bool) -> list[tuple[JSON, Span]]:
    """Parse, dropping the backslash of each `\\'` in double quotes, which kubectl takes and libyaml does not."""
    mended = 0
    while True:
        try:
            return _build(iter(CBaseLoader(source.text).get_event, None), source, strict, positions)
        except MarkedYAMLError as error:
            at = error.problem_mark.index if error.problem_mark else 0
            mended += 1
            if "unknown escape" not in str(error.problem) or source.text[at : at + 2] != "\\'" or mended > _MOST_MENDED:
                raise
            source.drop(at)


def _build(events: Iterator[Any], source: SourceText, strict: bool, positions: bool) -> list[tuple[JSON, Span]]:
    # One loop, with its state in locals: it runs for every word of every file.
    anchors = _Anchors(source) if "&" in source.text or "*" in source.text else None
    roots: list[JSON] = []
    root_spans: Any = {}
    own_keys: dict[tuple[int, str], int] = {}
    stack: list[Any] = []
    parent: Any = roots
    spans: Any = root_spans
    key: Any = _ITEM
    key_event: Any = None
    event: Any = None
    members: Any = None
    try:
        for event in events:
            kind = type(event)
            if kind is ScalarEvent:
                if anchors and event.anchor:
                    anchors.known[event.anchor] = (_scalar(event), None)
                if key is _KEY:
                    key = _key(event) if event.style or event.tag else _plain_key(event.value)
                    if positions:
                        key_event = event
                        if strict and key is not MERGE:
                            index = event.start_mark.index
                            first = own_keys.setdefault((stack[-1][3].start_mark.index, key), index)
                            if first != index:
                                raise source.duplicate(key, index, first)
                    continue
                if event.style or event.tag:
                    if strict and event.tag and event.tag.startswith("!"):
                        # As a tag, the start of `when: !a && b` would be dropped without a word.
                        raise source.error(event.start_mark.index, 'YAML reads "!" as the start of a tag', _QUOTE_NOT)
                    value = as_value(_scalar(event))
                else:
                    value = _plain_value(event.value)
                members = None
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if key is _KEY:
                    raise source.error(event.start_mark.index, "a key must be a string", 'quote a value with "{{"')
                if len(stack) >= limits.MAX_DEPTH:
                    raise source.too_deep(event.start_mark.index)
                if anchors and event.anchor:
                    anchors.known[event.anchor] = None
                stack.append((parent, key, spans, event, key_event))
                parent, key = ({}, _KEY) if kind is MappingStartEvent else ([], _ITEM)
                spans = {} if positions else None
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value, members = parent, spans
                parent, key, spans, event, key_event = stack.pop()
                # An anchor of the same name further in came later, and so stays in force.
                if anchors and event.anchor and anchors.known[event.anchor] is None:
                    anchors.known[event.anchor] = (value, members)
            elif kind is AliasEvent:
                assert anchors is not None
                value, members = anchors.copy(event, len(stack))
                if key is _KEY:
                    key, key_event = as_key(value), event
                    continue
                value = as_value(value)
            else:
                continue

            if key is _ITEM:
                if spans is not None:
                    start = event.start_mark.index
                    spans[len(parent)] = (start, start, event.end_mark.index, members)
                parent.append(value)
            elif key is MERGE:
                _merge(parent, spans, value, members)
                key = _KEY
            else:
                if positions:
                    spans[key] = (key_event.start_mark.index, event.start_mark.index, event.end_mark.index, members)
                parent[key] = value
                key = _KEY
    except ValueError as error:
        raise source.error(event.start_mark.index, str(error), "quote it if it is meant as text") from None
    return list(zip(roots, root_spans.values(), strict=True))


def _scalar(event: Any) -> JSON:
    if event.tag:
        return resolve_tagged(event.tag, event.value)
    return event.value if event.style else resolve(event.value)


def key_of(event: Any) -> Any:
    """The key that a scalar gives, or `MERGE`."""
    return _key(event) if event.style or event.tag else _plain_key(event.value)


def _key(event: Any) -> Any:
    """The key that a quoted or tagged scalar gives."""
    merges = event.value == "<<" and event.tag in ("!", "tag:yaml.org,2002:merge")
    return MERGE if merges else as_key(_scalar(event))


def _merge(parent: JSON, spans: Any, value: JSON, members: Any) -> None:
    """Apply `<<` where it stands: unlike in the YAML specification, it overrides the keys above it."""
    several = type(value) is list
    for position, item in reversed(list(enumerate(value if several else [value]))):
        if type(item) is not dict:
            raise ValueError('"<<" takes a map or a list of maps')
        parent.update(item)
        if spans is not None:
            spans.update(members[position][3] if several else members)


class _Anchors:
    """The anchors of a text. An alias becomes a copy, so that no two paths share a value, up to a size limit."""

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.budget = min(limits.MAX_ALIAS_RATIO * len(source.text), limits.MAX_ALIAS_BYTES)
        #: Each anchor's value and the spans of its members, or None until its value ends.
        self.known: dict[str, tuple[JSON, Any] | None] = {}

    def copy(self, event: Any, depth: int) -> tuple[JSON, Any]:
        name = event.anchor
        if name not in self.known:
            help = "an alias needs its anchor earlier in the same document; quote a value that starts with *"
            raise self._error(event, "this alias has no anchor", help)
        if (found := self.known[name]) is None:
            raise self._error(event, "this alias lies inside its own anchor")
        value, members = found
        encoded = msgspec.json.encode(value)
        self.budget -= len(encoded)
        if self.budget < 0:
            limit = f"{limits.MAX_ALIAS_RATIO} times its size or {limits.MAX_ALIAS_BYTES >> 20} MiB"
            raise limits.LimitError(*self._error(event, f"aliases expand this document by more than {limit}").problems)
        if depth + limits.depth_of(value) > limits.MAX_DEPTH:
            raise self.source.too_deep(event.start_mark.index, len(name) + 1)
        return msgspec.json.decode(encoded) if type(value) in (dict, list) else value, members

    def _error(self, event: Any, message: str, help: str = "") -> InputError:
        return self.source.error(event.start_mark.index, message, help, len(event.anchor) + 1)


def _refuse_escaped_slash(source: SourceText) -> None:
    """Refuse `\\/` in double quotes, which libyaml takes and kubectl does not."""
    event: Any
    for event in iter(CBaseLoader(source.text).get_event, None):
        if type(event) is ScalarEvent and event.style == '"':
            for escape in re.compile(r"\\.").finditer(source.text, event.start_mark.index, event.end_mark.index):  # type: ignore[union-attr]
                if escape[0] == "\\/":
                    raise source.error(escape.start(), r'kubectl does not know the escape "\/"', 'write "/"', 2)
