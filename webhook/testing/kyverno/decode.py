"""A test's documents as Go decodes them: a key may be in any case, and a scalar may stand for a string."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import inspect

from webhook.base.data import JSON
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.kyverno.support import without_unset
from webhook.kyverno.variables.scalars import to_text

_T = TypeVar("_T")
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(document: Document, model: type[_T]) -> _T:
    """Convert a document to a model of `formats`. Raises `InputError`."""
    return Place(document).convert(_respelled(without_unset(document.value), _type_info(model)), model)


def _respelled(value: JSON, wanted: Any) -> JSON:
    """A copy of a value with its keys and scalars as the msgspec type `wanted` spells them."""
    kind = type(value)
    match wanted:
        case inspect.UnionType():
            for option in wanted.types:
                value = _respelled(value, option)
        case inspect.StrType() if kind in (bool, int, float):
            return to_text(value)
        case inspect.ListType() if kind is list:
            return [_respelled(item, wanted.item_type) for item in value]
        case inspect.DictType() if kind is dict:
            return {key: _respelled(item, wanted.value_type) for key, item in value.items()}
        case inspect.StructType() if kind is dict:
            fields = {field.encode_name.lower(): field for field in wanted.fields}
            return dict(
                (field.encode_name, _respelled(item, field.type)) if (field := fields.get(key.lower())) else (key, item)
                for key, item in value.items()
            )
    return value
