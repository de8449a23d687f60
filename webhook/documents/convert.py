"""A document as a typed model, or else each of its mistakes with a caret and a suggestion."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from webhook.base.data import JSON, Path, type_name
from webhook.base.errors import InputError, Problem
from webhook.base.text import suggest
from webhook.documents.document import Document

T = TypeVar("T")
_ONE_ONLY: dict[str | int, str] = {
    "extends": "write a policy for each name that you extend",
    **dict.fromkeys(("assert", "when"), 'join conditions with &&, and quote an expression that starts with "["'),
}
_WORDS = {"object": "a map", "array": "a list", "null": "nothing", "boolean": "a boolean"}


def convert(document: Document, model: type[T]) -> T:
    """A key of a model with no value after it counts as left out, as it does for the API server."""
    try:
        return msgspec.convert(document.value, model)
    except msgspec.ValidationError:
        from msgspec import inspect

    shape = inspect.type_info(model)
    walk = _Walk(document)
    value = walk.clean(document.value, shape, ())
    if not walk.problems:
        try:
            return msgspec.convert(value, model)
        except msgspec.ValidationError as error:
            walk.problems.append(document.problem((), str(error)))
    raise InputError(*walk.problems)


class _Walk:
    """msgspec stops at the first mistake and does not say which keys it knows, so this goes over the model again."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.problems: list[Problem] = []

    def report(self, path: Path, message: str, help: str = "", key: bool = False) -> None:
        self.problems.append(self.document.problem(path, message, help, key=key))

    def clean(self, value: JSON, shape: Any, path: Path) -> JSON:
        options = list(_options(shape))
        fitting = next((option for option in options if _json_type(option) in ("any", type_name(value))), None)
        name = next((f'"{step}"' for step in reversed(path) if isinstance(step, str)), "the document")
        if fitting is None:
            wanted = list(dict.fromkeys(_json_type(option) for option in options if _json_type(option) != "null"))
            help = ""
            if "string" in wanted and type(value) in (bool, int, float):
                help = f'write "`{str(value).lower()}`"' if name in ('"assert"', '"when"') else "put it in quotes"
            elif type(value) is list and path[-1:] and path[-1] in _ONE_ONLY:
                help = _ONE_ONLY[path[-1]]
            elif wanted == ["string"] and value is not None:
                help = 'quote a value that starts with "[" or "{", or that holds ": "'
            elif "array" in wanted and value is not None:
                help = 'start each item with "- ", or write [a, b]'
            what = f"each item of {name}" if path and isinstance(path[-1], int) else name
            self.report(path, f"{what} must be {' or '.join(map(_word, wanted))}, not {_word(type_name(value))}", help)
        elif hasattr(fitting, "fields"):
            return self.clean_fields(value, fitting, path)
        elif getattr(fitting, "min_length", None) and not value:
            self.report(path, f"{name} must not be empty", "give it a value, or leave it out")
        elif hasattr(fitting, "item_type"):
            return [self.clean(item, fitting.item_type, (*path, index)) for index, item in enumerate(value)]
        elif hasattr(fitting, "value_type"):
            return {key: self.clean(item, fitting.value_type, (*path, key)) for key, item in value.items()}
        elif hasattr(fitting, "values") and value not in fitting.values:
            self.report(path, f'{name} cannot be "{value}"', suggest(str(value), map(str, fitting.values)))
        elif getattr(fitting, "pattern", None) and not re.search(fitting.pattern, value):
            self.report(path, f'"{value}" is not allowed as {name}', f"it must match {fitting.pattern}")
        return value

    def clean_fields(self, value: dict[str, JSON], shape: Any, path: Path) -> JSON:
        fields = {field.encode_name: field for field in shape.fields}
        unknown = [key for key in value if key not in fields and getattr(shape, "forbid_unknown_fields", False)]
        helps = [suggest(key, fields) for key in unknown]
        for key, help in zip(unknown, helps, strict=True):
            self.report((*path, key), f'unknown key "{key}"', help, key=True)
        cleaned = {}
        for key, field in fields.items():
            if value.get(key) is not None:
                cleaned[key] = self.clean(value[key], field.type, (*path, key))
            elif field.required and not any(f'"{key}"' in help for help in helps):
                help = 'quote an expression that starts with "!", "&" or "#"' if key in value else ""
                self.report((*path, key), f'"{key}" is missing', help, key=True)
        return cleaned


def _options(shape: Any) -> Iterator[Any]:
    if hasattr(shape, "extra_json_schema"):
        yield from _options(shape.type)
    elif hasattr(shape, "types"):
        for each in shape.types:
            yield from _options(each)
    else:
        yield shape


def _json_type(shape: Any) -> str:
    if hasattr(shape, "values"):
        return type_name(shape.values[0])
    if hasattr(shape, "fields") or hasattr(shape, "value_type"):
        return "object"
    if hasattr(shape, "item_type"):
        return "array"
    simple = {"StrType": "string", "BoolType": "boolean", "IntType": "number", "FloatType": "number"}
    return {**simple, "NoneType": "null"}.get(type(shape).__name__, "any")


def _word(kind: str) -> str:
    return _WORDS.get(kind, f"a {kind}")
