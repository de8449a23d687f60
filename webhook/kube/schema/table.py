"""Reads table.json, which tools/kube_schema.py generates from a real API server.

A field's type is written as the name of another type or of a scalar, after `[` for a list of them or `{` for a map. A
final `?` says that the API server keeps the field's zero value, which it would otherwise drop.
"""

import os
from functools import cache
from typing import Final

import msgspec
from msgspec import Raw, Struct

from webhook.base.data import Object


class BuiltInKind(Struct, gc=False):
    group: str
    kind: str
    resource: str
    namespaced: bool
    scalable: bool
    short_names: list[str]
    #: The name of its type in each stable version. Empty for a kind that is still in alpha or beta.
    types: dict[str, str]


class TypeDefinition(Struct):
    fields: dict[str, str] = {}
    #: The names of the fields that only later versions of Kubernetes have. They may hold anything.
    newer: list[str] = []
    #: By field, the values that it, or each of its items, can have.
    enums: dict[str, list[str]] = {}
    #: The lists that a strategic merge patch merges, each with the field that identifies an item. Empty for scalars.
    merge_keys: dict[str, str] = {}
    #: The constant defaults. None for a type that no manifest holds, whose defaults and `?` marks were not observed.
    defaults: Object | None = None
    #: The fields that every object has.
    always: list[str] = []
    #: For a kind, the type of its `status`, which is `any` in `fields`: the API server ignores a manifest's status.
    status: str = ""

    def all_fields(self) -> dict[str, str]:
        return self.fields | dict.fromkeys(self.newer, "any")


class _Table(Struct):
    kinds: list[BuiltInKind]
    bodies: dict[str, str]
    #: Most of the file. A server may never need a type, and a command decodes only those that it meets.
    types: Raw


with open(os.path.join(os.path.dirname(__file__), "table.json"), "rb") as _stream:
    _TABLE: Final = msgspec.json.decode(_stream.read(), type=_Table)
KINDS: Final = {(each.group, each.kind): each for each in _TABLE.kinds}
#: By kind, the name of the type that the review of a subresource holds, such as a Scale or a PodExecOptions.
BODY_TYPES: Final = _TABLE.bodies
_types = cache(lambda: msgspec.json.decode(_TABLE.types, type=dict[str, Raw]))


def definition_of(name: str) -> TypeDefinition:
    return msgspec.json.decode(_types()[name], type=TypeDefinition)
