"""The edits as a patch for `git apply`."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from webhook.documents.files import STDIN
from webhook.fix.run import EditedFile
from webhook.manifests.repository.files.tree import git_root

#: To git, a lone carriage return ends no line.
_LINES = re.compile(rb"[^\n]*\n|[^\n]+").findall
_NEEDS_ESCAPE = re.compile(rb'[\x00-\x1f\x7f"\\]')
#: So many equal lines in a row end a stretch that differs.
_EQUAL_LINES: Final = 4


def unified_diff(files: Mapping[str, EditedFile]) -> Iterator[bytes]:
    """Its paths start at the working folder, or at the repository's root if a file lies outside that."""
    start = os.getcwd()
    if any(os.path.relpath(path).startswith(os.pardir + os.sep) for path in files):
        folder = os.path.commonpath([*map(os.path.dirname, files)])
        start = git_root(folder) or folder
    for path, file in files.items():
        name = os.fsencode("stdin" if path == STDIN else os.path.relpath(path, start))
        yield b"--- %s\n+++ %s\n" % (_quoted(b"a/" + name), _quoted(b"b/" + name))
        for line in _hunks(_LINES(file.before), _LINES(file.after)):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return b'"%s"' % escaped if escaped != name else name + b"\t" * (b" " in name)


def _hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    matcher = difflib.SequenceMatcher[bytes]()
    # Its own search takes quadratic time on a long file of objects that are much alike.
    blocks = _matching_blocks(old, new)
    matcher.get_matching_blocks = lambda: blocks  # type: ignore[method-assign]
    for group in matcher.get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        yield b"@@ -%d,%d +%d,%d @@\n" % (start + 1, end - start, new_start + 1, new_end - new_start)
        for tag, start, end, new_start, new_end in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in old[start:end])
            yield from (b"+" + line for line in new[new_start:new_end] if tag != "equal")


def _matching_blocks(old: Sequence[bytes], new: Sequence[bytes]) -> list[difflib.Match]:
    """As difflib's, which is asked only about each stretch that differs."""
    blocks: list[difflib.Match] = []

    def add(at: int, new_at: int, size: int) -> None:
        if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (at, new_at):
            at, new_at, size = blocks[-1].a, blocks[-1].b, blocks.pop().size + size
        blocks.append(difflib.Match(at, new_at, size))

    at = new_at = 0
    while at < len(old) and new_at < len(new):
        if old[at] == new[new_at]:
            add(at, new_at, 1)
            at, new_at = at + 1, new_at + 1
            continue
        end, new_end = _next_equal(old, new, at, new_at)
        for block in difflib.SequenceMatcher(None, old[at:end], new[new_at:new_end]).get_matching_blocks()[:-1]:
            add(at + block.a, new_at + block.b, block.size)
        at, new_at = end, new_end
    return [*blocks, difflib.Match(len(old), len(new), 0)]


def _next_equal(old: Sequence[bytes], new: Sequence[bytes], at: int, new_at: int) -> tuple[int, int]:
    """The nearest places, from these on, at which the two go on alike. Their ends if there are none."""
    seen: dict[tuple[bytes, ...], int] = {}
    new_seen: dict[tuple[bytes, ...], int] = {}
    for step in range(max(len(old) - at, len(new) - new_at)):
        here, new_here = at + step, new_at + step
        lines, new_lines = tuple(old[here : here + _EQUAL_LINES]), tuple(new[new_here : new_here + _EQUAL_LINES])
        seen.setdefault(lines, here)
        new_seen.setdefault(new_lines, new_here)
        if new_lines and new_lines in seen:
            return seen[new_lines], new_here
        if lines and lines in new_seen:
            return here, new_seen[lines]
    return len(old), len(new)
