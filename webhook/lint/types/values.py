"""What is known of a value before any request arrives: the types that it may have."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import JSON, type_name

#: Past these, a value counts as unknown, so that no policy can make lint slow.
_MAX_OPTIONS: Final = 128
_MAX_DEPTH: Final = 8
#: The name of the number in a field that takes a number or a string.
INT_OR_STRING: Final = "int-or-string"
_NOUNS: Final = {"object": "map", "array": "list"}


class Type(Struct, frozen=True, eq=False):
    """One JSON type that a value may have, with what else is known of it."""

    #: As JMESPath's `type()` names it, or `any`.
    json: str
    #: For a map, its name in the Kubernetes API. For a string, `quantity` or `time`. For a number,
    #: `INT_OR_STRING`, or the key of a field that is absent when it is 0.
    name: str = ""
    #: A function stands for a field whose schema is costly to load.
    fields: Mapping[str, TypeUnion | Callable[[], TypeUnion]] = {}
    #: A list's items, or a map's values under any other key. None for a map that has only `fields`.
    rest: TypeUnion | None = None
    #: All the values that it can have, if they are known.
    values: tuple[JSON, ...] = ()
    #: Where it comes from: `schema`, `params`, `literal` or `computed`.
    origin: str = "computed"
    #: The API server leaves the field out when it is false, 0 or empty.
    dropped: bool = False

    def field(self, key: str) -> TypeUnion | None:
        found = self.fields.get(key)
        return found() if callable(found) else found


class TypeUnion(Struct, frozen=True, eq=False):
    options: tuple[Type, ...]
    #: The last optional field on the path to the value, whose absence makes it null. Empty if none is known.
    gap: str = ""

    @property
    def present(self) -> tuple[Type, ...]:
        return tuple(option for option in self.options if option.json != "null")

    @property
    def maps(self) -> list[Type]:
        return [option for option in self.options if option.json == "object"]

    @property
    def kinds(self) -> set[str]:
        """The JSON types that it has when it is not null."""
        return {option.json for option in self.options} - {"null"}

    @property
    def known(self) -> bool:
        return bool(self.options) and ANYTHING not in self.options

    @property
    def nullable(self) -> bool:
        return NULL in self.options or not self.known

    def may_be(self, json: str) -> bool:
        return not self.known or json in self.kinds

    def comes_from(self, *origins: str) -> bool:
        return bool(self.present) and all(option.origin in origins for option in self.present)

    def items(self) -> TypeUnion:
        return union(option.rest or ANY for option in self.options if option.json in ("array", "any"))

    def under(self, key: str) -> list[TypeUnion]:
        """The value under a key, for each of the maps that can have it."""
        named = [value for each in self.maps if (value := each.field(key))]
        return named + [each.rest.or_null().with_gap(key) for each in self.maps if each.rest and key not in each.fields]

    def members(self) -> TypeUnion:
        """The values of a map. For a Kubernetes structure they are too mixed to tell anything, and so `ANY`."""
        maps = [option for option in self.options if option.json in ("object", "any")]
        if any(option.json == "any" or (option.origin == "schema" and not option.rest) for option in maps):
            return ANY
        found = (value for each in maps for value in (each.rest, *map(each.field, each.fields)) if value)
        return union(found).with_gap("")

    def with_gap(self, gap: str) -> TypeUnion:
        return self if gap == self.gap else TypeUnion(self.options, gap)

    def or_null(self) -> TypeUnion:
        return self if self.options and self.nullable else TypeUnion((*self.options, NULL), self.gap)

    def not_null(self) -> TypeUnion:
        return TypeUnion(self.present)

    def changed(self, **changes: object) -> TypeUnion:
        options = (each if each in (NULL, ANYTHING) else structs.replace(each, **changes) for each in self.options)
        return TypeUnion(tuple(options), self.gap)

    def __str__(self) -> str:
        return " or ".join(dict.fromkeys(map(_describe, self.present))) or "null"


ANYTHING: Final = Type("any")
NULL: Final = Type("null")
ANY: Final = TypeUnion((ANYTHING,))


def one(json: str, **details: JSON) -> TypeUnion:
    return TypeUnion((Type(json, **details),))


BOOLEAN: Final = one("boolean")
NUMBER: Final = one("number")
STRING: Final = one("string")


def list_of(item: TypeUnion) -> TypeUnion:
    return one("array", rest=item)


def union(values: Iterable[TypeUnion]) -> TypeUnion:
    values = list(values)
    options = dict.fromkeys(option for value in values for option in value.options)
    if ANYTHING in options or len(options) > _MAX_OPTIONS:
        return ANY
    return TypeUnion(tuple(options), next((value.gap for value in values if value.gap), ""))


def of_data(data: JSON, origin: str, depth: int = 0) -> TypeUnion:
    """The type of a literal or a param. A null or empty param tells nothing of the values that may replace it."""
    kind = type_name(data)
    if depth > _MAX_DEPTH or (origin == "params" and data is None):
        return ANY
    if kind == "null":
        return TypeUnion((NULL,))
    values = (data,)
    if kind == "array":
        item = union(of_data(each, origin, depth + 1) for each in data[: _MAX_OPTIONS + 1])
        return one(kind, rest=item if data or origin == "literal" else ANY, values=values, origin=origin)
    if kind == "object":
        fields = {key: of_data(each, origin, depth + 1) for key, each in data.items()}
        return one(kind, fields=fields, rest=None if data else ANY, values=values, origin=origin)
    return one(kind, values=values, origin=origin)


def _describe(option: Type) -> str:
    if option.json == "string" and option.name:
        return f"a {option.name} string"
    if option.json == "array" and option.rest and len(kinds := option.rest.kinds) == 1 and option.rest.known:
        (kind,) = kinds
        return f"a list of {_NOUNS.get(kind, kind)}s"
    return "anything" if option is ANYTHING else f"a {_NOUNS.get(option.json, option.json)}"
