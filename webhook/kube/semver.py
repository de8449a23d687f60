"""Semantic versions, and ranges of them such as `>=1.2.0 <2.0.0 || 3.x`."""

import re
from collections.abc import Callable
from operator import eq, ge, gt, le, lt, ne
from typing import Final, TypeAlias

#: Orders as the specification says: major, minor, patch, then whether it is a release, then the pre-release.
SemVer: TypeAlias = tuple[int, int, int, bool, tuple[tuple[bool, int | str], ...]]

# Few policies compare versions, so these patterns are compiled on first use and not at start-up.
_NUMBER: Final = r"(0|[1-9][0-9]{0,19})"
_WORDS: Final = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_VERSION: Final = rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_WORDS}))?(?:\+{_WORDS})?"
_SERIES: Final = rf"{_NUMBER}(?:\.x|\.{_NUMBER})?\.x"
_BOUND: Final = r" *+(>=|<=|==|!=|[<>=!]|) *+([^ ]++) *+"
_ORDER: Final = {"": eq, "=": eq, "==": eq, "!": ne, "!=": ne, ">": gt, ">=": ge, "<": lt, "<=": le}


def parse_version(text: str) -> SemVer:
    """A version, strictly `1.2.3[-pre][+build]`. Raises `ValueError`, which never quotes the text."""
    parts = re.fullmatch(_VERSION, text)
    words = parts[4].split(".") if parts and parts[4] else []
    if parts is None or any(word.isdigit() and not re.fullmatch(_NUMBER, word) for word in words):
        raise ValueError("not a semantic version such as 1.2.3")
    pre = tuple((False, int(word)) if word.isdigit() else (True, word) for word in words)
    return int(parts[1]), int(parts[2]), int(parts[3]), not pre, pre


def compile_range(text: str) -> Callable[[SemVer], bool]:
    """A test of a version against a range. A space is "and", `||` is "or", and `1.x` or `1.2.x` is a whole series."""
    written = [re.findall(_BOUND, choice.strip(" ")) or [("", "")] for choice in text.split("||")]
    choices = [[_bound(sign, limit) for sign, limit in choice] for choice in written]
    return lambda version: any(all(bound(version) for bound in choice) for choice in choices)


def _bound(sign: str, text: str) -> Callable[[SemVer], bool]:
    order = _ORDER[sign]
    if series := re.fullmatch(_SERIES, text):
        major, minor = int(series[1]), int(series[2] or 0)
        first = (major, minor, 0, True, ())
        beyond = (major, minor + 1, 0, True, ()) if series[2] else (major + 1, 0, 0, True, ())
        return lambda version: order(-1 if version < first else 0 if version < beyond else 1, 0)
    try:
        limit = parse_version(text)
    except ValueError:
        raise ValueError("not a version range such as >=1.2.0 <2.0.0 || 3.x") from None
    return lambda version: order(version, limit)
