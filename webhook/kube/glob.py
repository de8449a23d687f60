"""Whole-string, case-sensitive globs: `*` is any run of characters, `?` is one, and nothing else is special."""

import re
from collections.abc import Callable, Iterable
from typing import Final, TypeAlias

from webhook.base.memo import memoize

Matcher: TypeAlias = Callable[[str], bool]

#: Searching for a piece that holds `?` costs its length at each place in the text, so that length is bounded.
LONGEST_LOOSE_PIECE: Final = 256


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def fixed_ends(pattern: str) -> tuple[str, str]:
    """What every text that matches starts with, and what it ends with."""
    pieces = pattern.replace("?", "*").split("*")
    return pieces[0], pieces[-1]


def compile_glob(pattern: str) -> Matcher:
    if not has_wildcard(pattern):
        return frozenset((pattern,)).__contains__
    if "*" not in pattern:
        return lambda text: len(text) == len(pattern) and _fits(pattern, text, 0)
    head, *middle, tail = pattern.split("*")
    middle = [piece for piece in middle if piece]
    if "?" not in pattern:
        if not middle and not tail:
            return lambda text: text.startswith(head)
        if not middle and not head:
            return lambda text: text.endswith(tail)
        if len(middle) == 1 and not head and not tail:
            inner = middle[0]
            return lambda text: inner in text
    shortest = len(pattern) - pattern.count("*")
    if not pattern.strip("*?"):
        return lambda text: len(text) >= shortest
    finders = [(_finder(piece), len(piece)) for piece in middle]

    def matches(text: str) -> bool:
        start, end = len(head), len(text) - len(tail)
        if len(text) < shortest or not (_fits(head, text, 0) and _fits(tail, text, end)):
            return False
        # The leftmost place for a piece leaves the most room for the rest, so no choice is ever undone.
        for find, length in finders:
            start = find(text, start, end)
            if start < 0:
                return False
            start += length
        return True

    return matches


def compile_globs(patterns: Iterable[str]) -> Matcher:
    """A matcher for any of the patterns. With none, nothing matches."""
    literals, prefixes, others = set(), [], []
    for pattern in patterns:
        if not has_wildcard(pattern):
            literals.add(pattern)
        elif not has_wildcard(pattern.rstrip("*")):
            prefixes.append(pattern.rstrip("*"))
        else:
            others.append(cached_glob(pattern))
    starts = tuple(prefixes)
    if not others:
        return (lambda text: text.startswith(starts) or text in literals) if starts else literals.__contains__
    if len(others) == 1 and not starts and not literals:
        return others[0]
    return lambda text: text in literals or text.startswith(starts) or any(other(text) for other in others)


cached_glob: Final = memoize(compile_glob, 512)


def glob_match(pattern: str, text: str) -> bool:
    """Whether `text` matches a glob that was not known at load, and so has no matcher of its own."""
    if "*" not in pattern and "?" not in pattern:
        return pattern == text
    return len(pattern) - pattern.count("*") <= len(text) and cached_glob(pattern)(text)


def globs_meet(one: str, other: str) -> bool:
    """Whether some text may match both. Two globs with wildcards are always taken to meet."""
    return (has_wildcard(one) and has_wildcard(other)) or glob_match(one, other) or glob_match(other, one)


def _fits(piece: str, text: str, start: int) -> bool:
    if "?" not in piece:
        return text.startswith(piece, start)
    for run in piece.split("?"):
        if not text.startswith(run, start):
            return False
        start += len(run) + 1
    return True


def _finder(piece: str) -> Callable[[str, int, int], int]:
    if "?" not in piece:
        return lambda text, start, end: text.find(piece, start, end)
    if len(piece) > LONGEST_LOOSE_PIECE:
        raise ValueError(f"a glob may have at most {LONGEST_LOOSE_PIECE} characters around a ? between two *")
    search = re.compile(".".join(map(re.escape, piece.split("?"))), re.DOTALL).search
    return lambda text, start, end: found.start() if (found := search(text, start, end)) else -1
