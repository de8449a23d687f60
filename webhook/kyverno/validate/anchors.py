"""The marks on the keys of a pattern, such as `=(key)`."""

import re
from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Path

CONDITIONAL, GLOBAL, EQUALITY, EXISTENCE, NEGATION, ADDITION, PLAIN = "", "<", "=", "^", "X", "+", "plain"
_ANCHOR: Final = re.compile(r"([+<=X^]?)\((.+)\)").fullmatch


def parse_key(key: str) -> tuple[str, str]:
    """The sort of anchor, and the key in the resource."""
    anchor = _ANCHOR(key.strip())
    return (anchor[1], anchor[2]) if anchor else (PLAIN, key)


def anchors_in(pattern: JSON, at: Path = ()) -> Iterator[tuple[str, Path, JSON]]:
    """The sort, the path and the value of each anchor, at any depth."""
    if type(pattern) is dict:
        for key, child in pattern.items():
            if type(key) is str and (sort := parse_key(key)[0]) != PLAIN:
                yield sort, (*at, key), child
            yield from anchors_in(child, (*at, key))
    elif type(pattern) is list:
        for index, child in enumerate(pattern):
            yield from anchors_in(child, (*at, index))
