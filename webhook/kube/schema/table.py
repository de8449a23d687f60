"""Reads table.json, which tools/kube_schema.py generates from a real API server.

A field's type is written as the name of another type or of a scalar, after `[` for a list of them or `{` for a map. A
final `?` says that the API server keeps the field's zero value, which it would otherwise drop.
"""

import os
from functools import cache
from typing import Final, TypeVar

import msgspec
from msgspec import Raw, Struct

from webhook.base.data import Object

_Part = TypeVar("_Part")


class BuiltInKind(Struct, gc=False):
    group: str
    kind: str
    resource: str
    namespaced: bool
    #: The name of its type in each stable version. Empty for a kind that is still in alpha or beta.
    types: dict[str, str]


class TypeDefinition(Struct):
    fields: dict[str, str] = {}
    #: The names of the fields that only later versions of Kubernetes have. They may hold anything.
    newer: list[str] = []
    #: By field, the values that it, or each of its items, can have.
    enums: dict[str, list[str]] = {}
    #: The constant defaults. None for a type that no manifest holds, whose defaults and `?` marks were not observed.
    defaults: Object | None = None
    #: For a kind, the type of its `status`, which is `any` in `fields`: the API server ignores a manifest's status.
    status: str = ""

    def all_fields(self) -> dict[str, str]:
        return self.fields | dict.fromkeys(self.newer, "any")


class _Kinds(Struct):
    kinds: list[BuiltInKind]
    bodies: dict[str, str]


class _Types(Struct):
    types: dict[str, Raw]


def _read(part: type[_Part]) -> _Part:
    with open(os.path.join(os.path.dirname(__file__), "table.json"), "rb") as stream:
        return msgspec.json.decode(stream.read(), type=part)


_kinds = _read(_Kinds)
#: By (group, kind).
KINDS: Final = {(each.group, each.kind): each for each in _kinds.kinds}
#: By kind, the name of the type that the review of a subresource holds, such as a Scale or a PodExecOptions.
BODY_TYPES: Final = _kinds.bodies


@cache
def _types() -> dict[str, Raw]:
    """The types are most of the file. A server may never need them, and a command decodes only those that it meets."""
    return _read(_Types).types


def definition_of(name: str) -> TypeDefinition:
    """A type such as `core.v1.Container`."""
    return msgspec.json.decode(_types()[name], type=TypeDefinition)
