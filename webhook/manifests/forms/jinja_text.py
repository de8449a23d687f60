"""Turns Jinja into YAML, line for line. Each expression becomes a marker, and the lines of every branch are kept."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Final, NamedTuple, TypeAlias

from msgspec import Struct

from webhook.documents.source import SourceText
from webhook.manifests.manifest import GoTemplateError

#: Stands for an expression. YAML takes it as a letter, and no manifest has it.
MARK: Final = "\ue000"
#: The blocks around a line, outermost first. Each branch of an `if` has a number of its own.
Branch: TypeAlias = tuple[int, ...]

_MAX_BLOCKS: Final = 100
_HELM: Final = (
    "pass its chart's folder, render it (helm template CHART | admit check -), or leave it out with --exclude"
)
_OPENING = re.compile(r"\{[{%#]")
_TAGS: Final = {
    "{#": re.compile(r"\{#.*?#\}", re.DOTALL),
    "{%": re.compile(r"\{%.*?%\}", re.DOTALL),
    "{{": re.compile(r"""\{\{(?:"[^"\n]*+"|'[^'\n]*+'|\{[^{}]*+\}|(?!\}\}).)*+\}\}""", re.DOTALL),
}
_WORD = re.compile(r"\{%[-+]?\s*(\w*)").match
_END_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_INDENT_FILTER = re.compile(r"\bindent\(\s*(?:width\s*=\s*)?([0-9]{1,3})\s*,[^)]*[Tt]rue").search
_BLOCKS: Final = frozenset({"if", "for", "block", "with", "filter", "call", "autoescape"})
_GO_SYNTAX = re.compile(
    r"\{\{-?\s*(?:[.$]|/\*|\(\s*\.|(?:if|else|end|range|with|define|block|template|include|tpl|toYaml|toJson|default"
    r"|required|printf|quote|index)(?:\s+[\w.$(\"]|\s*-?\}\}))"
).match


class Skeleton(Struct):
    """A template with its tags taken out."""

    lines: list[str]
    #: By line index, the blocks that the line lies in.
    branches: list[Branch]
    #: The lines that are only an expression or an include, by index. Each has the column of its YAML, if that is known.
    insertions: dict[int, int | None]


def _tokens(source: SourceText) -> Iterator[tuple[str, str, int]]:
    """Each stretch of the template: its sort (`text`, `value`, `comment` or a statement's word), text and offset."""
    text, at = source.text, 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        yield "text", text[at:start], at
        if not (tag := _TAGS[opening[0]].match(text, start)):
            raise source.error(start, "this template tag is never closed", width=2)
        at = tag.end()
        if opening[0] == "{{":
            if _GO_SYNTAX(tag[0]):
                error = source.error(start, "this is a Go or Helm template, which Admit cannot fill in", _HELM, width=2)
                raise GoTemplateError(*error.problems)
            yield "comment" if "ansible_managed" in tag[0] and "comment" in tag[0] else "value", tag[0], start
        elif opening[0] == "{#":
            yield "comment", tag[0], start
        elif (word := _WORD(tag[0])[1]) == "raw":  # type: ignore[index]
            if not (end := _END_RAW.search(text, at)):
                raise source.error(start, "this raw block is never closed", width=len(tag[0]))
            yield from (("comment", tag[0], start), ("text", text[at : end.start()], at), ("comment", end[0], at))
            at = end.end()
        else:
            yield "capture" if word == "macro" or (word == "set" and "=" not in tag[0]) else word, tag[0], start
    yield "text", text[at:], at


class _Block(NamedTuple):
    """An open block, and how far the writer had come when it began."""

    word: str
    #: The offset of its tag in the text.
    start: int
    line: int
    part: int
    line_branch: Branch | None


class _Writer:
    def __init__(self) -> None:
        self.skeleton = Skeleton([], [], {})
        self.parts: list[str] = []
        self.branch: Branch = ()
        self.numbers = count(1)
        self.blocks: list[_Block] = []
        #: The line breaks inside tags. As many empty lines follow the current one, so that line numbers hold.
        self.owed = 0
        #: The branch of the text on the current line, once it has any.
        self.line_branch: Branch | None = None
        self.column: int | None = None

    def write(self, text: str) -> None:
        if any(block.word == "capture" for block in self.blocks):
            return
        self.parts.append(text)
        if text.strip():
            if self.line_branch is None:
                self.line_branch = self.branch
            elif self.line_branch != self.branch:
                # Only part of this line is in a block, so nothing on it is certain.
                self.line_branch = (next(self.numbers),)

    def end_line(self) -> None:
        skeleton, line = self.skeleton, "".join(self.parts).rstrip()
        if line and not line.replace(MARK, "").strip():
            skeleton.insertions[len(skeleton.lines)] = line.index(MARK) or self.column
            line = ""
        skeleton.lines += [line] + [""] * self.owed
        skeleton.branches += [self.branch if self.line_branch is None else self.line_branch] * (1 + self.owed)
        self.parts, self.owed, self.line_branch, self.column = [], 0, None, None

    def close(self) -> None:
        word, _, line, part, before = self.blocks.pop()
        self.branch = self.branch[:-1]
        if word != "capture" and line == len(self.skeleton.lines) and "".join(self.parts[part:]).strip():
            # A block within one line is like an expression.
            del self.parts[part:]
            self.line_branch = before
            self.write(MARK)


def skeleton_of(source: SourceText) -> Skeleton:
    writer = _Writer()
    for kind, text, start in _tokens(source):
        if kind == "text":
            *ended, last = text.split("\n")
            for line in ended:
                writer.write(line)
                writer.end_line()
            writer.write(last)
            continue
        writer.owed += text.count("\n")
        if kind in ("value", "include", "extends"):
            writer.write(MARK)
            if indent := _INDENT_FILTER(text):
                writer.column = int(indent[1])
        elif kind in _BLOCKS or kind == "capture":
            if len(writer.blocks) >= _MAX_BLOCKS:
                raise source.error(start, f"template blocks are nested more than {_MAX_BLOCKS} deep", width=2)
            writer.blocks.append(_Block(kind, start, len(writer.skeleton.lines), len(writer.parts), writer.line_branch))
            writer.branch = (*writer.branch, next(writer.numbers))
        elif kind in ("elif", "else") or kind.startswith("end"):
            if not writer.blocks:
                raise source.error(start, f'this "{kind}" belongs to no block', width=len(text))
            if kind.startswith("end"):
                writer.close()
            else:
                writer.branch = (*writer.branch[:-1], next(writer.numbers))
    if writer.blocks:
        raise source.error(writer.blocks[-1].start, "this template block is never closed", width=2)
    writer.end_line()
    return writer.skeleton
