"""The types of Kubernetes objects, from the schema table and from CustomResourceDefinitions."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Final

from webhook.base.data import Object
from webhook.engine.target import KindPattern
from webhook.kube.glob import glob_match
from webhook.kube.kinds import preferred_version
from webhook.kube.schema.crd import CustomKind, CustomType
from webhook.kube.schema.table import BODY_TYPES, KINDS, TypeDefinition, definition_of
from webhook.kube.subresources import REVIEW_BODIES
from webhook.lint.types.values import ANY, INT_OR_STRING, TypeUnion, one, union

_SCALARS: Final = {"integer": "number", "number": "number", "boolean": "boolean", "string": "string", "bytes": "string"}
_RESOURCES: Final = ("cpu", "memory", "storage", "ephemeral-storage")
#: The table has not observed a Scale, whose spec is empty for zero replicas.
_OF_A_SCALE: Final = ("autoscaling.v1.ScaleSpec",)
_METADATA: Final = "meta.v1.ObjectMeta"


class Catalog:
    """The schema of each kind: the built-in ones, and those of the CustomResourceDefinitions that were given."""

    def __init__(self, crds: Iterable[Object]) -> None:
        self.crds = {(each.group, each.kind): each for each in map(CustomKind, crds)}
        self._custom = cache(lambda kind, version: _with_metadata(_of_custom(kind.type_in(version)), kind.kind))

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
        fitting = (crd for crd in self.crds.values() if crd.kind == pattern.kind and pattern.group in ("*", crd.group))
        return [{version: self._custom(each, version) for version in each.served} for each in fitting]


def _with_metadata(body: TypeUnion, name: str = "") -> TypeUnion:
    head = {"apiVersion": of_type("string"), "kind": of_type("string"), "metadata": of_type(_METADATA)}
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


@cache
def of_type(name: str, exact: bool = True) -> TypeUnion:
    """A type in the table's notation.

    Within a type that the table has not observed, such as a status, `exact` is false and only fields and their JSON
    types are claimed: the API server validates few of a status's enums, and its usual fields are not known.
    """
    if name[0] == "[":
        return one("array", rest=of_type(name[1:], exact), origin="schema")
    if name[0] == "{":
        rest = of_type(name[1:], exact)
        usual = {key: rest.or_null().with_gap(key) for key in _RESOURCES if exact and name == "{quantity"}
        return one("object", name="ResourceList" if usual else "", fields=usual, rest=rest, origin="schema")
    if name in ("quantity", "time"):
        return one("string", name=name if exact or name == "time" else "", origin="schema")
    if name == "port":
        return union([of_type("integer").changed(name=INT_OR_STRING), of_type("string")])
    if name in _SCALARS:
        return one(_SCALARS[name], origin="schema")
    return ANY if name == "any" else _structure(name, exact or name in (_METADATA, *_OF_A_SCALE))


def _structure(name: str, exact: bool) -> TypeUnion:
    definition = definition_of(name)
    fields: dict[str, TypeUnion | Callable[[], TypeUnion]] = {}
    for key, marked in definition.all_fields().items():
        observed = exact and (definition.defaults is not None or name in _OF_A_SCALE)
        fields[key] = _exact_field(definition, key, marked) if observed else _optional(marked.removesuffix("?"))
    if definition.status:
        fields["status"] = partial(_optional, definition.status)
    return one("object", name=name.rpartition(".")[2], fields=fields, origin="schema")


def _optional(name: str) -> TypeUnion:
    return of_type(name, exact=False).or_null()


def _exact_field(definition: TypeDefinition, key: str, marked: str) -> TypeUnion:
    name = marked.removesuffix("?")
    keeps_zero, is_list = name != marked, name[0] == "["
    value = of_type(name)
    if enum := tuple(definition.enums.get(key, ())):
        value = value.changed(rest=value.items().changed(values=enum)) if is_list else value.changed(values=enum)
    # The table does not show that this zero is kept, since the server clears the field of a new object.
    if not keeps_zero and (name in _SCALARS or name[0] in "[{") and key != "deletionGracePeriodSeconds":
        value = value.changed(dropped=True)
        if name == "integer" and key not in definition.always:
            value = value.changed(name=key)
    return value.or_null().with_gap("" if key in definition.always else key)
