"""A test's documents as Go decodes them: a key may be in any case, and a scalar may stand for a string."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import inspect

from webhook.base.data import JSON
from webhook.documents import Document
from webhook.kyverno.schema import convert_part
from webhook.kyverno.support import without_unset
from webhook.kyverno.variables.scalars import to_text

_T = TypeVar("_T")
_shape_of: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(document: Document, model: type[_T]) -> _T:
    """Raises `InputError`."""
    return convert_part(_respelled(without_unset(document.value), _shape_of(model)), model, document)


def _respelled(value: JSON, shape: Any) -> JSON:
    kind = type(value)
    match shape:
        case inspect.UnionType():
            for option in shape.types:
                value = _respelled(value, option)
        case inspect.StrType() if kind in (bool, int, float):
            return to_text(value)
        case inspect.ListType() if kind is list:
            return [_respelled(item, shape.item_type) for item in value]
        case inspect.DictType() if kind is dict:
            return {key: _respelled(item, shape.value_type) for key, item in value.items()}
        case inspect.StructType() if kind is dict:
            fields = {field.encode_name.lower(): field for field in shape.fields}
            return dict(
                (field.encode_name, _respelled(item, field.type)) if (field := fields.get(key.lower())) else (key, item)
                for key, item in value.items()
            )
    return value
