"""The marks on the keys of a pattern, such as `=(key)`."""

import re
from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Path, children

CONDITIONAL, GLOBAL, EQUALITY, EXISTENCE, NEGATION, ADDITION, PLAIN = "", "<", "=", "^", "X", "+", "plain"
_ANCHOR: Final = re.compile(r"([+<=X^]?)\((.+)\)").fullmatch


def parse_key(key: str) -> tuple[str, str]:
    """The sort of anchor, and the key in the resource."""
    anchor = _ANCHOR(key.strip())
    return (anchor[1], anchor[2]) if anchor else (PLAIN, key)


def sort_and_key(key: str) -> tuple[str, str]:
    """`parse_key` for matching: `+()` means nothing in validation, so its marks are part of the key."""
    sort, name = parse_key(key)
    return (PLAIN, key) if sort == ADDITION else (sort, name)


def anchors_in(pattern: JSON, at: Path = ()) -> Iterator[tuple[str, Path, JSON]]:
    """The sort, the path and the value of each anchor, at any depth."""
    for step, child in children(pattern):
        if type(step) is str and (sort := parse_key(step)[0]) != PLAIN:
            yield sort, (*at, step), child
        yield from anchors_in(child, (*at, step))
