"""Decoding only what rules read. Most of an object, such as its managedFields, is then never built."""

from collections.abc import Iterable
from types import GenericAlias
from typing import Any, Final, TypedDict

from msgspec import json

from webhook.base.data import EACH_ITEM, EACH_VALUE, Path

#: Anything deeper is decoded whole.
_MAX_DEPTH: Final = 16
# Called by its own name, `TypedDict` must have literal fields to satisfy a type checker.
_make_typed_dict: Final[Any] = TypedDict


def pruned_decoder(paths: Iterable[Path]) -> "json.Decoder[Any]":
    """A decoder that takes any JSON, and gives plain data with no more than what lies on these paths."""
    return json.Decoder(_type({path[:_MAX_DEPTH] for path in paths}))


def _type(paths: set[Path]) -> Any:
    if not paths or () in paths:
        return Any
    beneath: dict[str, set[Path]] = {}
    for step, *rest in paths:
        beneath.setdefault(EACH_ITEM if isinstance(step, int) else step, set()).add(tuple(rest))
    items: Any = _type(beneath.pop(EACH_ITEM, set()))
    if EACH_VALUE in beneath or not beneath:
        mapping: Any = GenericAlias(dict, (str, _type(set().union(*beneath.values()))))
    else:
        fields = {key: _type(rest) for key, rest in beneath.items()}
        mapping = _make_typed_dict("Pruned", fields, total=False)
    return mapping | list[items] | str | int | float | bool | None
