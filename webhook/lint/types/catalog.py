"""The type of the object that a kind in a policy stands for."""

from collections.abc import Iterable
from functools import cache
from typing import Final

from webhook.base.data import Object
from webhook.engine.rule import KindPattern
from webhook.kube.glob import glob_match
from webhook.kube.schema.crd import CustomKind, CustomType
from webhook.kube.schema.table import BODY_TYPES, KINDS
from webhook.kube.subresources import REVIEW_BODIES
from webhook.kube.versions import preferred_version
from webhook.lint.types.builtin import METADATA, of_type
from webhook.lint.types.values import ANY, TypeUnion, one, union

_SCALARS: Final = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}


class Catalog:
    """The schema of each kind: the built-in ones, and those of the CustomResourceDefinitions that were given."""

    def __init__(self, crds: Iterable[Object]) -> None:
        self.crds = {(each.group, each.kind): each for each in map(CustomKind, crds)}
        self._custom = cache(_versions_of)

    def of(self, pattern: KindPattern) -> TypeUnion:
        """The type of `object` in a request that matches the pattern."""
        if body := REVIEW_BODIES.get(pattern.subresource):
            return of_type(BODY_TYPES.get(body.kind_for(pattern.kind)) or BODY_TYPES[body.kind_for("Pod")])
        if "*" in pattern.subresource:
            return ANY
        schemas = [
            schema
            for versions in self.versions(pattern)
            for name, schema in versions.items()
            if glob_match(pattern.version or preferred_version(versions), name)
        ]
        return union(schemas) if schemas else _with_metadata(ANY)

    def versions(self, pattern: KindPattern) -> list[dict[str, TypeUnion]]:
        """For each known kind that fits the pattern, the schema of each version that is served."""
        if (built_in := KINDS.get((pattern.group, pattern.kind))) and built_in.types:
            return [{version: of_type(name) for version, name in built_in.types.items()}]
        fitting = (each for each in self.crds.values() if each.kind == pattern.kind)
        return [self._custom(each) for each in fitting if pattern.group in ("*", each.group)]


def _versions_of(custom: CustomKind) -> dict[str, TypeUnion]:
    return {version: _with_metadata(_of_custom(custom.type_in(version)), custom.kind) for version in custom.served}


def _with_metadata(body: TypeUnion, name: str = "") -> TypeUnion:
    head = {"apiVersion": of_type("string"), "kind": of_type("string"), "metadata": of_type(METADATA)}
    if body.kinds != {"object"}:
        return one("object", fields=head, rest=ANY, origin="schema")
    return body.changed(name=name, fields={**body.present[0].fields, **head})


def _of_custom(node: CustomType) -> TypeUnion:
    if node.type == "int-or-string":
        return of_type("port")
    if node.type in _SCALARS:
        name = "time" if (node.type, node.format) == ("string", "date-time") else ""
        return one(_SCALARS[node.type], name=name, values=tuple(node.enum), origin="schema")
    if node.type not in ("array", "object"):
        return ANY
    fields = {key: _of_custom(each).or_null() for key, each in node.properties.items()}
    return one(node.type, fields=fields, rest=node.rest and _of_custom(node.rest), origin="schema")
