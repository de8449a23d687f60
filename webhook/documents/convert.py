"""Converts a document to a typed model, or reports each of its mistakes with a caret and a suggestion."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from webhook.base.data import JSON, Path, dig, type_name
from webhook.base.errors import InputError, Problem
from webhook.base.text import closest, suggest
from webhook.documents.document import Document

T = TypeVar("T")
#: Help for the keys of a policy that take one value and are often given a list.
_ONE_ONLY: dict[str | int, str] = {
    "extends": "write a policy for each name that you extend",
    **dict.fromkeys(("assert", "when"), 'join conditions with &&, and quote an expression that starts with "["'),
}
_SCALARS = {"StrType": "string", "BoolType": "boolean", "IntType": "number", "FloatType": "number", "NoneType": "null"}
_WORDS = {"object": "a map", "array": "a list", "null": "nothing", "boolean": "a boolean"}


def convert(document: Document, model: type[T], at: Path = ()) -> T:
    """Convert a document or a part of it, or raise `InputError`. A blank key is left out, as by the API server."""
    value = dig(document.value, at) if at else document.value
    try:
        return msgspec.convert(value, model)
    except msgspec.ValidationError:
        from msgspec import inspect  # Slow to import, and most documents do not get here.

    walk = _Walk(document)
    value = walk.clean(value, inspect.type_info(model), at)
    if not walk.problems:
        try:
            return msgspec.convert(value, model)
        except msgspec.ValidationError as error:
            walk.problems.append(document.problem(at, str(error)))
    raise InputError(*walk.problems)


class _Walk(msgspec.Struct):
    """Checks a value against its model, since msgspec stops at the first mistake and suggests nothing."""

    document: Document
    problems: list[Problem] = []

    def report(self, path: Path, message: str, help: str = "", key: bool = False) -> None:
        self.problems.append(self.document.problem(path, message, help, key=key))

    def clean(self, value: JSON, expected: Any, path: Path) -> JSON:
        """Report what does not fit `expected`, a `msgspec.inspect` type, and return the value without blank keys."""
        options = list(_options(expected))
        fitting = next((option for option in options if _json_type(option) in ("any", type_name(value))), None)
        key = next((step for step in reversed(path) if isinstance(step, str)), None)
        name = "the document" if key is None else f'"{key}"'
        if fitting is None:
            wanted = list(dict.fromkeys(_json_type(option) for option in options if _json_type(option) != "null"))
            help = ""
            if "string" in wanted and type(value) in (bool, int, float):
                help = f'write "`{str(value).lower()}`"' if key in ("assert", "when") else "put it in quotes"
            elif type(value) is list and path and path[-1] in _ONE_ONLY:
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

    def clean_fields(self, value: dict[str, JSON], expected: Any, path: Path) -> JSON:
        fields = {field.encode_name: field for field in expected.fields}
        unknown = [key for key in value if key not in fields and getattr(expected, "forbid_unknown_fields", False)]
        for key in unknown:
            self.report((*path, key), f'unknown key "{key}"', suggest(key, fields), key=True)
        misspelt = {closest(key, fields) for key in unknown}
        cleaned = {}
        for key, field in fields.items():
            if value.get(key) is not None:
                cleaned[key] = self.clean(value[key], field.type, (*path, key))
            elif field.required and key not in misspelt:
                help = 'give it a value, in quotes if that starts with "!", "&" or "#"' if key in value else ""
                if len(choices := getattr(field.type, "values", [])) == 1:
                    help = f'write "{key}: {choices[0]}"'
                self.report((*path, key), f'"{key}" is missing', help, key=True)
        return cleaned


def _options(expected: Any) -> Iterator[Any]:
    if hasattr(expected, "extra_json_schema"):
        yield from _options(expected.type)
    elif hasattr(expected, "types"):
        for each in expected.types:
            yield from _options(each)
    else:
        yield expected


def _json_type(expected: Any) -> str:
    if hasattr(expected, "values"):
        return type_name(expected.values[0])
    if hasattr(expected, "fields") or hasattr(expected, "value_type"):
        return "object"
    if hasattr(expected, "item_type"):
        return "array"
    return _SCALARS.get(type(expected).__name__, "any")


def _word(kind: str) -> str:
    return _WORDS.get(kind, f"a {kind}")
