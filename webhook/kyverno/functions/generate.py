"""`random`: a string that a regular expression matches. RE2 checks the syntax, but has no parse tree to offer."""

import random
import re
import string
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct

from webhook.expr.budget import Context
from webhook.expr.functions.regex import searcher

_ALPHABET: Final = frozenset(string.ascii_letters + string.digits + string.punctuation + " ")
_CATEGORIES: Final = {r"\d": {*string.digits}, r"\s": {" "}, r"\w": {*string.ascii_letters, *string.digits, "_"}}
_CATEGORIES.update({name.upper(): {*_ALPHABET} - members for name, members in _CATEGORIES.items()})
_ANCHORS: Final = ("^", "$", r"\A", r"\z", r"\b", r"\B")
_MOST_REPEATS: Final = 4096
_CODE: Final = r"\\(?:x[0-9a-fA-F]{2}|[0-7]{1,3}|[afnrtv])"
_CHARACTER: Final = rf"(?s:{_CODE}|\\.|.)"
_CLASS: Final = r"\[\^?+\]?+(?:\\.|[^\]\\])*+\]"
_OPENING: Final = r"\(\?(?:P?<\w+>|[a-zA-Z-]*[:)])"
#: An atom, and the count or sign that repeats it.
_PIECES: Final = re.compile(rf"({_CLASS}|{_OPENING}|{_CHARACTER})(?:([*+?]|\{{[0-9]+,?[0-9]*\}})\??)?").findall
_RANGES: Final = re.compile(rf"(\\[dswDSW])|({_CHARACTER})(?:-({_CHARACTER}))?").findall


class _Choice(Struct):
    """A character class or a group. Each repeat picks one of its characters, or one of its branches."""

    options: Sequence["str | list[_Choice]"]
    repeat: str = ""

    def write(self, context: Context) -> str:
        bounds = {"": "1", "?": "0,1", "*": "0,", "+": "1,"}.get(self.repeat, self.repeat.strip("{}")).split(",")
        count = random.randint(int(bounds[0]), int(bounds[-1] or _MOST_REPEATS))
        context.spend(4 + 8 * count)
        picks = random.choices(self.options, k=count)
        return "".join(pick if isinstance(pick, str) else "".join(c.write(context) for c in pick) for pick in picks)


def generate(context: Context, pattern: str) -> str:
    if not pattern:
        raise ValueError("the pattern is empty")
    searcher(pattern)  # Raises for bad syntax, so the rest can rely on the pattern being well formed.
    return _group(context, iter(_PIECES(pattern))).write(context)


def _group(context: Context, pieces: Iterator[tuple[str, str]]) -> _Choice:
    """Read up to the group's closing bracket, or to the end of the pattern."""
    branches: list[list[_Choice]] = [[]]
    for atom, repeat in pieces:
        if atom == ")":
            return _Choice(branches, repeat)
        if atom == "|":
            branches.append([])
        elif atom.startswith("("):
            if not atom.endswith(")"):  # As in `(?i)`, which only sets flags.
                branches[-1].append(_group(context, pieces))
        elif atom not in _ANCHORS:
            branches[-1].append(_Choice(_characters(context, atom), repeat))
    return _Choice(branches)


def _characters(context: Context, atom: str) -> list[str]:
    members: set[str] = set(_ALPHABET) if atom == "." else set()
    negated = atom.startswith("[^")
    listed = atom[2:-1] if negated else atom[1:-1] if atom.startswith("[") else atom
    for category, first, last in _RANGES(listed):
        members.update(_CATEGORIES[category] if category else map(chr, range(_code(first), _code(last or first) + 1)))
        context.spend(1 + len(members) // 8)
    if options := list(_ALPHABET - members if negated else members):
        return options
    raise ValueError("a character class leaves nothing to choose")


def _code(character: str) -> int:
    if re.fullmatch(_CODE, character):
        return ord(character.encode().decode("unicode_escape"))
    if len(character) > 1 and character[1].isalnum():
        raise ValueError("the pattern uses an escape that random() does not know")
    return ord(character[-1])
