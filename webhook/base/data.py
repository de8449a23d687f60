"""JSON data, paths into it, and the unknowns that a partial input has in it."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Final, TypeAlias

JSON: TypeAlias = Any
Object: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]


class Wildcard(str):
    """A step of a path that stands for every item or every key. It is unequal to any key of real data."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


EACH_ITEM: Final = Wildcard("\0[*]")
EACH_VALUE: Final = Wildcard("\0*")
#: The key under which a map holds an `Unknown` when it may have keys that the input does not show.
OTHER_KEYS: Final = Wildcard("\0...")


TYPE_NAMES: Final[dict[type, str]] = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_name(value: JSON) -> str:
    return TYPE_NAMES.get(type(value), "expref")


class Unknown:
    """A value that the input cannot show.

    As a map's value it is anything, or nothing. As a list's item it is any number of items. Under `OTHER_KEYS`
    it is the value of every key that the map lacks; such a map states a key that is surely absent as None.
    """

    __slots__ = ("hint", "path", "truth")

    def __init__(self, path: Path, hint: str, truth: bool | None = None) -> None:
        self.path = path
        #: Why the input does not show it, and how to get it.
        self.hint = hint
        #: Set where only the truth of the value is settled, as in `unknown && false`.
        self.truth = truth


def find_unknown(value: JSON) -> Unknown | None:
    """The first `Unknown` in `value`, at any depth."""
    if isinstance(value, Unknown):
        return value
    kind = type(value)
    for child in value.values() if kind is dict else value if kind is list else ():
        if (unknown := find_unknown(child)) is not None:
            return unknown
    return None


def children(value: JSON) -> Iterable[tuple[str | int, JSON]]:
    """Each key or index of a map or list, with its value. A scalar has none."""
    if type(value) is dict:
        return value.items()
    return enumerate(value) if type(value) is list else ()


def without_unknowns(value: JSON) -> JSON:
    """A copy of `value` with only what is surely there: no unknowns, and no keys that are null."""
    if type(value) is dict:
        return {k: without_unknowns(v) for k, v in value.items() if v is not None and type(v) is not Unknown}
    if type(value) is list:
        return [without_unknowns(item) for item in value if type(item) is not Unknown]
    return value


def dig(value: JSON, path: Iterable[str | int]) -> JSON:
    """The value at `path`: None if there is none, an `Unknown` if the input does not show it."""
    for step in path:
        kind = type(value)
        if kind is dict:
            if step in value:
                value = value[step]
                continue
            value = value.get(OTHER_KEYS)
            if value is None:
                return None
        elif kind is list and type(step) is int and -len(value) <= step < len(value):
            value = value[step]
            continue
        elif kind is not Unknown:
            return None
        value = Unknown((*value.path, step), value.hint)
    return value


def overlaps(read: Path, field: Path) -> bool:
    """Whether reading all that is beneath one path may take in any of a field. Either may have wildcards."""
    for a, b in zip(read, field, strict=False):  # Loading asks this often, and `all` is several times as slow.
        if a != b and type(a) is not Wildcard and type(b) is not Wildcard:
            return False
    return True


def expand(value: JSON, pattern: Path, at: Path = ()) -> Iterator[tuple[Path, JSON]]:
    """Every path that fits a pattern with wildcards, and its value. An unknown on the way ends the path early."""
    for position, step in enumerate(pattern):
        if type(value) is Unknown:
            break
        if type(step) is Wildcard:
            rest = pattern[position + 1 :]
            if type(value) is (list if step is EACH_ITEM else dict):
                for key, child in children(value):
                    if rest:
                        yield from expand(child, rest, (*at, key))
                    else:
                        yield (*at, key), child
            return
        value, at = dig(value, (step,)), (*at, step)
        if value is None:
            return
    yield at, value


_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch


@lru_cache(maxsize=1024)
def format_path(path: Path) -> str:
    """A path as text, in JMESPath's spelling: `metadata.labels."app.kubernetes.io/name"`, `spec.containers[0]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif step is EACH_ITEM:
            text += "[*]"
        elif type(step) is Wildcard:
            text += ".*"
        elif _PLAIN_KEY(step):
            text += "." + step
        else:
            text += "." + json.dumps(step, ensure_ascii=False)
    return text.removeprefix(".")
